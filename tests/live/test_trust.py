"""Hostile targets, a profiler under duress, and what it leaves behind."""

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
from test_targets import named_burner, names, start_burner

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
