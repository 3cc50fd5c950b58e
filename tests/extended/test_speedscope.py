"""speedscope's own schema and viewer. They come from npm, so this runs only by name: tools/test FILE"""

import json
import subprocess

import jsonschema
import pytest
from browser import start_browser
from harness import run
from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait
from stored import THREADS, hostile_folded


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("npm")
    subprocess.run(["npm", "install", "--ignore-scripts", "--prefix", folder, "speedscope@1.25"], check=True)
    return folder / "node_modules" / "speedscope" / "dist" / "release"


def test_schema(release, tmp_path):
    schema = json.loads((release / "file-format-schema.json").read_text())
    for source in (THREADS, hostile_folded(tmp_path)):
        jsonschema.validate(json.loads(run("report", source, "-f", "speedscope").stdout), schema)


def test_viewer_shows_the_same_times(release, tmp_path):
    run("report", THREADS, "-o", tmp_path / "out.speedscope.json")
    with start_browser(webgl=True) as browser:
        wait = WebDriverWait(browser, 60)
        browser.get((release / "index.html").as_uri())
        wait.until(lambda _: browser.find_element("id", "file")).send_keys(str(tmp_path / "out.speedscope.json"))
        wait.until(lambda _: "wall mode" in browser.title)
        ActionChains(browser).send_keys("3").perform()
        row = wait.until(lambda _: browser.find_element("xpath", "//tr[contains(., 'spin')]"))
        assert row.text.startswith("2.85s (62%)")
