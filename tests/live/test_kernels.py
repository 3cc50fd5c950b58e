"""What tools/vm-test runs on each kernel: the programs load in every mode, and give the right stacks and states."""

import known_stack
import pytest
from harness import OWN_PID_NAMESPACE, TARGETS, output_options, read_recording, record, run
from known_stack import DEBIAN_PYTHON, FOR_EVER, SCRIPT, SECONDS

PYTHON = [DEBIAN_PYTHON, "-S"]
RATE = ["-r", 199]


def test_cpu_time_of_a_command(tmp_path):
    known_stack.check(record(tmp_path, *RATE, "--", *PYTHON, SCRIPT, SECONDS).stacks)


def test_gil_time_of_all_python_in_a_nested_namespace(tmp_path):
    nested = f'mkfifo said; unshare --pid --fork "$0" -S {SCRIPT} {FOR_EVER} >said & read ready <said; exec "$@"'
    options = ["--all-python", "--mode", "gil", *RATE, "-d", SECONDS, *output_options(tmp_path)]
    run(*options, prefix=[*OWN_PID_NAMESPACE, "sh", "-c", nested, DEBIAN_PYTHON], cwd=tmp_path)
    known_stack.check(read_recording(tmp_path).stacks)


@pytest.mark.parametrize("options", [["--mode", "off-cpu"], ["--mode", "wall", "--native"]], ids=lambda words: words[1])
def test_threads_that_wait(tmp_path, spawn, options):
    target = spawn(*PYTHON, TARGETS / "asleep_and_awake.py")
    assert target.stdout.readline() == "ready\n"
    stacks = record(tmp_path, *options, *RATE, "-p", target.pid, "-d", 2 * SECONDS).stacks

    def states_of(name):
        return {stack[-1].name for stack in stacks.under(name)}

    assert states_of("blocked_from_the_start") == {"[lock]"}
    assert "[sleep]" in states_of("napper")
    if "--native" in options:
        known_stack.check(stacks)
        for stack in stacks.under("blocked_from_the_start"):
            names = [frame.name for frame in stack]
            below = stack[names.index("blocked_from_the_start") + 1 :]
            assert "PyThread_acquire_lock_timed" in (frame.name for frame in below), stack
