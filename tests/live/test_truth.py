"""On every version, with targets whose truth is known: each stack existed, and each share is right."""

import os

import call_tree
import pytest
from harness import TARGETS, record
from interpreters import VERSIONS
from known_stack import IN_GUEST

# The profiler and its target are on different cores, where the peers' stacks tear.
FIRST_CPU, LAST_CPU = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
APART = {"prefix": ["taskset", "-c", FIRST_CPU]}
ON_LAST_CPU = ["taskset", "-c", LAST_CPU]
# Under emulation, interrupts at the higher rate would leave the target no time to run.
RATE = os.environ.get("PYBPFPROF_TEST_RATE", "499" if IN_GUEST else "9973")
SECONDS = os.environ.get("PYBPFPROF_TEST_SECONDS", "6" if IN_GUEST else "1")


def test_no_stack_that_never_existed(tmp_path, version, python):
    program = call_tree.generate(has_yield_from=version != "2.7")
    (tmp_path / "tree.py").write_text(program.source)
    stacks = record(tmp_path, "-r", RATE, "--", *ON_LAST_CPU, python, tmp_path / "tree.py", SECONDS, **APART).stacks

    in_tree = stacks.where(lambda stack: any(frame.file.endswith("tree.py") for frame in stack))
    assert len(in_tree) > 100
    assert not in_tree.where(lambda stack: not program.is_possible(stack))
    assert stacks.under("[unreadable]").total() <= 0.02 * stacks.total()


def test_no_stale_name(tmp_path, python):
    stacks = record(tmp_path, "-r", RATE, "--", python, TARGETS / "fresh_code.py", SECONDS).stacks

    seen = {"name": set(), "file": set(), "line": set()}
    for stack in stacks.where(lambda stack: stack[-1].name.startswith("witness_")):
        caller, witness = stack[-2], int(stack[-1].name[-1])
        if caller.name == "by_file":
            kind, number = "file", int(caller.file.strip("<>"))
        elif caller.name == "by_line":
            kind, number = "line", caller.line - 2
        else:
            kind, number = "name", int(caller.name.removeprefix("name_"))
        assert number % 7 == witness, stack
        seen[kind].add(number)
    assert len(seen["name"]) > 20 and len(seen["file"]) > 20 and len(seen["line"]) == 7


@pytest.mark.timing
def test_short_lived_processes_arrive_with_names(tmp_path, python):
    loop = 'for i in $(seq 50); do "$0" -S -c "from burn import burn; burn(0.03)"; done'
    recording = record(tmp_path, "--", "sh", "-c", f"{loop} & {loop}; wait", python, cwd=TARGETS)
    assert recording.stats["processes_seen"] == 100
    assert recording.stacks.under("burn").total() >= 0.95 * 100 * 0.03 * 997


@pytest.mark.timing
def test_a_split_of_70_to_30(tmp_path, version, python):
    recording = record(tmp_path, "-r", 4999, "--", python, TARGETS / "split.py", 0.5)
    is_qualified = VERSIONS.index(version) >= VERSIONS.index("3.11")
    heavy = recording.stacks.under("Heavy.work" if is_qualified else "work")
    light = recording.stacks.under("light")
    assert heavy.total() / (heavy.total() + light.total()) == pytest.approx(0.7, abs=0.03)
    assert {(stack[0].line, stack[1].line) for stack in heavy.under("burn")} == {(19, 10)}
    assert {stack[1].file for stack in light} == {str(TARGETS / "split.py")}
    assert recording.stats["samples_taken"] == recording.stacks.total() + sum(recording.stats["lost"].values())


def depths(stacks, suffix):
    return {sum(frame.name.endswith(suffix) for frame in stack) for stack in stacks.under("burn")}


def test_deep_stacks_are_whole_up_to_the_limit(tmp_path, python):
    # The thread's own three frames and burn make up the rest of 4096.
    whole = record(tmp_path, "-r", 199, "--", python, TARGETS / "deep.py", "plain", 4092).stacks
    assert depths(whole, "plain") == {4092}
    assert not whole.under("burn").under("[truncated]")

    deeper = record(tmp_path, "-r", 199, "--", python, TARGETS / "deep.py", "plain", 4093)
    assert {(stack[0].name, len(stack)) for stack in deeper.stacks.under("burn")} == {("[truncated]", 4097)}
    assert deeper.stats["degraded"]["more than 4096 frames"] == deeper.stacks.under("[truncated]").total()


def test_hundreds_of_nested_calls_through_c(tmp_path, python):
    assert depths(record(tmp_path, "--", python, TARGETS / "deep.py", "layers", 300).stacks, "__call__") == {300}


def test_threads_count_with_and_without_the_gil(tmp_path, python):
    stacks = record(tmp_path, "--", python, TARGETS / "mixed_threads.py").stacks
    assert stacks.under("spinner").total() > 30
    assert stacks.under("compressor").where(lambda stack: stack[-1].line == 20).total() > 30
    assert stacks.under("sleeper").total() <= 0.02 * stacks.total()


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_names_of_any_width_and_paths_that_are_not_utf8(tmp_path, python):
    script = os.fsencode(tmp_path) + b"/caf\xe9.py"
    with open(script, "w", encoding="utf-8") as file:
        file.write("from burn import burn\ndef größe(): burn(0.1)\ndef 関数(): größe()\ndef 𠀀(): 関数()\n𠀀()\n")
    environment = {**os.environ, "PYTHONPATH": str(TARGETS), "LC_ALL": "C.UTF-8"}
    stacks = record(tmp_path, "--", python, os.fsdecode(script), env=environment).stacks.under("burn")
    assert {tuple(frame.name for frame in stack[:4]) for stack in stacks} == {("<module>", "𠀀", "関数", "größe")}
    assert {stack[1].file for stack in stacks} == {f"{tmp_path}/caf\\xe9.py"}


def test_a_line_table_too_large_for_the_kernel_side(tmp_path, python):
    padding = 20000
    script = tmp_path / "long.py"
    script.write_text(
        "from burn import burn\ndef long(x):\n" + "    x = x + 1\n" * padding + "    burn(0.3)\nlong(0)\n"
    )
    stacks = record(tmp_path, "--", python, script, env={**os.environ, "PYTHONPATH": str(TARGETS)}).stacks
    assert {stack[1].line for stack in stacks.under("burn")} == {padding + 3}
