"""A CPython that is linked with musl, as Alpine's is. Neither Debian nor conda-forge has one, so this runs by name:

MUSL_PYTHON=/path/to/python3 tools/test tests/extended/test_musl.py
"""

import os
import subprocess
from pathlib import Path

import known_stack
import pytest
from harness import TARGETS, record
from test_dump import test_a_deadlocked_process_shows_names_states_lines_and_locals  # noqa: F401
from test_native import MISSING
from test_truth import test_no_stack_that_never_existed, test_no_stale_name  # noqa: F401


@pytest.fixture
def python():
    program = Path(os.environ["MUSL_PYTHON"])
    assert "/ld-musl-" in subprocess.check_output(["readelf", "--program-headers", program], text=True)
    return program


@pytest.fixture
def version(python):
    return subprocess.check_output(
        [python, "-c", "import sys; print('%d.%d' % sys.version_info[:2], end='')"], text=True
    )


@pytest.mark.parametrize("options", [[], ["--native"]], ids=["python", "native"])
def test_threads_that_wait_without_the_gil(tmp_path, spawn, python, options):
    target = known_stack.start(spawn, python, TARGETS / "asleep_and_awake.py")
    stacks = record(tmp_path, "--mode", "wall", *options, "-p", target.pid, "-d", 0.5).stacks
    known_stack.check(stacks)
    assert {stack[-1].name for stack in stacks.under("blocked_from_the_start")} == {"[lock]"}
    assert "[sleep]" in {stack[-1].name for stack in stacks.under("napper")}
    if options:
        # Without its debug package, musl has no unwind information.
        for stack in stacks.under("blocked_from_the_start"):
            assert {"PyThread_acquire_lock_timed", "_PyMutex_LockTimed", MISSING} & {frame.name for frame in stack}
