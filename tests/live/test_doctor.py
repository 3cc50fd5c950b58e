"""doctor says what stands in the way, at the step where it does. Faults are shown to it in a mount namespace."""

import re
import subprocess

import known_stack
import pytest
from harness import run
from interpreters import find_python
from known_stack import DEBIAN_PYTHON, FOR_EVER, SCRIPT, home_of


def findings(*arguments, **options):
    """(grade, text with its remedy) by subject; of those with one subject, the first."""
    text = run("doctor", *arguments, **options).stdout
    rows = re.findall(r"^  (ok|limited|FAILED) +(\S.{12}) (.*(?:\n {25}.*)?)", text, re.MULTILINE)
    return {subject.strip(): (grade, detail) for grade, subject, detail in reversed(rows)}


def failures(found):
    return {subject: text for subject, (grade, text) in found.items() if grade == "FAILED"}


def after_mounting(script):
    return ["unshare", "--mount", "sh", "-c", f'{script} && exec "$@"', "sh"]


def with_setting(name, value):
    return after_mounting(f'mount -t tmpfs none /mnt && echo "{value}" >/mnt/value && mount --bind /mnt/value {name}')


def test_a_process_that_can_be_profiled(spawn):
    target = known_stack.start(spawn, DEBIAN_PYTHON, SCRIPT, FOR_EVER)
    found = findings("-p", target.pid)
    assert {"kernel", "BTF", "lockdown", "capabilities", "perf events", "cgroups", "wall modes"} <= found.keys()
    assert {grade for grade, _ in found.values()} == {"ok"}
    version = subprocess.check_output([DEBIAN_PYTHON, "-V"], text=True).split()[1]
    assert found["interpreter"][1] == f"CPython {version} in {DEBIAN_PYTHON.resolve()}"
    assert f"1 thread, such as spin ({SCRIPT}:" in found["stacks"][1]


LOCKDOWN = (
    "mount -t tmpfs none /sys/kernel/security && echo 'none integrity [confidentiality]' >/sys/kernel/security/lockdown"
)


@pytest.mark.parametrize(
    ("prefix", "subject", "words"),
    [
        (with_setting("/proc/sys/kernel/osrelease", "6.2.0-39-generic"), "kernel", "can freeze"),
        (after_mounting("mount -t tmpfs none /sys/kernel/btf"), "BTF", "CONFIG_DEBUG_INFO_BTF"),
        (after_mounting(LOCKDOWN), "lockdown", "lockdown=integrity"),
        (["unshare", "--pid", "--fork"], "/proc", "--mount-proc"),
        (["setpriv", "--bounding-set=-all"], "capabilities", "CAP_BPF and CAP_PERFMON are missing"),
        (["unshare", "--map-root-user"], "capabilities", "user namespace"),
    ],
)
def test_a_machine_that_cannot(prefix, subject, words):
    found = findings(prefix=prefix, status=2)
    assert failures(found).keys() == {subject} and words in failures(found)[subject]
    assert "CPU modes" not in found


def test_a_kernel_that_can_freeze_is_refused_by_record_too(tmp_path):
    prefix = with_setting("/proc/sys/kernel/osrelease", "6.3.9")
    refusal = run("--", "touch", "started", prefix=prefix, status=2, cwd=tmp_path).stderr
    assert "Linux 6.3.9 can freeze" in refusal and not list(tmp_path.iterdir())


def test_no_cgroups_is_a_limit_and_no_failure():
    assert findings(prefix=after_mounting("umount --recursive /sys/fs/cgroup"))["cgroups"][0] == "limited"


def test_a_launcher_points_to_its_child(spawn):
    launcher = known_stack.start(spawn, "timeout", FOR_EVER, DEBIAN_PYTHON, SCRIPT, FOR_EVER)
    found = findings("-p", launcher.pid, status=2)
    launcher.terminate()
    launcher.wait()  # Until it has passed the signal on.
    assert "--subprocesses" in failures(found)["interpreter"]


def test_a_pre_release_with_a_hostile_name(tmp_path, spawn):
    python = known_stack.claiming_version(tmp_path / "\x1b[2Jpython", 0x030F00B1)
    target = known_stack.start(spawn, python, SCRIPT, FOR_EVER, env=home_of(find_python("3.15")))
    found = findings("-p", target.pid, status=2)
    assert "3.15.0b1 is a pre-release" in failures(found)["interpreter"]
    assert "[2Jpython" in found["process"][1] and "\x1b" not in found["process"][1]


def test_no_such_process():
    assert failures(findings("-p", 2**22 + 1, status=2)).keys() == {"process"}
