"""Without root: each capability in docs/support.md is enough for what it is listed for, and is needed for it."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import known_stack
import pytest
from harness import PROGRAM, output_options, read_recording
from known_stack import DEBIAN_PYTHON, FOR_EVER, SCRIPT, SECONDS, home_of, smallest_capabilities

NOBODY, STRANGER = 65534, 65533
FOR_OTHER_USERS = ["CAP_SYS_PTRACE"]
FOR_PRIVATE_FOLDERS = [*FOR_OTHER_USERS, "CAP_DAC_READ_SEARCH"]
FOR_DELETED_FILES = [*FOR_PRIVATE_FOLDERS, "CAP_CHECKPOINT_RESTORE"]


def as_user(user, capabilities=()):
    names = ",".join(["-all", *("+" + name.removeprefix("CAP_").lower() for name in capabilities)])
    sets = [f"--{kind}={names}" for kind in ("bounding-set", "inh-caps", "ambient-caps")]
    return ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", "--no-new-privs", *sets]


@pytest.fixture(scope="module")
def public():
    """A folder with the program and its target that every user can reach."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        shutil.copy(PROGRAM, name)
        shutil.copy(SCRIPT, name)
        yield Path(name)


def run_as_nobody(public, capabilities, *arguments):
    command = [*as_user(NOBODY, capabilities), public / PROGRAM.name, *arguments]
    return subprocess.run(list(map(str, command)), cwd=public, capture_output=True, text=True, check=False)


def record_as_nobody(public, more, *arguments):
    result = run_as_nobody(public, smallest_capabilities(*more), *output_options(public), *arguments)
    assert result.returncode == 0, result.stderr
    return read_recording(public).stacks


@pytest.mark.parametrize("options", [[], ["--mode", "wall", "--native"]], ids=["cpu", "wall-native"])
def test_two_are_enough_for_ones_own_processes(public, options):
    known_stack.check(record_as_nobody(public, [], *options, "--", DEBIAN_PYTHON, SCRIPT.name, SECONDS))


def test_a_command_inherits_none_of_them(public):
    code = "import re; print(*re.findall(r'Cap(?:Inh|Prm|Eff|Amb):\\s*(\\w+)', open('/proc/self/status').read()))"
    result = run_as_nobody(public, smallest_capabilities(), *output_options(public), "--", DEBIAN_PYTHON, "-c", code)
    assert [int(bits, 16) for bits in result.stdout.split()] == [0] * 4, result.stderr


@pytest.mark.parametrize(("given", "missing"), [("CAP_BPF", "CAP_PERFMON"), ("CAP_PERFMON", "CAP_BPF")])
def test_one_is_not(public, given, missing):
    result = run_as_nobody(public, [given], "--", DEBIAN_PYTHON, "-c", "pass")
    assert result.returncode == 2 and f"{missing} is missing" in result.stderr


@pytest.mark.parametrize("needed", [FOR_OTHER_USERS, FOR_PRIVATE_FOLDERS, FOR_DELETED_FILES], ids=lambda set: set[-1])
def test_each_further_one(public, spawn, needed):
    folder = Path(tempfile.mkdtemp(dir=public))
    shutil.chown(folder, STRANGER)
    python = Path(shutil.copy(DEBIAN_PYTHON, folder)) if needed != FOR_OTHER_USERS else DEBIAN_PYTHON
    command = [*as_user(STRANGER), python, public / SCRIPT.name, FOR_EVER]
    target = known_stack.start(spawn, *command, env=home_of(DEBIAN_PYTHON))
    if needed == FOR_DELETED_FILES:
        python.unlink()

    known_stack.check(record_as_nobody(public, needed, "-p", target.pid, "-d", SECONDS))
    for missing in needed:
        fewer = ["CAP_BPF", "CAP_PERFMON", *(name for name in needed if name != missing)]
        machine, process = run_as_nobody(public, fewer, "doctor", "-p", target.pid).stdout.split("\nProcess\n")
        assert f"no {missing}" in machine
        # Recent kernels show any process's memory map, but not its memory, to CAP_PERFMON.
        assert "no permission" in process or (missing == "CAP_SYS_PTRACE" and "only by BPF" in process), process
    if needed == FOR_PRIVATE_FOLDERS:
        refusal = run_as_nobody(public, smallest_capabilities(*FOR_OTHER_USERS), "-p", target.pid, "-d", SECONDS)
        assert refusal.returncode == 2 and f"no permission to open {python}" in refusal.stderr


def test_kernel_frames_get_names_with_one_more(public):
    command = ["--", DEBIAN_PYTHON, "-c", "import time; time.sleep(0.2)"]
    stacks = record_as_nobody(public, ["CAP_SYSLOG"], "--kernel", "--mode", "wall", *command)
    assert stacks.under("schedule_[k]")
