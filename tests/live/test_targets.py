"""Which processes each kind of target takes in, and that none of them is harmed."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import OWN_PID_NAMESPACE, PROGRAM, TARGETS, output_options, read_recording, record, run, start_recording
from interpreters import find_python

PYTHON = find_python("3.13")
SPLIT = TARGETS / "split.py"


def named_burner(name, seconds=60):
    """Python code that burns CPU in a function of this name."""
    imports = f"import sys; sys.path.insert(0, '{TARGETS}'); import burn"
    return f"{imports}\ndef {name}(): burn.say(1); burn.burn({seconds})\n{name}()"


def start_burner(spawn, name, *prefix, seconds=60, python=PYTHON):
    process = spawn(*prefix, python, "-c", named_burner(name, seconds))
    process.stdout.readline()
    return process


def names(recording):
    return {frame.name for stack in recording.stacks for frame in stack}


@pytest.fixture
def cgroup():
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    root = Path(next(mount[1] for mount in mounts if mount[2] == "cgroup2")) / f"pybpfprof test:{os.getpid()}.scope"
    root.mkdir()
    yield root
    for folder in sorted((path for path in [root, *root.rglob("*")] if path.is_dir()), reverse=True):
        folder.rmdir()


def inside(cgroup):
    cgroup.mkdir(parents=True, exist_ok=True)
    return ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', cgroup]


def test_pids_take_in_those_processes_alone(tmp_path, spawn):
    first, second = start_burner(spawn, "first"), start_burner(spawn, "second", python=find_python("2.7"))
    start_burner(spawn, "bystander")
    recording = record(tmp_path, "-p", first.pid, "-p", second.pid, "-d", "500ms")
    assert names(recording) >= {"first", "second"} and "bystander" not in names(recording)
    assert {process["pid"]: process["python"][:3] for process in recording.stats["processes"]} == {
        first.pid: "3.1",
        second.pid: "2.7",
    }
    assert all(str(first.pid) in stack[0].name for stack in recording.stacks.under("first"))


@pytest.mark.parametrize("follows", [False, True])
def test_subprocesses_old_and_new(tmp_path, spawn, follows):
    parent = spawn(
        PYTHON,
        "-c",
        "import os, subprocess, sys\n"
        f"old = subprocess.Popen([sys.executable, '-c', {named_burner('old', 30)!r}])\n"
        "input()\n"
        f"if os.fork() == 0: exec({named_burner('forked', 0.1)!r}); os._exit(0)\n"
        "shell = ['sh', '-c', '\"$@\"; true', 'sh']\n"
        f"subprocess.run([*shell, sys.executable, '-c', {named_burner('grandchild', 0.1)!r}])\n"
        "old.kill()\n"
        f"os.execv(sys.executable, ['python', '-c', {named_burner('replaced', 0.1)!r}])",
    )
    parent.stdout.readline()
    profiler = start_recording(spawn, tmp_path, "-p", parent.pid, *["-s"] * follows)
    parent.stdin.write("\n")
    parent.stdin.flush()
    assert profiler.wait() == 0
    found = names(read_recording(tmp_path)) & {"old", "forked", "grandchild", "replaced"}
    assert found == ({"old", "forked", "grandchild", "replaced"} if follows else {"replaced"})


@pytest.mark.parametrize("with_mount_point", [True, False])
def test_a_cgroup_takes_in_those_below_it_and_nothing_else(tmp_path, cgroup, spawn, with_mount_point):
    start_burner(spawn, "direct", *inside(cgroup / "app"))
    start_burner(spawn, "nested", *inside(cgroup / "app/a/b"))
    start_burner(spawn, "sibling", *inside(cgroup / "app2"))
    moved = start_burner(spawn, "moved")
    path = cgroup / "app" if with_mount_point else f"/{cgroup.name}/app"
    profiler = start_recording(spawn, tmp_path, "--cgroup", path, "-r", 997)
    (cgroup / "app/cgroup.procs").write_text(str(moved.pid))
    start_burner(spawn, "later", *inside(cgroup / "app/new"), seconds=0.2).wait()
    profiler.terminate()
    assert profiler.wait() == 0
    assert names(read_recording(tmp_path)) & {"direct", "nested", "sibling", "moved", "later"} == {
        "direct",
        "nested",
        "moved",
        "later",
    }


def test_all_python_takes_in_later_and_nested_processes_but_none_outside(tmp_path, spawn):
    start_burner(spawn, "outside")
    script = """
        python=$0 early=$1 later=$2 nested=$3; shift 3
        "$python" -c "$early" &
        "$@" & profiler=$!
        until ls -l /proc/$profiler/fd | grep -q perf_event; do sleep 0.05; done
        "$python" -c "$later"
        unshare --pid --fork "$python" -c "$nested" & wait $!
        kill $profiler; wait $profiler"""
    programs = [named_burner("early"), named_burner("later", 0.3), named_burner("nested", 0.3)]
    command = [
        *OWN_PID_NAMESPACE,
        "sh",
        "-c",
        script,
        PYTHON,
        *programs,
        PROGRAM,
        "--all-python",
        *output_options(tmp_path),
    ]
    subprocess.run(command, check=True, capture_output=True)
    recording = read_recording(tmp_path)
    assert names(recording) & {"outside", "early", "later", "nested"} == {"early", "later", "nested"}
    assert 1 not in [process["pid"] for process in recording.stats["processes"]]  # The nested one's own pid.
    assert recording.stats["period_seconds"] == pytest.approx(1 / 97)


def test_a_launcher_that_leaves_python_in_the_background(tmp_path):
    recording = record(tmp_path, "--", "sh", "-c", '(sleep 0.1; "$0" -c "$1") &', PYTHON, named_burner("orphan", 0.1))
    assert "orphan" in names(recording)


@pytest.mark.parametrize("native", [False, True])
def test_no_ptrace_no_signal_and_no_write(tmp_path, spawn, native):
    target = start_burner(spawn, "watched")
    # With --native the profiler ends a child of its own, through a pidfd.
    forbidden = "ptrace,kill,tkill,tgkill,process_vm_writev," + ("pidfd_getfd" if native else "pidfd_send_signal")
    tracer = ["strace", "-f", "-o", tmp_path / "calls", "-e", f"trace=bpf,{forbidden}"]
    recording = record(tmp_path, "-p", target.pid, "-d", 0.3, "--mode", "wall", *["--native"] * native, prefix=tracer)
    calls = (tmp_path / "calls").read_text()
    assert "watched" in names(recording) and "bpf(" in calls
    assert not [name for name in forbidden.split(",") if f" {name}(" in calls]


def state_of(process):
    return Path(f"/proc/{process.pid}/stat").read_text().rsplit(")", 1)[1].split()[0]


def test_a_storm_of_stops_an_odd_name_and_an_early_end(tmp_path, spawn, python):
    (tmp_path / "probe(12))").symlink_to(python)
    target = spawn(tmp_path / "probe(12))", SPLIT, 0.3)
    assert target.stdout.readline() == "ready\n"
    target.send_signal(signal.SIGSTOP)
    profiler = start_recording(spawn, tmp_path, "-p", target.pid, "-d", "1h")
    assert state_of(target) == "T"
    while target.poll() is None:
        for number in (signal.SIGSTOP, signal.SIGCONT):
            target.send_signal(number)
            time.sleep(0.001)
    assert (target.returncode, target.stdout.read()) == (0, "done\n")
    assert profiler.wait() == 0
    recording = read_recording(tmp_path)
    assert recording.stacks.under("burn").total() > 50
    assert recording.stats["processes"][0]["name"] == "probe(12))"


def test_a_process_whose_first_thread_has_ended(tmp_path, spawn):
    code = f"import ctypes, threading; threading.Thread(target=exec, args=({named_burner('survivor')!r}, {{}})).start()"
    target = spawn(
        PYTHON, "-c", f"{code}; ctypes.CDLL(None).syscall({ {'x86_64': 60, 'aarch64': 93}[os.uname().machine] }, 0)"
    )
    target.stdout.readline()
    while state_of(target) != "Z":
        time.sleep(0.01)
    assert "survivor" in names(record(tmp_path, "-p", target.pid, "-d", 0.2))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_a_whole_profile(tmp_path, spawn, number):
    target = start_burner(spawn, "interrupted")
    profiler = start_recording(spawn, tmp_path, "-p", target.pid)
    time.sleep(0.2)
    profiler.send_signal(number)
    assert profiler.wait() == 0
    assert "interrupted" in names(read_recording(tmp_path)) and target.poll() is None


@pytest.mark.parametrize(("ending", "status"), [("sys.exit(7)", 7), ("os.kill(os.getpid(), 9)", 137)])
def test_a_commands_failure_is_passed_on(tmp_path, ending, status):
    code = f"{named_burner('failing', 0.1)}\nimport os; {ending}"
    recording = record(tmp_path, "--", PYTHON, "-c", code, status=status)
    assert "failing" in names(recording) and recording.stdout == "1\n"


def test_a_command_outlives_the_duration_unharmed(tmp_path):
    recording = record(tmp_path, "-d", 0.2, "--", PYTHON, SPLIT, 0.6)
    assert recording.stdout == "ready\ndone\n" and "still runs" in recording.stderr
    assert recording.stats["duration_seconds"] < 0.55


def test_under_sudo_the_command_and_the_files_are_the_users(tmp_path):
    tmp_path.chmod(0o777)
    code = "import os, re; print(os.getuid(), os.getgid(), os.getgroups(), sorted(os.listdir('/proc/self/fd')))\n"
    code += "print(*re.findall(r'(?:Cap(?:Inh|Prm|Eff|Amb)|SigBlk):\\s*(\\w+)', open('/proc/self/status').read()))"
    environment = {**os.environ, "SUDO_UID": "65534", "SUDO_GID": "65534", "SUDO_USER": "nobody"}
    result = run("--", "/usr/bin/python3", "-c", code, env=environment, cwd=tmp_path)
    identity, sets = result.stdout.splitlines()
    assert identity == "65534 65534 [65534] ['0', '1', '2', '3']"  # The last is the listing's own.
    assert [int(bits, 16) for bits in sets.split()] == [0] * 5
    assert sorted((path.suffix, path.stat().st_uid) for path in tmp_path.iterdir()) == [
        (".gz", 65534),
        (".html", 65534),
    ]


def test_python_that_never_runs_points_to_wall_mode(tmp_path, spawn):
    target = spawn(sys.executable, "-c", "print(flush=True); input()")
    target.stdout.readline()
    while state_of(target) != "S":
        time.sleep(0.01)
    assert "--mode wall" in record(tmp_path, "-p", target.pid, "-d", 0.1).stderr
