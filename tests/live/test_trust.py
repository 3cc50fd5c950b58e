"""Hostile targets, a profiler under duress, and what it leaves behind."""

import ctypes
import errno
import gzip
import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    OWN_PID_NAMESPACE,
    PROGRAM,
    ROOT,
    TARGETS,
    Stacks,
    output_options,
    read_recording,
    record,
    run,
    start_recording,
)
from interpreters import find_python
from test_targets import cgroup, inside, named_burner, names, start_burner  # noqa: F401

PYTHON = find_python("3.13")


def assert_all_accounted_for(recording):
    assert recording.stats["samples_taken"] == recording.stacks.total() + sum(recording.stats["lost"].values())


def record_beside_a_good_process(tmp_path, spawn, hostile, *options):
    good = start_burner(spawn, "good")
    recording = record(tmp_path, "-p", hostile.pid, "-p", good.pid, "-d", 0.3, *options)
    assert recording.stacks.under("good").total() > 10 and hostile.poll() is None
    assert recording.stats["profiler"]["peak_resident_bytes"] < 100e6
    assert_all_accounted_for(recording)
    return recording


def start_hostile(tmp_path, spawn, version, damage):
    table = next((ROOT / "offsets").glob(f"{version}.*[0-9].inc")).read_text()
    offsets = {name: int(value) for name, value in re.findall(r'"(.*)", (\d+)', table)}
    process = spawn(find_python(version), TARGETS / "hostile.py", damage, json.dumps(offsets), cwd=tmp_path)
    assert process.stdout.readline() == "ready\n"
    return process


@pytest.mark.parametrize("version", ["3.8", "3.13"])
@pytest.mark.parametrize("damage", ["cycle", "unmapped_caller", "garbage_caller", "absurd_lengths"])
def test_a_damaged_interpreter_gives_markers(tmp_path, spawn, version, damage):
    recording = record_beside_a_good_process(tmp_path, spawn, start_hostile(tmp_path, spawn, version, damage))
    damaged = recording.stacks.total() - recording.stacks.under("good").total()
    assert sum(recording.stats["degraded"].values()) > 0.9 * damaged > 0


def test_libraries_that_vanish_while_they_are_read(tmp_path, spawn):
    hostile = start_hostile(tmp_path, spawn, "3.13", "vanishing_libraries")
    assert record_beside_a_good_process(tmp_path, spawn, hostile, "--native").stacks.under("vanishing_libraries")


@pytest.mark.parametrize(
    ("version", "fill", "reason"),
    [
        ("0x030d00f0", "-1", "does not describe its structs"),
        ("0x030d00f0", "8", None),
        ("0x036300f0", "8", "Python 3.99.0 is not supported"),
    ],
)
def test_a_fake_runtime(tmp_path, spawn, version, fill, reason):
    flags = [f"-DVERSION={version}", f"-DFILL={fill}", "-rdynamic"]
    subprocess.run(["gcc", *flags, TARGETS / "fake_runtime.c", "-o", tmp_path / "fake"], check=True)
    fake = spawn(tmp_path / "fake")
    fake.stdout.readline()
    recording = record_beside_a_good_process(tmp_path, spawn, fake)
    if reason:
        assert [(entry["pid"], reason in entry["reason"]) for entry in recording.stats["skipped"]] == [(fake.pid, True)]
    else:
        invented = recording.stacks.where(lambda stack: str(fake.pid) in stack[0].name)
        assert {frame.name for stack in invented for frame in stack[1:]} <= {"[no Python frames]", "[unreadable]"}
        assert invented


def start_stalling(tmp_path, spawn, kind):
    (tmp_path / "mount").mkdir()
    process = spawn("unshare", "--mount", find_python("3.11"), TARGETS / "stalling.py", kind, cwd=tmp_path / "mount")
    assert process.stdout.readline() == "ready\n"
    return process


def assert_only_the_stalling_target_suffered(tmp_path):
    recording = read_recording(tmp_path)
    assert recording.stacks.under("good").total() > 100 and "the ring buffer was full" not in recording.stats["lost"]
    assert any("hung" in note for note in recording.stats["notes"])
    assert_all_accounted_for(recording)
    return recording


def stop_after_a_good_second(tmp_path, spawn, stalling, *options):
    good = spawn(PYTHON, "-c", f"print(flush=True); input()\n{named_burner('good', 1)}")
    good.stdout.readline()
    profiler = start_recording(spawn, tmp_path, "-p", stalling.pid, "-p", good.pid, *options)
    print(file=stalling.stdin, flush=True)
    good.communicate("\n")
    profiler.terminate()
    return profiler


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("userfaultfd_page", ["--mode", "wall", "--tasks"]),
        ("fuse_page", []),
        ("running_library", ["--native", "-r", 199]),
    ],
)
def test_a_read_that_never_returns_holds_nothing_up(tmp_path, spawn, kind, options):
    stalling = start_stalling(tmp_path, spawn, kind)
    assert stop_after_a_good_second(tmp_path, spawn, stalling, *options).wait(timeout=30) == 0
    assert assert_only_the_stalling_target_suffered(tmp_path).stacks.under(kind) and stalling.poll() is None


