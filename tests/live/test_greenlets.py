"""greenlet swaps the frames of one thread state, so the walker sees the running greenlet as it sees a thread."""

import sys

import pytest
from harness import TARGETS, record


def record_greenlets(spawn, folder, kind):
    process = spawn(sys.executable, TARGETS / "greenlets.py", kind)
    assert process.stdout.readline()
    return record(folder, "-r", 4999, "-d", 0.5, "-p", process.pid)


@pytest.mark.parametrize("kind", ["greenlet", "gevent"])
def test_the_running_greenlet_has_its_own_stack(spawn, tmp_path, kind):
    stacks = record_greenlets(spawn, tmp_path, kind).stacks
    for own in "ab":
        in_work = stacks.under(f"work_{own}")
        assert in_work.total() > 0.1 * stacks.total()
        for stack in in_work:
            names = [frame.name for frame in stack if frame.name != "<lambda>" and frame.file.endswith("greenlets.py")]
            assert names == [f"run_{own}", f"work_{own}"]
    # In the middle of a switch the thread has no stack that can be trusted.
    assert stacks.under("[unreadable]").total() < 0.05 * stacks.total()


def test_an_idle_hub_costs_no_cpu_samples(spawn, tmp_path):
    assert record_greenlets(spawn, tmp_path, "idle").stats["samples_taken"] == 0
