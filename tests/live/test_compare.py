"""`compare` on real processes, and the GitHub Action and GitLab example around it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml
from harness import PROGRAM, ROOT, TARGETS, run
from interpreters import CACHE

EXAMPLES = ROOT / "docs" / "examples"
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
# Lives long enough to be recognised as Python on a busy machine.
NOTHING = f"{sys.executable} -S -c 'import time; time.sleep(0.1); sum(range(200000))'"


def workload(factor):
    return f"{sys.executable} -S {TARGETS / 'gate_workload.py'} {factor}"


@pytest.mark.timing
def test_a_slowdown_in_a_subprocess_is_named_and_its_runs_can_be_judged_again(tmp_path):
    sides = ["--base", workload(1), "--head", workload(4)]
    result = json.loads(run("compare", *sides, "--save", tmp_path / "runs", "-f", "json", status=1).stdout)
    assert [frame["name"] for frame in result["culprits"][0]["path"]][-2:] == ["main", "parse"]
    assert result["settled"]
    assert result["runs"]["base"] in (5, 8, 12, 18, 27)

    saved = tmp_path / "runs" / "base", tmp_path / "runs" / "head"
    again = json.loads(run("diff", "--interleaved", *saved, "-f", "json", status=1).stdout)
    assert again["runs"] == result["runs"]
    assert again["measured"]["head"] == pytest.approx(result["measured"]["head"])
    assert "is not empty" in run("compare", *sides, "--save", tmp_path / "runs", status=2).stderr


def test_runs_take_turns_in_random_order_after_a_warm_up(tmp_path):
    sides = [f"--{side}=cat; echo {side} | tee -a order; {NOTHING}" for side in ("base", "head")]
    result = run("compare", *sides, "--runs", 20, "--fail-above", "1000%", cwd=tmp_path, input="unread")
    order = (tmp_path / "order").read_text().split()
    assert len(order) == 2 * 21
    assert set(zip(order[2::2], order[3::2], strict=True)) == {("base", "head"), ("head", "base")}
    assert "20 of the base and 20 of the head" in result.stdout
    assert "\nbase\n" not in result.stdout


def test_a_spent_time_budget_still_gives_five_runs():
    arguments = ["--base", NOTHING, "--head", NOTHING, "--max-time", "1ms", "--fail-above", "1000%", "-f", "json"]
    assert json.loads(run("compare", *arguments).stdout)["runs"] == {"base": 5, "head": 5}


@pytest.mark.parametrize(
    "head, messages",
    [
        (f"{sys.executable} -c 'import absent'", ["head command failed with status 1", "No module named 'absent'"]),
        (f"test ! -e ran && touch ran && {NOTHING}", ["head command failed with status 1"]),
        ("no-such-pytest", ["sudo resets PATH"]),
        ("true", ["ran no Python"]),
    ],
)
def test_a_command_that_fails_is_an_error_and_no_speed_up(tmp_path, head, messages):
    result = run("compare", "--base", NOTHING, "--head", head, status=2, cwd=tmp_path)
    assert all(message in result.stderr for message in messages), result.stderr
    assert result.stdout == ""


def test_an_interrupted_comparison_reports_its_runs_and_is_no_success(tmp_path, spawn):
    head = f"{NOTHING}; echo >> count; if [ $(wc -l < count) = 4 ]; then touch stuck; exec sleep 60; fi"
    arguments = ["compare", "--base", NOTHING, "--head", head, "--runs", 9, "-f", "json"]
    process = spawn(PROGRAM, *arguments, cwd=tmp_path, start_new_session=True)
    while not (tmp_path / "stuck").exists():
        assert process.poll() is None
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGTERM)
    assert json.loads(process.stdout.read())["runs"] == {"base": 2, "head": 2}
    assert process.wait() == 2


def test_recordings_of_different_modes_are_refused(tmp_path):
    for mode in ("cpu", "gil"):
        run("record", "--mode", mode, "-o", tmp_path / f"{mode}.pb.gz", "--", *workload(1).split())
    assert "--mode gil" in run("diff", tmp_path / "cpu.pb.gz", tmp_path / "gil.pb.gz", status=2).stderr


def run_action(folder, **inputs):
    """Runs the action's main step as a runner would, as a user whose sudo resets PATH."""
    stubs = folder / "bin"
    stubs.mkdir()
    scripts = {"id": "echo 1001", "sudo": 'shift; PATH=/usr/bin:/bin exec "$@"', "venv-tool": 'exec "$@"'}
    for name, script in scripts.items():
        (stubs / name).write_text(f"#!/bin/sh\n{script}\n")
        (stubs / name).chmod(0o755)
    (step,) = (step for step in ACTION["runs"]["steps"] if step.get("id") == "compare")
    environment = {
        "PATH": f"{stubs}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "RUNNER_TEMP": str(folder),
        "GITHUB_ACTION_PATH": str(ROOT),
        "GITHUB_OUTPUT": str(folder / "output"),
        "GITHUB_STEP_SUMMARY": str(folder / "summary"),
    }
    for variable, expression in step["env"].items():
        environment[variable] = {"program": str(PROGRAM), **inputs}.get(
            expression.split()[1].removeprefix("inputs."), ""
        )
    return subprocess.run(
        ["bash", "-e", "-c", step["run"]], env=environment, cwd=folder, capture_output=True, text=True
    )


