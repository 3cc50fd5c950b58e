"""Each failure names its cause and its remedy, and comes before any time is spent: `-d 1h` would time out."""

import os
import pty
import subprocess

import pytest
from harness import OWN_PID_NAMESPACE, PROGRAM, TARGETS, run
from interpreters import find_python

OWN = ["-p", os.getpid()]
WITHOUT_BTF = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "sh"]
WITHOUT_PRIVILEGE = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


@pytest.mark.parametrize(
    ("prefix", "arguments", "cause", "remedy"),
    [
        (WITHOUT_PRIVILEGE, OWN, "no privilege", "sudo"),
        (WITHOUT_BTF, OWN, "no BTF", "CONFIG_DEBUG_INFO_BTF"),
        (["unshare", "--pid", "--fork"], ["-p", 1], "another PID namespace", "--mount-proc"),
        ([], ["-p", 2**22 + 1], "no process 4194305", "ps"),
        ([], ["--cgroup", "/no/such/cgroup"], "no cgroup /no/such/cgroup", "/proc/PID/cgroup"),
        (OWN_PID_NAMESPACE, ["--cgroup", ""], "empty path", "--all-python"),
        ([], [*OWN, "-o", "/no/such/folder/out.folded"], "/no/such/folder", "folder"),
        ([], [*OWN, "--stats", "/no/such/folder/stats.json"], "/no/such/folder", "folder"),
        ([], ["--", "no-such-program"], "cannot run no-such-program", "PATH"),
        ([], ["--", "app.py"], "cannot run app.py", "interpreter before"),
        ([], ["--", "python3 app.py"], "cannot run python3 app.py", "quotes"),
        ([], ["--", "true"], "no Python process", "runs Python itself"),
        ([], [], "no target", "--all-python"),
        ([], [*OWN, "--", "true"], "more than one kind", "one of"),
        ([], [*OWN, "-r", 0], "out of range", "1 to"),
        ([], [*OWN, "--mode", "idle"], "no mode 'idle'", "wall"),
        ([], [*OWN, "--no-idle"], "records none", "--mode wall"),
    ],
)
def test_cause_and_remedy(tmp_path, prefix, arguments, cause, remedy):
    lines = run("-d", "1h", *arguments, prefix=prefix, status=2, cwd=tmp_path).stderr.splitlines()
    assert cause in lines[0] and remedy in lines[1]
    assert not list(tmp_path.iterdir())


def test_a_process_that_is_not_python(tmp_path, spawn):
    target = spawn("cat")
    lines = run("-p", target.pid, "-d", "1h", status=2, cwd=tmp_path).stderr.splitlines()
    assert f"{target.pid} (cat): it is not a Python process" in lines[0] and "--subprocesses" in lines[1]


def test_no_python_anywhere_is_no_empty_success(tmp_path):
    assert (
        "no Python process" in run("--all-python", "-d", 0.1, prefix=OWN_PID_NAMESPACE, status=2, cwd=tmp_path).stderr
    )
    assert not list(tmp_path.iterdir())


def test_progress_shows_on_a_terminal_only(tmp_path, spawn):
    target = spawn(find_python("3.13"), TARGETS / "split.py", 60)
    target.stdout.readline()
    arguments = ["-p", str(target.pid), "-d", "0.2", "-o", tmp_path / "out.folded"]
    assert "\r" not in run(*arguments).stderr
    screen, terminal = pty.openpty()
    subprocess.run([PROGRAM, *arguments], stderr=terminal, check=True)
    shown = os.read(screen, 65536).decode()
    os.close(screen)
    os.close(terminal)
    assert "1 Python process. Ctrl-C stops." in shown and "samples taken" in shown
