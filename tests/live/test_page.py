"""The HTML report and the SVG in Chromium, with real clicks and keys."""

import pytest
from browser import open_report, start_browser
from harness import run
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select
from stored import HOSTILE_NAMES, THREADS, hostile_folded

ROW_HEIGHT = 19

# Heaviest first, so under main: handle to 60% of the width, then idle to 90%.
SHOP = """\
[container web];[process 1 api];main (app.py:1);handle (app.py:5);render (v/site-packages/t.py:3) 10
[container web];[process 1 api];main (app.py:1);handle (app.py:5);render (v/site-packages/t.py:4);escape (v/site-packages/t.py:9) 30
[container web];[process 1 api];main (app.py:1);handle (app.py:6);walk (app.py:20);walk (app.py:20) 20
[container jobs];[process 2 cron];main (app.py:2);idle (app.py:30);[sleep] 30
[container jobs];[process 2 cron];main (app.py:3) 10
[asyncio tasks];[container web];[process 1 api];fetch (app.py:40);[task] 500
"""  # noqa: E501


@pytest.fixture(scope="module")
def browser():
    with start_browser() as started:
        yield started


class Page:
    def __init__(self, browser, folder):
        self.browser = browser
        self.path = folder / "report.html"

    def open(self, *arguments, fragment="", **options):
        run("report", *arguments, "-o", self.path, **options)
        open_report(self.browser, self.path, fragment)
        return self

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def text(self, selector):
        return " ".join(self.find(selector).text.split())

    def rows(self, selector="#functions"):
        script = "return [...document.querySelectorAll(arguments[0] + ' tbody tr')].map((row) => row.innerText)"
        return [" ".join(row.split()) for row in self.browser.execute_script(script, selector)]

    def names(self, selector="#functions"):
        return [row.split()[-2] for row in self.rows(selector)]

    def point(self, across, row, click=False):
        """Moves the mouse to a fraction of the graph's width, and returns what is said of the box there."""
        box = self.find("#flame").rect
        actions = ActionChains(self.browser, duration=0)
        mouse = actions.w3c_actions.pointer_action
        mouse.move_to_location(int(box["width"] * across), int(box["y"] + (row + 0.5) * ROW_HEIGHT))
        if click:
            mouse.click()
        actions.perform()
        return self.text("#status")

    def type(self, *keys):
        ActionChains(self.browser, duration=0).send_keys(*keys).perform()

    def choose(self, name, value):
        Select(self.find(f"#{name}")).select_by_value(value)

    def pixel(self, across, row):
        script = """const canvas = document.getElementById("flame");
                    const [across, top] = arguments;
                    return [...canvas.getContext("2d").getImageData(canvas.width * across, top, 1, 1).data]"""
        return self.browser.execute_script(script, across, row * ROW_HEIGHT + 2)[:3]


@pytest.fixture
def page(browser, tmp_path):
    yield Page(browser, tmp_path)
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


@pytest.fixture
def shop(page):
    return page.open("-", "--by", "none", input=SHOP)


def test_zoom_by_mouse_is_undone_by_back_and_survives_a_reload(shop):
    assert shop.point(0.7, 2) == "idle: 30, 30.0% of all"
    assert shop.point(0.7, 3) == "[sleep]: 30, 30.0% of all"
    shop.point(0.3, 2, click=True)
    zoomed = "walk: 20, 20.0% of all, 33.3% of the zoom"
    assert shop.point(0.7, 3) == zoomed
    address = shop.browser.current_url
    shop.browser.back()
    assert shop.point(0.71, 3).startswith("[sleep]")
    open_report(shop.browser, shop.path, address.split("#")[1])
    assert shop.point(0.7, 3) == zoomed
    assert shop.text("#details h2") == "handle app.py"


def test_keyboard_alone(shop):
    shop.type(Keys.DOWN, Keys.DOWN, Keys.RIGHT)
    assert shop.text("#status").startswith("idle: 30")
    shop.type(Keys.ENTER)
    assert shop.point(0.1, 2).startswith("idle")
    shop.type(Keys.ESCAPE, "i")
    assert [shop.point(across, 1).split(":")[0] for across in (0.1, 0.4, 0.7)] == ["escape", "[sleep]", "walk"]
    assert shop.point(0.1, 2).startswith("render")


def test_search_counts_each_sample_once_and_colours_its_matches(shop):
    own, third_party = shop.pixel(0.3, 2), shop.pixel(0.3, 3)
    assert own != third_party
    shop.type("/", "walk|render|escape")
    assert shop.text("#matched") == "60.0% matched (60)"
    assert shop.names() == ["escape", "walk", "render"]
    assert shop.pixel(0.3, 3) == shop.pixel(0.55, 3) != third_party
    shop.type(Keys.ENTER)
    assert shop.point(0.99, 3).startswith("render")
    shop.type("n")
    assert shop.point(0.01, 3).startswith("walk")
    shop.type("/", "walk (")
    assert shop.text("#matched") == "20.0% matched (20), as plain text"


def test_table_sorts_and_leads_to_callers_and_callees(shop):
    assert "2020.0% 2020.0% walk app.py" in shop.rows()
    shop.find("#functions th:nth-child(2) button").click()
    assert shop.names()[:3] == ["main", "handle", "render"]
    shop.find("#functions tbody tr:nth-child(2)").click()
    assert shop.rows("#callers") == ["60100.0% main app.py"]
    assert shop.rows("#callees") == ["4066.7% render t.py", "2033.3% walk app.py"]
    shop.find("#callees tr").click()
    assert shop.text("#details h2") == "render v/site-packages/t.py"


