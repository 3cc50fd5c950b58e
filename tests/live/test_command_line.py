"""What people type by mistake, and what must reach a launched command untouched."""

import ast
import os
import pty
import shutil
import signal
import subprocess
import time
from datetime import datetime, timedelta

import known_stack
import pytest
from harness import PROGRAM, Stacks, is_sampling, run
from known_stack import DEBIAN_PYTHON, FOR_EVER, SCRIPT
from stored import THREADS

OWN = ["-p", os.getpid(), "-d", "1h"]


@pytest.mark.parametrize(
    ("arguments", "cause", "remedy"),
    [
        (["recrod", *OWN], "no subcommand 'recrod'", "record, dump"),
        (["app.py"], "no subcommand 'app.py'", "-- python3 app.py"),
        (["dump", 1234], "'1234' belongs to no option", "-p 1234"),
        (["doctor", 1234], "'1234' belongs to no option", "-p 1234"),
        ([*OWN, 1234], "'1234' belongs to no option", "commas"),
        (["record", DEBIAN_PYTHON, "app.py", "-o", "its-own.txt"], "belongs to no option", "after --"),
        (["record", DEBIAN_PYTHON, "-c", "pass"], "record has no option -c", "after --"),
        ([*OWN, "--duraton", 1], "record has no option --duraton", "pybpfprof record --help"),
        (["compare", "--base", "python", "old.py", "--head", "x"], "'old.py' belongs to no option", "quotes"),
        (["report", THREADS, "--sort", "cum"], "self,total", "pybpfprof report --help"),
        (["-p", "gunicorn"], "'gunicorn' is not a pid", "pgrep"),
        (["-p", ""], "no pid", "pgrep"),
        ([*OWN, "-r", "1k"], "not a whole number", "1 to"),
        ([*OWN, "--weight", "tasks"], "would show nothing", "--tasks"),
        ([*OWN, "--weight", "gil-blame"], "would show nothing", "--mode wall"),
        (["top", *OWN, "--page", "tasks"], "would show nothing", "--tasks"),
        ([*OWN, "-o", "out.txt", "--stats", "./out.txt"], "given twice", "name of its own"),
        (["diff", THREADS, THREADS, "-o", "out.md", "-o", "./out.md"], "given twice", "name of its own"),
        (["report", THREADS, "--tree", "-o", "out.html"], "--tree is text", "-o -"),
    ],
)
def test_a_mistake_gets_its_cause_and_remedy(tmp_path, arguments, cause, remedy):
    lines = run(*arguments, status=2, cwd=tmp_path).stderr.splitlines()
    assert cause in lines[0] and remedy in lines[1]
    assert not list(tmp_path.iterdir())


def test_help_is_a_word_too():
    assert run("help").stdout == run("--help").stdout
    assert run("help", "top").stdout == run("top", "--help").stdout


@pytest.mark.parametrize(
    "start", [["-o", "/dev/null"], ["top"], ["dump", "--after", 60], ["agent", "--output-dir", "windows"]]
)
def test_a_command_gets_its_arguments_as_typed(tmp_path, start):
    words = ["[1, 2]", "[]", "[[a]]", "{}", "", "--", "++", "-o", "x", "--help", "report"]
    code = "import sys, time; time.sleep(0.2); open('argv', 'w').write(repr(sys.argv[1:]))"
    run(*start, "--", DEBIAN_PYTHON, "-S", "-c", code, *words, cwd=tmp_path)
    assert ast.literal_eval((tmp_path / "argv").read_text()) == words


def test_pids_as_pgrep_and_pidof_print_them(spawn):
    pids = [known_stack.start(spawn, DEBIAN_PYTHON, "-S", SCRIPT, FOR_EVER).pid for _ in range(3)]
    text = run("dump", "-p", "{}\n{} {}".format(*pids)).stdout
    assert all(f"Process {pid} " in text for pid in pids)


@pytest.mark.parametrize("open_pair", [os.pipe, pty.openpty], ids=["pipe", "terminal"])
def test_a_recording_outlives_its_standard_error(tmp_path, spawn, open_pair):
    target = known_stack.start(spawn, DEBIAN_PYTHON, "-S", SCRIPT, FOR_EVER)
    reader, writer = open_pair()
    profiler = spawn(PROGRAM, "-p", target.pid, "-o", tmp_path / "out.folded", "--mode", "wall", stderr=writer)
    os.close(writer)
    while not is_sampling(profiler.pid):
        assert profiler.poll() is None
        time.sleep(0.01)
    os.close(reader)
    time.sleep(0.2)
    profiler.send_signal(signal.SIGHUP)
    assert profiler.wait() == 0
    assert Stacks.read(tmp_path / "out.folded").under("spin")


def test_an_error_with_nowhere_to_go_keeps_its_status():
    with open("/dev/full", "w") as full:
        assert subprocess.run([PROGRAM, "recrod"], stderr=full, check=False).returncode == 2


def test_diff_does_not_replace_an_input(tmp_path):
    base = shutil.copy(THREADS, tmp_path / "base.pb.gz")
    assert "both an input and an output" in run("diff", base, THREADS, "-f", "json", "-o", base, status=2).stderr
    assert base.read_bytes() == THREADS.read_bytes()


def test_tree_goes_to_text_and_leaves_other_formats(tmp_path):
    run("report", THREADS, "--tree", "--min-percent", "5%", "-o", "out.txt", "-o", "out.html", cwd=tmp_path)
    assert (tmp_path / "out.txt").read_text() == run("report", THREADS, "-f", "tree", "--min-percent", 5).stdout
    assert (tmp_path / "out.html").read_text() == run("report", THREADS, "-f", "html").stdout


def test_a_range_of_times_that_is_still_open(tmp_path, spawn):
    target = known_stack.start(spawn, DEBIAN_PYTHON, "-S", SCRIPT, FOR_EVER)
    run("agent", "-p", target.pid, "--mode", "wall", "-d", 0.2, "--output-dir", tmp_path)
    now = datetime.now().astimezone()
    earlier, before, after = ((now + timedelta(minutes=minutes)).strftime("%H:%M") for minutes in (-20, -10, 10))
    assert "spin" in run("report", tmp_path, "--since", before, "--until", after).stdout
    assert "Swap them" in run("report", tmp_path, "--since", before, "--until", earlier, status=2).stderr