@pytest.mark.timing  # Alone, since the kernel may make other profilers' exits wait for this one's program.
def test_a_sleeping_threads_page_that_never_arrives_holds_up_no_output(tmp_path, spawn):
    stalling = start_stalling(tmp_path, spawn, "fuse_page")
    try:
        profiler = stop_after_a_good_second(tmp_path, spawn, stalling, "--mode", "wall")
        while not (tmp_path / "stats.json").exists():
            time.sleep(0.05)
    finally:
        stalling.kill()  # Nothing else ends the kernel's wait.
    assert profiler.wait() == 0
    assert "sleeping threads" in str(assert_only_the_stalling_target_suffered(tmp_path).stats["notes"])


def test_a_file_that_never_arrives_hides_no_later_process(tmp_path, cgroup, spawn):  # noqa: F811
    stalling = start_stalling(tmp_path, spawn, "library_before_python")
    profiler = start_recording(spawn, tmp_path, "--cgroup", cgroup, "-r", 997)
    (cgroup / "cgroup.procs").write_text(str(stalling.pid))
    while "D" not in (path.read_text().split()[2] for path in Path(f"/proc/{profiler.pid}/task").glob("*/stat")):
        time.sleep(0.05)
    start_burner(spawn, "good", *inside(cgroup), seconds=1.5).wait()
    profiler.terminate()
    assert profiler.wait(timeout=30) == 0
    assert_only_the_stalling_target_suffered(tmp_path)


def test_a_flood_of_processes(tmp_path, spawn):
    code = "import os\nprint(flush=True)\nwhile True: os.waitpid(os.fork() or os._exit(0), 0)"
    flood = spawn(PYTHON, "-S", "-c", code)
    flood.stdout.readline()
    recording = record_beside_a_good_process(tmp_path, spawn, flood, "--subprocesses")
    assert recording.stats["processes_seen"] > 3


def fill_map(profiler, entries):
    """Fills the profiler's one hash map of this size, with keys that no process has."""
    texts = (path.read_text() for path in Path(f"/proc/{profiler.pid}/fdinfo").iterdir())
    text = next(text for text in texts if "map_type:\t1\n" in text and f"max_entries:\t{entries}\n" in text)
    field = {name: int(value) for name, value in re.findall(r"(\w+):\t(\d+)\n", text)}
    libbpf = ctypes.CDLL("libbpf.so.1")
    descriptor = libbpf.bpf_map_get_fd_by_id(field["map_id"])
    key, value = ctypes.c_uint64(1 << 24), bytes(field["value_size"])
    while (result := libbpf.bpf_map_update_elem(descriptor, ctypes.byref(key), value, 0)) == 0:
        key.value += 1
    os.close(descriptor)
    assert result == -errno.E2BIG


@pytest.mark.parametrize(("entries", "told_in", "reason"), [(65536, "notes", "no room"), (32768, "skipped", "is full")])
def test_a_full_table_costs_only_later_processes_and_says_so(tmp_path, spawn, entries, told_in, reason):
    later = named_burner("later", 0.2)
    code = f"import subprocess, sys; print(flush=True); input(); subprocess.run([sys.executable, '-c', {later!r}])"
    target = spawn(PYTHON, "-c", f"{code}\n{named_burner('last', 0.1)}")
    target.stdout.readline()
    profiler = start_recording(spawn, tmp_path, "-p", target.pid, "--subprocesses")
    fill_map(profiler, entries)
    target.communicate("\n")
    assert profiler.wait() == 0
    recording = read_recording(tmp_path)
    assert names(recording) & {"later", "last"} == {"last"} and reason in str(recording.stats[told_in])
    assert_all_accounted_for(recording)


@pytest.mark.timing
def test_a_flood_of_new_code_is_named_in_bounded_memory(tmp_path):
    # Each object has kilobytes of line table, so that many generations pass.
    code = (
        "import time\n"
        "source = 'def f():\\n for _ in range(9000): pass\\n if not x: return\\n' + ' x.y\\n' * 1500\n"
        "body = compile(source, 'flood', 'exec').co_consts[0]\n"
        "for number in range(25000):\n"
        " exec(body.replace(co_qualname='flood', co_filename=str(number)), {'x': 0})"
    )
    recording = record(tmp_path, "-r", 9973, "--", PYTHON, "-c", code)
    flood = recording.stacks.where(lambda stack: stack[-1].name == "flood")
    assert len(flood) > 5000 and not recording.stats["degraded"].get("unreadable code object")
    assert recording.stats["profiler"]["peak_resident_bytes"] < 80e6


