"""`pybpfprof dump` on processes whose threads are in known places."""

import json
import os
import re
import signal
import sys
import time
from itertools import pairwise
from pathlib import Path

import pytest
from dumps import dump, line_of, threads_of
from harness import OWN_PID_NAMESPACE, PROGRAM, TARGETS, run

STUCK = TARGETS / "stuck.py"
SOME_VERSIONS = pytest.mark.parametrize("version", ["2.7", "3.11", "3.14t"])


def wait_for_states(process, states):
    while True:
        stats = [path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/stat")]
        if all(stat.rpartition(")")[2].split()[0] in states for stat in stats):
            return
        time.sleep(0.01)


def start_stuck(spawn, python):
    """The process once it is at rest, and the reprs of its variables."""
    process = spawn(python, STUCK)
    expected = json.loads(process.stdout.readline())
    for _ in range(3):  # A thread that waits for the GIL sleeps too.
        time.sleep(0.01)
        wait_for_states(process, "S")
    return process, expected


def test_a_deadlocked_process_shows_names_states_lines_and_locals(spawn, python, version):
    process, expected = start_stuck(spawn, python)
    threads = threads_of(dump(process, "--locals"))

    assert set(threads) == {"MainThread", "left", "right", "values", "generator", *(f"idle-{n}" for n in range(20))}
    assert not any(thread.holds_gil for thread in threads.values())
    for name in ("left", "right"):
        assert threads[name].state == "lock"
        assert threads[name].frames[-1]["line"] == line_of(STUCK, "deadlocked")
        assert threads[name].frames[-1]["file"] == str(STUCK)
    assert (threads["idle-0"].state, threads["MainThread"].state) == ("sleep", "file")
    assert threads["generator"].frame("generator")["arguments"] == {"value": "'in a generator'"}
    assert threads["values"].frame("outer")["arguments"] == {"shared": "7"}

    if version == "2.7":
        expected.update(large=expected["large"].removesuffix("L"), wide="u'€'", members="{7}")
    arguments = {name: expected.pop(name) for name in ("number", "captured", "rest", "options")}
    inner = threads["values"].frame("inner")
    assert inner["arguments"] == arguments
    assert inner["locals"] == {
        **expected,
        "long_text": f"'{'x' * 80}'...",
        "long_list": "[0, 1, 2, 3, 4, 5, 6, 7, ... 100 in all]",
        "huge": "<long object>" if version == "2.7" else "<int object>",
        "plain": "<Plain object>",
        "subclass": "<NotAnInt object>",
        "escape": r"'\x1b[31m'",
        "loop": "[[[... 1 in all]]]",
        "read": "<function object>",
    }


def test_the_text_groups_identical_stacks(spawn):
    process, _ = start_stuck(spawn, sys.executable)
    text = run("dump", "-p", process.pid).stdout
    assert text.startswith(f"Process {process.pid} ")
    assert re.search(r'^  2 threads \d+ "(left|right)", \d+ "(left|right)": lock$', text, re.M)
    assert re.search(r'^  20 threads \d+ "idle-\d+", .* and 12 more: sleep$', text, re.M)
    assert text.count(f"    idle ({STUCK}:{line_of(STUCK, 'idle')})\n") == 1
    assert " = " not in text

    with_locals = run("dump", "-p", process.pid, "--locals").stdout
    assert "        arg   number = 42\n" in with_locals
    assert "\x1b" not in with_locals


@SOME_VERSIONS
def test_a_stopped_process_is_dumped_and_stays_stopped(spawn, python):
    process = spawn(python, STUCK, "spin")
    process.stdout.readline()
    process.send_signal(signal.SIGSTOP)
    wait_for_states(process, "T")
    threads = threads_of(dump(process, "--locals"))
    assert {thread.state for thread in threads.values()} == {"stopped"}
    assert "spin" in threads["spinner"].functions
    assert not threads["spinner"].group["kept_running"]
    assert "\nState:\tT" in Path(f"/proc/{process.pid}/status").read_text()


@SOME_VERSIONS
def test_a_spinner_holds_the_gil_and_has_no_locals(spawn, python):
    process = spawn(python, TARGETS / "restless.py", "recurse")
    process.stdout.readline()
    time.sleep(0.1)
    for options in ([], ["--locals"]):
        spinner = threads_of(dump(process, *options))["restless"]
        assert spinner.state in ("cpu", "run-queue", "cpu-no-gil")  # 2.7 lets go of the GIL for a moment, often.
        assert spinner.holds_gil or python.name == "python2.7"
        calls = spinner.functions[spinner.functions.index("recurse") :]
        assert set(pairwise(calls)) <= {("recurse", "ping"), ("ping", "pong"), ("pong", "ping")}
        assert spinner.group.get("kept_running") == (True if options else None)
        assert not any("arguments" in frame or "locals" in frame for frame in spinner.frames)


@SOME_VERSIONS
def test_the_locals_of_a_thread_that_keeps_waking_are_of_one_moment(spawn, python):
    process = spawn(python, TARGETS / "restless.py", "nap")
    process.stdout.readline()
    read = 0
    for _ in range(4):
        thread = threads_of(dump(process, "--locals"))["restless"]
        if thread.group["kept_running"] or not thread.functions[-1].startswith("leaf_"):
            continue
        read += 1
        loop, caller, leaf = thread.frames[-3:]
        value = f"'{leaf['name'][-1]}{loop['locals']['count']}'"
        assert caller["arguments"] == {"count": loop["locals"]["count"]}
        assert (leaf["arguments"], leaf["locals"]) == ({"one": value}, {"other": value})
    assert read


def test_native_frames_go_between_python_frames_that_keep_their_locals(spawn):
    process, _ = start_stuck(spawn, sys.executable)
    thread = threads_of(dump(process, "--native", "--locals"))["values"]
    assert thread.frames[-1]["kind"] == "native"
    assert "sleep" in thread.frames[-1]["name"]
    assert thread.frame("inner")["arguments"]["number"] == "42"


def test_a_thousand_threads_with_deep_stacks_are_all_there(spawn):
    script = """if 1:
        import sys, threading, time
        arrived = threading.Semaphore(0)
        def descend(depth):
            return descend(depth - 1) if depth else (arrived.release(), time.sleep(1000))
        for number in range(1000):
            threading.Thread(target=descend, args=[400], name=f"deep-{number}", daemon=True).start()
            arrived.acquire()
        print(flush=True)
        sys.stdin.read()"""
    process = spawn(sys.executable, "-c", script)
    process.stdout.readline()
    threads = threads_of(dump(process))
    assert all(threads[f"deep-{number}"].functions.count("descend") == 401 for number in range(1000))


def test_a_command_is_dumped_after_a_while_and_goes_on(tmp_path):
    script = "import time\nprint('its own output')\ndef nap(): time.sleep(100)\nnap()"
    # Its output is a file, or it would keep our pipe open.
    launcher = ["sh", "-c", f'exec "$0" -uc "$1" >{tmp_path}/output 2>&1', sys.executable, script]
    result = run("dump", "--json", "--after", "500ms", "--", *launcher)
    (process,) = json.loads(result.stdout)["processes"]
    os.kill(process["pid"], signal.SIGKILL)
    assert process["stacks"][0]["frames"][-1]["name"] == "nap"
    assert f"still runs, as process {process['pid']}" in result.stderr


def test_a_command_that_ends_first_passes_on_its_status():
    result = run("dump", "--", sys.executable, "-c", "print('its own output'); exit(7)", status=7)
    assert result.stdout == ""
    assert "its own output" in result.stderr
    assert "nothing to dump" in result.stderr


def test_all_python_dumps_each_process(spawn):
    sleeper = f"{sys.executable} -c 'import time; print(flush=True); time.sleep(100)'"
    script = f"({sleeper} & {sleeper} &) | (read a; read b; exec {PROGRAM} dump --all-python --json)"
    processes = json.load(spawn(*OWN_PID_NAMESPACE, "sh", "-c", script).stdout)["processes"]
    assert [process["stacks"][0]["frames"][0]["name"] for process in processes] == ["<module>", "<module>"]


def test_a_target_without_python_is_an_error(spawn):
    assert "not a Python process" in run("dump", "-p", spawn("cat").pid, status=2).stderr
    assert "no Python process" in run("dump", "--all-python", status=2, prefix=OWN_PID_NAMESPACE).stderr
    assert "--after" in run("dump", "-p", "1", "--after", "1s", status=2).stderr
