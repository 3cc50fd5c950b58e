"""Wall, off-CPU and GIL modes, GIL blame and the collector."""

import os
import re
import socket
import subprocess
import sys
import urllib.request

import pytest
from harness import TARGETS, Stacks, read_recording, record, run, start_recording
from interpreters import VERSIONS, find_python

WAITS = TARGETS / "waits.py"
PYTHON = find_python("3.13")
WITH_GIL = [version for version in VERSIONS if not version.endswith("t")]
ONE_CPU = ["taskset", "-c", max(os.sched_getaffinity(0))]


def start(spawn, python, scenario, *prefix):
    process = spawn(*prefix, python, WAITS, scenario)
    assert process.stdout.readline() == "ready\n"
    return process


def periods_in(recording):
    return recording.stats["duration_seconds"] / recording.stats["period_seconds"]


def share(stacks, marker):
    return stacks.under(marker).total() / stacks.total()


@pytest.mark.timing
def test_sleeps_split_30_to_70_and_parked_threads_count_in_full(tmp_path, spawn, python):
    target = start(spawn, python, "parked")
    recording = record(tmp_path, "-p", target.pid, "--mode", "wall", "-d", 1)
    stacks, whole = recording.stacks, periods_in(recording)
    assert stacks.under("short_sleep").under("[sleep]").total() / whole == pytest.approx(0.3, abs=0.02)
    assert stacks.under("long_sleep").under("[sleep]").total() / whole == pytest.approx(0.7, abs=0.02)
    for function, state, threads in [
        ("on_lock", "lock", 1),
        ("on_socket", "network", 2),
        ("on_socket_with_timeout", "network", 1),
        ("on_pipe", "file", 1),
        ("on_select", "poll", 1),
        ("on_child", "child", 1),
        ("on_file_lock", "lock", 1),
    ]:
        assert {stack[-1].name for stack in stacks.under(function)} == {f"[{state}]"}, function
        assert stacks.under(function).total() / whole == pytest.approx(threads, rel=0.02), function
    assert recording.stats["samples_taken"] == stacks.total()


@pytest.mark.parametrize("version", ["2.7", "3.13"])
def test_no_idle_leaves_out_only_parked_workers(tmp_path, spawn, python):
    target = start(spawn, python, "parked")
    assert record(tmp_path, "-p", target.pid, "--mode", "off-cpu", "-d", 0.1).stacks.under("pool_worker")
    recording = record(tmp_path, "-p", target.pid, "--mode", "off-cpu", "--no-idle", "-d", 0.1)
    assert recording.stacks.under("on_lock") and not recording.stacks.under("pool_worker")
    assert recording.stats["samples_taken"] == recording.stacks.total()


def blame_in(folder):
    run("report", folder / "out.pb.gz", "--weight", "gil-blame", "-o", folder / "blame.folded")
    return Stacks.read(folder / "blame.folded")


def assert_blames(tmp_path, recording, holder):
    victim = recording.stacks.under("victim")
    # On a busy machine some of its time is in the run queue.
    waiting = victim.total() - victim.under("[run-queue]").total()
    assert victim.under("[gil-wait]").total() > 0.6 * waiting
    blame = blame_in(tmp_path)
    assert share(blame, holder) > 0.9
    assert blame.total() == pytest.approx(recording.stacks.under("[gil-wait]").total(), rel=0.25)
    assert re.search(rf"waited .* for the GIL; \d+% of it behind {holder} \(.*waits.py:\d+\)", recording.stderr)


@pytest.mark.timing
@pytest.mark.parametrize("version", WITH_GIL[1:])
def test_the_hog_is_blamed_for_the_victims_wait(tmp_path, spawn, python):
    target = start(spawn, python, "gil_hog")
    assert_blames(tmp_path, record(tmp_path, "-p", target.pid, "--mode", "wall", "-d", 0.5), "hog")


@pytest.mark.timing
@pytest.mark.parametrize("version", ["2.7", "3.13"])
def test_a_holder_that_is_itself_asleep_is_blamed(tmp_path, spawn, python):
    target = start(spawn, python, "gil_sleeper")
    recording = record(tmp_path, "-p", target.pid, "--mode", "off-cpu", "-d", 1)
    assert_blames(tmp_path, recording, "sleeps_with_the_gil")


def test_a_stripped_old_version_says_that_it_cannot_tell_the_gil(tmp_path):
    python = find_python("3.6")
    for original in [python, *python.parents[1].glob("lib/libpython3.6*.so.1.0")]:
        subprocess.run(["strip", "-o", tmp_path / original.name, original], check=True)
    environment = {**os.environ, "PYTHONHOME": str(python.parents[1]), "LD_LIBRARY_PATH": str(tmp_path)}
    command = [tmp_path / python.name, "-c", "import time; time.sleep(0.2)"]
    recording = record(tmp_path, "--mode", "wall", "--", *command, env=environment)
    assert recording.stacks.under("[sleep]") and "waits for the GIL show as waits for a lock" in recording.stderr