@pytest.mark.timing
def test_the_action_fails_its_step_and_leaves_a_summary(tmp_path):
    inputs = {"runs": "6", "fail-above": "10%", "budgets": "parse=20%\n\nrender=1s\n"}
    result = run_action(tmp_path, base=f"venv-tool {workload(1)}", head=f"venv-tool {workload(6)} # $(it's)", **inputs)
    assert result.returncode == 1, result.stdout + result.stderr
    outputs = dict(line.split("=", 1) for line in (tmp_path / "output").read_text().splitlines())
    assert outputs["verdict"] == "regression"
    assert {file.suffix for file in Path(outputs["reports"]).iterdir()} == {".md", ".json", ".xml", ".html"}
    summary = (tmp_path / "summary").read_text()
    assert "above the limit of 10%" in summary
    assert "| `parse` | **exceeded** |" in summary
    assert "| `render` | kept |" in summary


def test_the_action_passes_an_error_on(tmp_path):
    assert run_action(tmp_path, base=NOTHING, head="exit 3").returncode == 2
    assert not (tmp_path / "output").exists()


@pytest.fixture
def actionlint():
    """Debian does not package it."""
    prefix = CACHE / "actionlint"
    if not (prefix / "bin" / "actionlint").exists():
        subprocess.run(
            ["micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", "actionlint"], check=True
        )
    return prefix / "bin" / "actionlint"


def test_the_action_and_the_examples_pass_their_linters(tmp_path, actionlint):
    """actionlint reads an action only through a workflow that uses it, so its steps are also linted as a job."""
    workflows = tmp_path / ".github" / "workflows"
    workflows.mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path)
    example = (EXAMPLES / "github-workflow.yml").read_text()
    (workflows / "example.yml").write_text(example.replace("OWNER/pybpfprof@REF", "./"))
    as_job = {
        "on": {"workflow_call": {"inputs": {name: {"type": "string"} for name in ACTION["inputs"]}}},
        "jobs": {"action": {"runs-on": "ubuntu-24.04", "steps": ACTION["runs"]["steps"]}},
    }
    (workflows / "steps.yml").write_text(yaml.safe_dump(as_job))

    schema = [sys.executable, "-m", "check_jsonschema", "--builtin-schema"]
    for command in (
        [actionlint],
        ["shellcheck", *(ROOT / "packaging" / "action").iterdir()],
        [*schema, "vendor.github-actions", "action.yml"],
        [*schema, "vendor.gitlab-ci", EXAMPLES / "gitlab-ci.yml"],
    ):
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
