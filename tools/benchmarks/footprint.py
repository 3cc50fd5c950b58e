"""Start-up, memory, the cost to processes that are no targets, and how fast one thread resolves samples."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import PROGRAM, ROOT, Profiler, cpu_seconds, memory_bytes, opentelemetry, ours, print_table, session
from interpreters import find_python
from sample import RATE, Cost, Workload, read_gaps, workload_source

PYTHON = find_python("3.13")
ANSWER = "for line in sys.stdin: time.sleep(float(line)); print(0, flush=True)"
# Each of them works for 1 ms five times a second, in a real library.
MANY_PYTHONS = f"""
import difflib, os, sys, time
for _ in range(199):
    if os.fork() == 0:
        while True:
            time.sleep(0.2)
            list(difflib.ndiff(["profile"] * 4, ["profiler"] * 4))
{ANSWER}
"""
MANY_OTHERS = f"""
import subprocess, sys, time
sleepers = [subprocess.Popen(["sleep", "1000"]) for _ in range(1000)]
{ANSWER}
"""


def milliseconds_to_first_sample(workload: str, *target: object) -> float:
    """With the time that the program takes to load, which it cannot see itself."""
    loads, starts = [], []
    with session([PYTHON, "-c", workload], None, pinned=False) as running:
        stats = running.folder / "stats.json"
        for _ in range(7):
            began = time.perf_counter()
            subprocess.run([PROGRAM, "--version"], check=True, capture_output=True)
            loads.append(time.perf_counter() - began)
            running.run_beside(PROGRAM, *target, "-d", "10ms", "-o", running.folder / "out.folded", "--stats", stats)
            starts.append(json.loads(stats.read_text())["profiler"]["startup_seconds"])
    return float(statistics.median(loads) + statistics.median(starts)) * 1e3


def startup() -> None:
    alone = f"import sys, time\n{ANSWER}"
    cases: list[tuple[str, str, list[object]]] = [
        ("One process", alone, ["-p", 1]),
        ("One process, --mode wall", alone, ["-p", 1, "--mode", "wall"]),
        ("One process, --native", alone, ["-p", 1, "--native"]),
        ("--all-python among 1,000 other processes", MANY_OTHERS, ["--all-python"]),
    ]
    rows = [[name, f"{milliseconds_to_first_sample(workload, *target):.0f}"] for name, workload, target in cases]
    print_table("Start to first sample", ["Target", "Milliseconds"], rows)


def megabytes(workload: list[object], profiler: Profiler) -> float:
    with session(workload, profiler, pinned=False) as running:
        running.ask(6)
        size = memory_bytes(running.profiler_pid)
        running.stop_profiler()
    return size / 1e6


def memory(script: Path) -> None:
    rows = [["One process, pybpfprof", f"{megabytes([PYTHON, script], ours(997)):.1f}"]]
    for profiler in [ours(97, "--all-python"), *opentelemetry(97)]:
        rows.append([f"200 processes, {profiler.name}", f"{megabytes([PYTHON, '-c', MANY_PYTHONS], profiler):.1f}"])
    print_table("Memory: peak resident size and BPF maps", ["", "MB"], rows)


def at_10_khz(script: Path) -> None:
    busy = f"for core in $(seq $(nproc)); do echo 5 | {PYTHON} {script} & done; wait"
    stats_file = script.with_name("stats.json")
    outputs: list[str | Path] = ["-o", script.with_name("out.pb.gz"), "--stats", stats_file]
    subprocess.run([PROGRAM, "-r", "10000", *outputs, "--", "sh", "-c", busy], check=True, capture_output=True)
    stats = json.loads(stats_file.read_text())
    print(f"\n10 kHz on every core, 50 frames: {stats['samples_taken']} samples taken; lost: {stats['lost']}")


def consumer() -> None:
    """Django's stacks are deep and varied, so few samples repeat the last."""
    site = ROOT / "tests" / "targets" / "django_shop.py"
    with tempfile.TemporaryDirectory() as folder:
        target = subprocess.Popen([sys.executable, site, "14"])
        time.sleep(2)
        stats_file = Path(folder) / "stats.json"
        options = [
            "-p",
            str(target.pid),
            "-r",
            "20000",
            "-d",
            "8",
            "-o",
            f"{folder}/out.pb.gz",
            "--stats",
            str(stats_file),
        ]
        profiler = subprocess.Popen([str(PROGRAM), *options], stderr=subprocess.DEVNULL)
        time.sleep(1)
        before = cpu_seconds(profiler.pid)
        time.sleep(6)
        used = cpu_seconds(profiler.pid) - before
        profiler.wait()
        target.kill()
        rate = json.loads(stats_file.read_text())["samples_written"] * 6 / 8 / used
    print(f"\nOne thread resolves {rate:,.0f} of Django's samples a second: {rate / 997:,.0f} busy cores at 997 Hz.")


def bystander(folder: str) -> None:
    workload = Workload(folder, "3.13")
    idle = subprocess.Popen([PYTHON, "-c", "input()"], stdin=subprocess.PIPE)
    command = [str(PROGRAM), "-p", str(idle.pid), "-r", str(RATE), "-o", f"{folder}/out.folded"]
    with session(workload.command, None) as looping, subprocess.Popen(command, stderr=subprocess.DEVNULL) as profiler:
        time.sleep(0.3)
        cost = Cost.of([read_gaps(looping) for _ in range(12)])
        profiler.terminate()
    idle.kill()
    print(
        f"\nA process that is no target loses {cost.target - cost.floor:.2f} us more a sample than to the timer alone."
    )


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder) / "clock.py"
        script.write_text(workload_source(50))
        startup()
        memory(script)
        at_10_khz(script)
        consumer()
        bystander(folder)