@pytest.mark.timing
@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_a_stopped_profiler_counts_what_it_loses_and_recovers(tmp_path, spawn, mode):
    deep = "def down(levels): return down(levels - 1) if levels else burn.burn(0.6)\ndown(900)"
    code = f"{named_burner('before', 0)}\ninput()\n{deep}\nburn.say(2); input()\n{named_burner('after', 0.1)}"
    target = spawn(PYTHON, "-c", code)
    target.stdout.readline()
    profiler = start_recording(spawn, tmp_path, "-p", target.pid, "--mode", mode)
    profiler.send_signal(signal.SIGSTOP)
    print(file=target.stdin, flush=True)
    target.stdout.readline()
    profiler.send_signal(signal.SIGCONT)
    time.sleep(0.3)
    print(file=target.stdin, flush=True)
    assert profiler.wait() == 0

    recording = read_recording(tmp_path)
    lost = recording.stats["lost"]["the ring buffer was full"]
    assert lost > 100 and lost + recording.stacks.under("down").total() > 0.9 * 600
    assert recording.stacks.under("after") and not recording.stats["degraded"].get("unreadable code object")
    assert_all_accounted_for(recording)


def test_python_that_came_and_went_while_the_profiler_was_stopped_is_a_loss(tmp_path, spawn):
    script = 'read go; "$0" -c "$1"; echo ended'
    profiler = start_recording(spawn, tmp_path, "--", "sh", "-c", script, PYTHON, named_burner("unseen", 0.1))
    profiler.send_signal(signal.SIGSTOP)
    print(file=profiler.stdin, flush=True)
    assert [profiler.stdout.readline() for _ in range(2)] == ["1\n", "ended\n"]
    profiler.send_signal(signal.SIGCONT)
    assert profiler.wait() == 0
    recording = read_recording(tmp_path)
    assert recording.stats["lost"]["before the process was recognised as Python"] > 50
    assert recording.stats["processes_seen"] == 1
    assert_all_accounted_for(recording)


def test_a_pid_that_is_used_again_is_another_process(tmp_path):
    script = 'for code; do echo 499 > /proc/sys/kernel/ns_last_pid; "$0" -c "$code"; done'
    command = ["sh", "-c", script, PYTHON, named_burner("first", 0.1), named_burner("second", 0.1)]
    recording = record(tmp_path, "--", *command, prefix=OWN_PID_NAMESPACE)
    assert [process["pid"] for process in recording.stats["processes"]] == [500, 500]
    assert names(recording) >= {"first", "second"}
    assert not recording.stacks.under("first").under("second")


def test_two_profilers_at_once(tmp_path, spawn):
    target = start_burner(spawn, "shared")
    (tmp_path / "other").mkdir()
    other = start_recording(spawn, tmp_path / "other", "-p", target.pid, "--mode", "wall")
    assert "shared" in names(record(tmp_path, "-p", target.pid, "--mode", "wall", "-d", 0.2))
    other.terminate()
    assert other.wait() == 0 and "shared" in names(read_recording(tmp_path / "other"))


def is_loaded(kind, number):
    return subprocess.run(["bpftool", kind, "show", "id", number], capture_output=True, check=False).returncode == 0


@pytest.mark.timing
def test_sigkill_leaves_a_recent_profile_and_nothing_in_the_kernel(tmp_path, spawn):
    target = spawn(PYTHON, "-c", "import time; print(flush=True); time.sleep(100)")
    target.stdout.readline()
    profiler = start_recording(spawn, tmp_path, "-p", target.pid, "--mode", "wall")
    descriptions = "".join(path.read_text() for path in Path(f"/proc/{profiler.pid}/fdinfo").iterdir())
    objects = set(re.findall(r"^(prog|map|link)_id:\s*(\d+)", descriptions, re.MULTILINE))
    assert len(objects) > 15 and all(is_loaded(*entry) for entry in objects)
    while not (tmp_path / "out.pb.gz").exists():
        time.sleep(0.1)
    profiler.kill()

    run("report", tmp_path / "out.pb.gz", "-o", tmp_path / "read.folded")
    assert 8 * 997 < Stacks.read(tmp_path / "read.folded").total() < 10 * 997
    while any(is_loaded(*entry) for entry in objects):  # The test's time limit ends this otherwise.
        time.sleep(0.1)


def test_a_full_disk_is_an_error_that_keeps_the_older_file(tmp_path):
    script = """mount -t tmpfs -o size=8k none "$0" && cd "$0" && echo older > out.folded
        head -c 1M /dev/zero > filler 2> /dev/null; "$@"; echo "status $?"; cat out.folded; ls -A"""
    command = ["unshare", "--mount", "sh", "-c", script, tmp_path, PROGRAM, "-o", "out.folded", "--", PYTHON, "-c", "0"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["status", "2", "older", "filler", "out.folded"]
    assert "No space left" in result.stderr


def test_no_output_holds_arguments_or_the_environment(tmp_path):
    formats = [tmp_path / f"out.{ending}" for ending in ("html", "svg", "speedscope.json", "trace.json", "pstats")]
    outputs = [*output_options(tmp_path), *(part for path in formats for part in ("-o", path))]
    command = [PYTHON, TARGETS / "split.py", 0.1, "--password=hunter2"]
    result = run(*outputs, "--", *command, env={**os.environ, "TOKEN": "hunter2"})
    written = [
        gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in tmp_path.iterdir()
    ]
    assert len(written) == 8 and not any(b"hunter2" in data for data in written) and "hunter2" not in result.stderr
