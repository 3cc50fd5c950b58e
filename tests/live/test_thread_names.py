"""Threads have the names that `threading` has for them. test_dump.py reads names on every version."""

import sys

import pytest
from harness import TARGETS, record


def names_by_function(stacks, function):
    """The names of the threads that ran it. With --by thread, the root frame has the id and the name."""
    return {stack[0].name.strip("[]").split(" ", 2)[2] for stack in stacks.under(function)}


@pytest.mark.parametrize("version", ["2.7", "3.11", "3.14t"])
def test_threads_and_processes_that_end_early_keep_their_names(python, tmp_path):
    stacks = record(tmp_path, "--by", "thread", "--", python, TARGETS / "named_threads.py").stacks
    assert names_by_function(stacks, "brief") == {"brief-é€"}
    assert names_by_function(stacks, "renamed") == {"renamed-beyond-the-15-bytes-of-the-os"}
    assert names_by_function(stacks, "in_child") == {"in-child"}


def test_a_later_name_replaces_the_first_when_the_recording_ends(tmp_path):
    script = """if 1:
        import ctypes, threading, time
        def rename():
            time.sleep(0.3)
            threading.current_thread().name = "second"
            ctypes.CDLL(None).prctl(15, b"from-the-os")
            while True:
                time.sleep(0.01)
        threading.Thread(target=rename, name="first").start()"""
    recording = record(
        tmp_path, "--mode", "wall", "--by", "thread", "-d", "1", "--", "timeout", "1.5", sys.executable, "-c", script
    )
    assert names_by_function(recording.stacks, "rename") == {"second"}


def test_a_thread_that_threading_does_not_know_has_the_name_of_the_os(tmp_path):
    script = """if 1:
        import _thread, ctypes, threading, time
        def foreign():
            threading.current_thread()
            ctypes.CDLL(None).prctl(15, b"from-the-os")
            time.sleep(0.1)
        _thread.start_new_thread(foreign, ())
        time.sleep(0.3)"""
    recording = record(tmp_path, "--mode", "wall", "--by", "thread", "--", sys.executable, "-c", script)
    assert names_by_function(recording.stacks, "foreign") == {"from-the-os"}
