"""Tests that change the machine, or that need crun. Only tools/vm-test names this file."""

import os
from contextlib import closing
from pathlib import Path

import known_stack
import pytest
from containers import VERSION, Crun, Pod
from harness import output_options, read_recording, run, start_recording
from known_stack import DEBIAN_PYTHON, FOR_EVER, IN_GUEST, SCRIPT, SECONDS, smallest_capabilities

assert IN_GUEST, "Run tools/vm-test."

SECOND_CPU = Path("/sys/devices/system/cpu/cpu1/online")
PARANOIA = Path("/proc/sys/kernel/perf_event_paranoid")
SAMPLE_RATE_LIMIT = Path("/proc/sys/kernel/perf_event_max_sample_rate")
HOTPLUG_INTERVAL = 2


@pytest.mark.parametrize("offline", ["before the start", "for a moment"])
def test_a_cpu_that_comes_online(tmp_path, spawn, offline):
    os.sched_setaffinity(0, {0})
    target = spawn(
        DEBIAN_PYTHON, "-S", "-c", f"print(flush=True); input(); {known_stack.call_of_outer(2 * HOTPLUG_INTERVAL)}"
    )
    target.stdout.readline()
    try:
        SECOND_CPU.write_text("0" if offline == "before the start" else "1")
        profiler = start_recording(spawn, tmp_path, "-r", 199, "-p", target.pid)
        SECOND_CPU.write_text("0")
    finally:
        SECOND_CPU.write_text("1")
        os.sched_setaffinity(0, {0, 1})
    os.sched_setaffinity(target.pid, {1})
    target.communicate("\n")
    assert profiler.wait() == 0
    known_stack.check(read_recording(tmp_path).stacks)


def test_as_a_sidecar(tmp_path, spawn):
    pod = Pod()
    layout = pod.layouts["systemd"]
    known_stack.start(spawn, DEBIAN_PYTHON, "-S", SCRIPT, FOR_EVER)
    with closing(Crun(tmp_path, spawn)) as engine:
        target = engine.start_python(layout, pod=pod)
        arguments = ["--all-python", "-d", SECONDS, *output_options(Path("/out"))]
        engine.run_sidecar(target, layout, smallest_capabilities("CAP_SYS_PTRACE"), *arguments)
    recording = read_recording(tmp_path)
    (process,) = recording.stats["processes"]
    assert (process["pid"], process["container"], process["pod"]) == (1, target.id, pod.uid)
    assert process["python"].startswith(VERSION)
    known_stack.check(recording.stacks)


def test_a_container_on_a_host_with_only_cgroup_v1(tmp_path, spawn):
    id = "c0ffee" + "0" * 58
    only_v1 = """umount --recursive /sys/fs/cgroup
        mount -t cgroup -o cpu,cpuacct none /sys/fs/cgroup && mkdir -p "$0" && exec "$@" """
    prefix = ["unshare", "--mount", "sh", "-c", only_v1, f"/sys/fs/cgroup/docker/{id}"]
    enter = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', prefix[-1]]
    inside = known_stack.start(spawn, *prefix, *enter, DEBIAN_PYTHON, "-S", SCRIPT, FOR_EVER)
    known_stack.start(spawn, DEBIAN_PYTHON, "-S", SCRIPT, FOR_EVER)

    run("--container", id[:6], "-d", SECONDS, *output_options(tmp_path), prefix=prefix)
    recording = read_recording(tmp_path)
    assert [(process["pid"], process["container"]) for process in recording.stats["processes"]] == [(inside.pid, id)]
    known_stack.check(recording.stacks)


def test_debians_level_of_paranoia_is_explained(tmp_path):
    prefix = ["setpriv", "--bounding-set=-all,+bpf,+perfmon"]
    before = PARANOIA.read_text()
    PARANOIA.write_text("3")
    try:
        refusal = run("--", "true", prefix=prefix, status=2, cwd=tmp_path).stderr
    finally:
        PARANOIA.write_text(before)
    assert "perf_event_paranoid is 3" in refusal and "CAP_SYS_ADMIN" in refusal


@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_a_throttled_timer_loses_nothing_uncounted(tmp_path, spawn, mode):
    rate, seconds = 1999, 2
    target = spawn(DEBIAN_PYTHON, "-S", "-c", f"print(flush=True); input(); {known_stack.call_of_outer(seconds)}")
    target.stdout.readline()
    known_stack.start(spawn, DEBIAN_PYTHON, "-S", SCRIPT, FOR_EVER)  # No target, so its CPU's gaps are no loss.
    profiler = start_recording(spawn, tmp_path, "-r", rate, "--mode", mode, "-p", target.pid)
    before = SAMPLE_RATE_LIMIT.read_text()
    SAMPLE_RATE_LIMIT.write_text("500")  # As the kernel does by itself when it finds interrupts slow.
    try:
        target.communicate("\n")
        assert profiler.wait() == 0
    finally:
        SAMPLE_RATE_LIMIT.write_text(before)

    recording = read_recording(tmp_path)
    lost = recording.stats["lost"]
    throttled = lost.get("the kernel throttled the timer (at most)", 0)
    assert recording.stats["samples_taken"] == recording.stacks.total() + sum(lost.values())
    assert throttled > 0.3 * rate * seconds if mode == "cpu" else throttled == 0
    on_cpu = recording.stacks.under("spin").where(lambda stack: not stack[-1].name.startswith("["))
    assert 0.75 < (on_cpu.total() + throttled) / (rate * seconds) < 1.5