@pytest.mark.timing
def test_two_spinners_on_one_core_each_queue_for_the_others_time(tmp_path, spawn):
    pids = [start(spawn, PYTHON, "spin", *ONE_CPU).pid for _ in range(2)]
    recording = record(tmp_path, "-p", pids[0], "-p", pids[1], "--mode", "wall", "-d", 1)
    for pid in pids:
        own = recording.stacks.where(lambda stack, pid=pid: str(pid) in stack[0].name)
        assert own.total() == pytest.approx(periods_in(recording), rel=0.05)
        assert share(own, "[run-queue]") == pytest.approx(0.5, abs=0.06)


def test_work_without_the_gil_is_absent_from_gil_mode(tmp_path, python):
    stacks = record(tmp_path, "--mode", "gil", "--", python, TARGETS / "mixed_threads.py").stacks
    assert stacks.under("spinner").total() > 30
    assert stacks.under("compressor").total() <= 5


def test_off_cpu_mode_leaves_out_running_time(tmp_path):
    stacks = record(tmp_path, "--mode", "off-cpu", "--", PYTHON, TARGETS / "mixed_threads.py").stacks
    assert stacks.under("sleeper").total() > 500
    assert all(stack[-1].name.startswith("[") for stack in stacks)


def test_collections_are_marked(tmp_path, python):
    stacks = record(tmp_path, "--", python, WAITS, "collector").stacks
    line = WAITS.read_text().splitlines().index("        gc.collect()") + 1
    collecting = stacks.where(lambda stack: ("collector", line) in ((frame.name, frame.line) for frame in stack))
    assert collecting.total() > 20 and share(collecting, "[gc]") > 0.9
    assert stacks.under("burn") and not stacks.under("burn").under("[gc]")


@pytest.mark.timing
def test_totals_stay_unbiased_when_stacks_are_thinned(tmp_path):
    recording = record(tmp_path, "--mode", "wall", "-r", 2999, "--", PYTHON, WAITS, "ping_pong")
    slept, lived = (float(word) / recording.stats["period_seconds"] for word in recording.stdout.split())
    parent = recording.stacks.where(lambda stack: str(recording.stats["processes"][0]["pid"]) in stack[0].name)
    lost = recording.stats["lost"].get("short waits whose stack was not sampled", 0)
    assert lost < 0.1 * lived
    assert parent.under("rare_wait").total() == pytest.approx(slept, abs=0.03 * lived + lost)
    assert parent.under("ping_pong").total() == pytest.approx(lived, abs=0.03 * lived + lost)


@pytest.mark.timing
def test_waits_after_a_burst_of_switches_keep_their_stacks(tmp_path):
    # The parked threads make visits of sleepers rare, which would otherwise find these waits.
    script = """
import threading, time
def burst():
    for _ in range(3000): time.sleep(1e-6)
def calm():
    for _ in range(20): time.sleep(0.003)
def both(): burst(); calm()
for _ in range(2000): threading.Thread(target=time.sleep, args=(100,), daemon=True).start()
for _ in range(5):
    thread = threading.Thread(target=both); thread.start(); thread.join()
"""
    stacks = record(tmp_path, "--mode", "wall", "-r", 97, "--", PYTHON, "-c", script).stacks
    assert stacks.under("calm").total() >= 0.75 * 5 * 20 * 0.003 * 97


def test_cpu_mode_attaches_nothing_to_the_scheduler(tmp_path, spawn):
    target = start(spawn, PYTHON, "spin")
    links = {}
    for mode in ("cpu", "wall"):
        profiler = start_recording(spawn, tmp_path, "-p", target.pid, "--mode", mode)
        descriptions = subprocess.check_output(f"cat /proc/{profiler.pid}/fdinfo/* || true", shell=True, text=True)
        links[mode] = len(re.findall(r"link_type:\s*(?:tracing|raw_tracepoint)", descriptions))
    assert links == {"cpu": 3, "wall": 5}  # Fork, exec and exit; then switch and wake-up.


@pytest.mark.timing
def test_the_sleeping_view_of_django_under_gunicorn(tmp_path, spawn):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        options = ["--bind", f"fd://{listener.fileno()}", "--workers", 2, "--max-requests", 8, "--preload"]
        command = [sys.executable, "-m", "gunicorn", *options, "--chdir", TARGETS, "django_views"]
        server = spawn(*command, pass_fds=[listener.fileno()], env={**os.environ, "HOME": str(tmp_path)})
    client = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    client.open(f"{url}/compute").close()
    profiler = start_recording(spawn, tmp_path, "-p", server.pid, "-s", "--mode", "wall")
    for _ in range(20):
        for view in ("compute", "sleep"):
            client.open(f"{url}/{view}").close()
    server.terminate()
    assert profiler.wait() == 0

    recording = read_recording(tmp_path)
    assert recording.stats["processes_seen"] >= 6
    sleeping = recording.stacks.under("sleeping_view")
    assert sleeping.under("[sleep]").total() == pytest.approx(20 * 0.04 * 997, rel=0.05)
    assert sleeping.total() > 5 * recording.stacks.under("computing_view").total() > 0