def test_filters_groups_lines_and_folding(shop):
    shop.choose("container", "jobs")
    assert shop.names() == ["idle", "main"]
    shop.choose("state", "sleep")
    assert shop.text("#facts") == "Total samples: 30"
    shop.choose("state", "")
    shop.choose("container", "")
    shop.choose("by", "process")
    assert shop.point(0.9, 1) == "process 2 cron: 40, 40.0% of all"
    shop.choose("process", "1 api")
    shop.find("#libraries").click()
    assert shop.rows()[0] == "4066.7% 4066.7% render t.py"
    shop.find("#granularity").click()
    assert shop.rows()[0] == "3050.0% 3050.0% render t.py:4"


def test_many_processes_open_grouped_by_name(page):
    page.open("-", input="".join(f"[process {pid} {'web' if pid > 1 else 'cron'}];f 1\n" for pid in range(1, 11)))
    assert page.point(0.5, 1) == "program web: 9, 90.0% of all"


def test_tasks_are_a_weight_of_their_own(shop):
    assert shop.text("#facts") == "Total samples: 100"
    shop.choose("weight", "tasks")
    assert (shop.text("#facts"), shop.names()) == ("Total time of waiting tasks: 500", ["fetch"])


def test_a_real_recording_shows_source_losses_threads_and_gil_blame(page):
    page.open(THREADS)
    assert page.text("#facts").startswith("Total wall time: 4.57 s · 914 samples · Python 3.13.0")
    assert page.rows(".source") == [
        "10 def spin(end):",
        "11 count = 0",
        "2.44 s85.4% 12 while time.time() < end:",
        "415 ms14.6% 13 count += 1 # the hot line",
    ]
    page.choose("weight", "gil-blame")
    assert page.rows()[0] == "555 ms100.0% 555 ms100.0% spin three_threads.py:10"
    page.choose("weight", "threads")
    page.choose("thread", "21831 python3.13")
    assert page.names() == ["doze"]
    page.find("#show-gaps").click()
    assert "Lost: 1 of 915 samples" in page.text("#gaps")


def test_theme(shop):
    light = shop.pixel(0.5, 0)
    shop.find("#theme").click()
    assert sum(shop.pixel(0.5, 0)) < sum(light) / 2
    assert "theme=dark" in shop.browser.current_url


def test_hostile_names_and_addresses_stay_text(page, tmp_path):
    page.open(hostile_folded(tmp_path), fragment="function=__proto__&zoom=zz.-1&sort=x&by=<b>&__proto__=1")
    for across in (0.1, 0.5, 0.7, 0.9, 0.97):
        page.point(across, 1)
    assert all(any(name in row for row in page.rows()) for name in HOSTILE_NAMES)
    assert page.browser.execute_script("return [window.hacked, document.images.length]") == [None, 0]


def test_an_empty_recording_says_so(page):
    assert page.open("-", input="").text("#empty").startswith("No samples")


def test_comparison_colours_and_sorts_by_change(page, tmp_path):
    same = "".join(f"main (a.py:1);same{number} (a.py:9) 100\n" for number in range(10))
    (tmp_path / "base.folded").write_text("main (a.py:1);grew (a.py:2) 100\nmain (a.py:1);shrank (a.py:3) 500\n" + same)
    (tmp_path / "head.folded").write_text("main (a.py:5);grew (a.py:6) 600\nmain (a.py:5);shrank (a.py:7) 400\n" + same)
    run("diff", tmp_path / "base.folded", tmp_path / "head.folded", "-o", page.path, status=1)
    open_report(page.browser, page.path)
    assert page.names()[:3] == ["grew", "shrank", "main"]
    (grew_red, _, grew_blue), (shrank_red, _, shrank_blue) = page.pixel(0.2, 2), page.pixel(0.4, 2)
    assert grew_red > grew_blue
    assert shrank_red < shrank_blue


def test_comparison_keeps_stacks_that_most_runs_lack(page, tmp_path):
    (runs := tmp_path / "runs").mkdir()
    for number in range(5):
        (runs / f"{number}.folded").write_text("main 100\n" + "".join(f"main;f{number}_{n} 1\n" for n in range(50)))
    run("diff", runs, runs, "-o", page.path)
    open_report(page.browser, page.path)
    assert "Total samples: 150" in page.text("#facts")


def test_svg_zooms_and_searches(page, tmp_path):
    run("report", "-", "--by", "none", "-o", tmp_path / "graph.svg", input=SHOP)
    page.browser.get((tmp_path / "graph.svg").as_uri())
    walk = page.browser.find_element("xpath", "//*[*[1][starts-with(., 'walk')]]")
    assert float(walk.get_dom_attribute("width")) == pytest.approx(1180 * 0.2)
    walk.click()
    assert float(walk.get_dom_attribute("width")) == pytest.approx(1180)
    page.find("#search").click()
    page.browser.switch_to.alert.send_keys("walk|render")
    page.browser.switch_to.alert.accept()
    assert page.text("#search") == "Search: 60.0% matched"
