"""`top` in tmux, and without a terminal."""

import os
import re
import shlex
import signal
import subprocess
import time

import pytest
from harness import OWN_PID_NAMESPACE, PROGRAM, TARGETS, run
from interpreters import find_python

HELP_LINE = "q quit"


def target(seconds):
    return [find_python("3.13"), TARGETS / "three_threads.py", seconds]


class Tmux:
    """Runs `top` in a server of its own, and then tells its status and whether the terminal's modes are as before."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.folder / "socket", *arguments]
        return subprocess.check_output([str(part) for part in command], text=True)

    def start(self, *arguments):
        top = shlex.join(str(part) for part in (PROGRAM, "top", "--interval", "200ms", *arguments))
        script = f"""ulimit -c 0; modes=$(stty -g); echo shell text; trap : INT
            LC_ALL=C.UTF-8 sh -c 'echo $$ > pid; exec "$@"' sh {top}; status=$?
            [ "$modes" = "$(stty -g)" ] && echo "restored, status $status"; exec sleep 600"""
        self("new-session", "-d", "-x", 130, "-y", 24, "-c", self.folder, "sh", "-c", script)

    def pid(self):
        return int((self.folder / "pid").read_text())

    def wait_for(self, pattern, absent=None):
        deadline = time.monotonic() + 30
        while True:
            screen = self("capture-pane", "-p")
            if re.search(pattern, screen) and not (absent and absent in screen):
                return screen
            assert time.monotonic() < deadline, f"no {pattern!r} in:\n{screen}"
            time.sleep(0.05)

    def press(self, *keys):
        self("send-keys", *keys)

    def assert_restored(self, status):
        self.wait_for(f"restored, status {status}\n", absent=HELP_LINE)
        assert self("display-message", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n"


@pytest.fixture
def tmux(tmp_path):
    session = Tmux(tmp_path)
    yield session
    session("kill-server")


def test_a_session_from_start_to_quit(tmux, spawn, tmp_path):
    pid = spawn(*target(120)).pid
    tmux.start("--mode", "wall", "-p", pid)
    tmux.wait_for(r"(?s)GILwait  Function\n[^\n]*spin.*doze")

    tmux.press("/", "d", "o", "z", "e", "Enter")
    tmux.wait_for("doze  ", absent="spin")
    tmux.press("Enter", "3")
    assert tmux.wait_for(r"in doze(?s:.*)mostly doze").count(f" of {pid} ") == 1
    tmux.press("Left", "Left", "2")
    tmux.wait_for(rf"{pid} python\S*  mostly spin")

    for width, height in [(20, 3), (60, 10)]:
        tmux("resize-window", "-x", width, "-y", height)
    tmux.wait_for(r"\A(.*\n){9}Enter open")
    tmux("resize-window", "-x", 130, "-y", 24)

    tmux.press("p")
    paused = tmux.wait_for(r"PAUSED(?s:.*)q quit")
    time.sleep(0.5)
    assert tmux("capture-pane", "-p") == paused
    tmux.press("w")
    saved = re.search(r"Saved (\S+)\.html", tmux.wait_for("Saved"))[1]
    assert run("report", tmp_path / f"{saved}.pb.gz").stdout.splitlines()[0] in paused

    tmux.press("q")
    tmux.assert_restored(0)
    tmux.wait_for("shell text")


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 0), (signal.SIGTERM, 0), (signal.SIGABRT, 134)])
def test_signals_restore_the_terminal(tmux, spawn, number, status):
    tmux.start("-p", spawn(*target(120)).pid)
    tmux.wait_for("spin")
    os.kill(tmux.pid(), number)
    tmux.assert_restored(status)


def test_a_command_neither_draws_on_the_screen_nor_controls_it(tmux, tmp_path):
    code = r"""
import os, sys
print("printed" + " by the command", flush=True)
def spin():
    while not os.path.exists("stop"): pass
spin.__code__ = spin.__code__.replace(co_qualname="関数\x1b]2;title\x07")
spin()
sys.exit(7)"""
    (tmp_path / "command.py").write_text(code)
    tmux.start("-n", 3, "--", find_python("3.13"), "command.py")
    tmux.wait_for(re.escape(r"関数\x1b]2;title\x07"), absent="printed by the command")
    assert tmux("display-message", "-p", "#{pane_title}") != "title\n"
    (tmp_path / "stop").touch()
    tmux.assert_restored(7)
    tmux.wait_for("printed by the command")


def test_plain_tables_without_a_terminal():
    output = run("top", "--mode", "wall", "--interval", "300ms", "--window", "300ms", "--", *target(1.5)).stdout
    assert "\x1b" not in output
    assert output.count("Function\n") >= 3
    # One thread sleeps all of the time.
    waits = [float(row.split()[4].rstrip("%")) for row in output.splitlines() if "  doze  " in row]
    assert sorted(waits)[len(waits) // 2] == pytest.approx(100, abs=10)


def test_all_python_by_process():
    start = shlex.join(map(str, target(60)))
    prefix = [*OWN_PID_NAMESPACE, "sh", "-c", f'{start} & {start} & "$@"', "sh"]
    output = run("top", "--all-python", "--page", "processes", "-d", 1, "-r", 499, prefix=prefix).stdout
    assert set(re.findall(r"%  (\d+) python", output)) == {"2", "3"}


def test_tasks_have_a_page(tmux, spawn):
    process = spawn(find_python("3.13"), TARGETS / "awaits.py", "slow_and_quick")
    process.stdout.readline()
    tmux.start("--mode", "wall", "--tasks", "-p", process.pid)
    tmux.wait_for(r"(?s)Tasks \d+%.*\[5 tasks\].*Coroutine\n.*  slow  ", absent="run_forever")
    tmux.press("/", *"slow ", "Enter", "Enter")
    tmux.wait_for(r"(?s)\[5 tasks\]  in slow\n.*  alternate  ", absent="  quick  ")
    tmux.press("Left", "1")
    tmux.wait_for("run_forever", absent="alternate")


def test_tasks_tell_what_blocked_the_loop():
    command = [find_python("3.13"), TARGETS / "awaits.py", "blocking"]
    output = run("top", "--mode", "wall", "--tasks", "--interval", "1m", "--", *command).stdout
    assert "blocking_call" in output.partition("kept an event loop from running")[2]


def test_native_frames_are_rows_that_open(tmux, spawn):
    code = "import zlib\ndef pack():\n  zlib.compress(bytes(1 << 20))\ndef check():\n  zlib.crc32(bytes(1 << 22))\n"
    tmux.start("--native", "-p", spawn(find_python("3.13"), "-c", code + "while True: pack(); check()").pid)
    tmux.wait_for(HELP_LINE)
    tmux.press("/", *"libz", "Enter")
    tmux.wait_for(r"  deflate  libz\.so", absent="  pack  ")
    tmux.press("Left", "/", *"deflate libz", "Enter", "Enter")
    tmux.wait_for(r"(?s)in deflate\n.*  pack  ", absent="  check  ")
