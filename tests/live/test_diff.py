"""`diff` on stored runs whose truth is known, with each output read back by a real reader of its format."""

import json
import random

import pytest
from harness import run
from junitparser import JUnitXml
from markdown_it import MarkdownIt
from stored import GO_CPU, THREADS

SAMPLES = {"read": 900, "parse": 500, "check": 700, "plan": 400, "render": 800, "write": 300}
HOSTILE = "a|b`c</td><script>x</script>*@octocat*&\x1b[31m"


def write_runs(folder, samples=SAMPLES, *, slowness=1.0, root="/ci/base", line=10, count=8):
    """Each run is up to a fifth slower as a whole, and each function 1% more or less."""
    folder.mkdir()
    noise = random.Random(folder.name)
    for number in range(count):
        speed = slowness * noise.uniform(1, 1.2)
        lines = [
            f"main ({root}/run.py:{line});{name} ({root}/app/{'io' if name in ('read', 'write') else 'core'}.py:{line})"
            f" {round(weight * speed * noise.gauss(1, 0.01))}\n"
            for name, weight in samples.items()
        ]
        (folder / f"{number}.folded").write_text("".join(lines))
    return folder


@pytest.fixture
def base(tmp_path):
    return write_runs(tmp_path / "base")


@pytest.fixture
def slower(tmp_path):
    """10% more work, all in parse, from another checkout on a machine that is a quarter slower."""
    return write_runs(tmp_path / "head", {**SAMPLES, "parse": 860}, slowness=1.25, root="/home/me/work", line=44)


def judge(*arguments, status):
    return json.loads(run("diff", *arguments, "-f", "json", status=status).stdout)


def test_a_regression_is_named_apart_from_the_machine(base, slower):
    result = judge(base, slower, status=1)
    assert (result["verdict"], result["failed"]) == ("regression", True)
    assert result["change"]["value"] == pytest.approx(0.10, abs=0.01)
    assert result["machine"]["low"] < 0.25 < result["machine"]["high"]
    assert [[frame["name"] for frame in culprit["path"]] for culprit in result["culprits"]] == [["main", "parse"]]
    assert {function["presence"] for function in result["functions"]} == {"both"}


def test_only_a_regression_above_the_limit_fails(base, slower):
    assert "within the limit of 20%" in run("diff", base, slower, "--fail-above", "20%").stdout
    assert run("diff", slower, base).stdout.startswith("Improvement")
    assert run("diff", base, base).stdout.startswith("No change")


def test_one_run_a_side_says_what_it_cannot_know(base):
    output = run("diff", base / "0.folded", base / "1.folded").stdout
    assert output.startswith("Inconclusive")
    assert "One run cannot show how much runs vary" in output
    assert "would not settle it" not in output


def test_a_surely_exceeded_budget_needs_no_more_runs(base, slower):
    limit = f"--fail-above={judge(base, slower, status=1)['change']['high'] * 100 - 0.1}%"
    assert judge(base, slower, limit, status=0)["runs_needed"]
    result = judge(base, slower, limit, "--budget", "parse=1%", status=1)
    assert (result["settled"], result["runs_needed"]) == (True, None)


def test_runs_that_cannot_be_compared_are_refused_with_the_reason(base):
    assert "--mode cpu, but a run of the head with --mode wall" in run("diff", GO_CPU, THREADS, status=2).stderr
    assert "only counts of samples" in run("diff", base, THREADS, status=2).stderr


def test_json_holds_nothing_that_a_terminal_obeys(base, tmp_path):
    head = write_runs(tmp_path / "head", {**SAMPLES, "\x9b2J": 1})
    assert r'"\u009b2J"' in run("diff", base, head, "-f", "json").stdout


def test_every_format_shows_a_hostile_name_as_text(base, tmp_path):
    head = write_runs(tmp_path / "head", {**SAMPLES, HOSTILE: 600})
    files = {ending: tmp_path / f"out.{ending}" for ending in ("md", "json", "xml", "html")}
    outputs = [f"--output={file}" for file in files.values()]
    terminal = run("diff", base, head, *outputs, "--budget", "app.io=30%", "--budget", "typo=1%", status=1).stdout
    shown = HOSTILE.replace("\x1b", "\\x1b")
    assert f"{shown} (app/core.py:10), new" in terminal

    assert json.loads(files["json"].read_text())["culprits"][0]["name"] == HOSTILE

    tokens = MarkdownIt("commonmark").enable("table").parse(files["md"].read_text())
    inline = [child for token in tokens for child in token.children or []]
    assert [child.content for child in inline if child.type == "code_inline"].count(shown) == 1
    assert not any(token.type.startswith("html") for token in tokens + inline)

    (suite,) = JUnitXml.fromfile(str(files["xml"]))
    outcomes = {case.name: [type(result).__name__ for result in case.result] for case in suite}
    assert outcomes == {"total": ["Failure"], "budget app.io": [], "budget typo": ["Skipped"]}
    assert (suite.tests, suite.failures, suite.skipped) == (3, 1, 1)
    assert shown in next(iter(suite)).result[0].text

    page = files["html"].read_text()
    assert "Changed beyond noise" in page
    assert "<script>x" not in page


@pytest.mark.parametrize("start, newline", [("", "\n"), ("\ufeff", "\r\n")])
def test_budgets_of_a_config_file_add_to_those_of_flags(base, slower, tmp_path, start, newline):
    config = tmp_path / "gate.toml"
    config.write_text(start + 'fail-above = "50%"  # Loose.\n[budget]\napp.core = "5%"\n', newline=newline)
    result = judge(base, slower, "--config", config, "--budget", "render=40%", status=1)
    assert result["fail_above"] == 0.5
    assert {budget["pattern"]: budget["status"] for budget in result["budgets"]} == {
        "app.core": "exceeded",
        "render": "kept",
    }
    assert judge(base, slower, "--config", config, "--fail-above", "1%", status=1)["fail_above"] == 0.01


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["--fail-above", "0.05"], "is not a percentage"),
        (["--budget", "parse"], "is not a budget"),
        (["--budget", "parse=5ms"], "only counts of samples"),
        (["-o", "report.pdf"], "does not tell its format"),
        (["-f", "svg"], "does not know 'svg'"),
        (["--config", "missing.toml"], "missing.toml"),
    ],
)
def test_bad_options_are_errors_and_not_verdicts(base, tmp_path, arguments, cause):
    result = run("diff", base, base, *arguments, status=2, cwd=tmp_path)
    assert cause in result.stderr
    assert result.stdout == ""
