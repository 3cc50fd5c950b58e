"""How much slower real work runs under the profiler, from pairs of runs with and without it."""

import importlib.util
import math
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import FIRST_CPU, PROGRAM, ROOT, only_child, print_table, session
from interpreters import find_python

PAIRS = 30
PYTHON = find_python("3.13")

# `work` takes some milliseconds, so that it spans many samples. The lower quartile of its times leaves out the host's
# disturbances.
SERVE = """
import sys, time
for line in sys.stdin:
    times = []
    end = time.perf_counter() + float(line)
    while not times or time.perf_counter() < end:
        began = time.perf_counter(); work(); times.append(time.perf_counter() - began)
    print(sorted(times)[len(times) // 4], flush=True)
"""

SLEEPERS = """
import threading, time
for _ in range(1000): threading.Thread(target=time.sleep, args=(1000,), daemon=True).start()
def work():
    for _ in range(500000): pass
"""

# Two processes on one core pass a byte back and forth, and compute in between, 50 frames deep.
SWITCHER = """
import os, time
there, back = os.pipe(), os.pipe()
def compute():
    for _ in range({spins}): pass
def nested(levels, function): return nested(levels - 1, function) if levels else function()
def echo():
    while os.read(there[0], 1): compute(); os.write(back[1], b"x")
def ask():
    for _ in range(250): compute(); os.write(there[1], b"x"); os.read(back[0], 1)
if os.fork() == 0: nested(47, echo)
def work(): nested(47, ask)
"""


def pyperformance(name: str, call: str) -> str:
    spec = importlib.util.find_spec("pyperformance")
    assert spec and spec.origin
    folder = Path(spec.origin).parent / "data-files" / "benchmarks" / f"bm_{name}"
    return f"import sys; sys.path.insert(0, '{folder}')\nimport run_benchmark as bm\ndef work(): {call}\n"


def django() -> str:
    site = ROOT / "tests" / "targets" / "django_shop.py"
    urls = ["/", "/search?q=prodcut+42", "/offers"]
    setup = f"import sys; sys.argv[1:] = ['0']; exec(open('{site}').read())\nclient = Client()"
    return f"{setup}\ndef work():\n for url in {urls}: client.get(url)\n"


def slowdown(python: object, source: str, *options: str) -> tuple[str, float]:
    """With its 95% interval; and the seconds that one `work` takes."""
    logs = []
    with tempfile.TemporaryDirectory() as folder, session([python, "-c", source + SERVE], None) as running:
        target = ["-p", str(only_child(running.workload.pid)), "-s"]
        command = ["taskset", "-c", str(FIRST_CPU), str(PROGRAM), *target, *options, "-o", f"{folder}/out.pb.gz"]
        for _ in range(PAIRS):
            seconds = {}
            for profiled in random.sample([False, True], 2):
                profiler = subprocess.Popen(command, stderr=subprocess.DEVNULL) if profiled else None
                running.ask(0.25)
                seconds[profiled] = running.ask(0.25)[0]
                if profiler:
                    profiler.terminate()
                    assert profiler.wait() == 0
            logs.append(math.log(seconds[True] / seconds[False]))
    margin = 2.05 * statistics.stdev(logs) / math.sqrt(PAIRS)
    return f"{math.expm1(statistics.mean(logs)) * 100:+.1f}% ± {margin * 100:.1f}", seconds[False]


def spins_for(microseconds: float) -> int:
    script = "import timeit; print(min(timeit.repeat('for _ in range(1000): pass', number=200)) / 200 / 1000)"
    return int(microseconds * 1e-6 / float(subprocess.check_output([PYTHON, "-c", script])))


def waits() -> None:
    sleepers, _ = slowdown(PYTHON, SLEEPERS, "--mode", "wall")
    switching, seconds = slowdown(PYTHON, SWITCHER.format(spins=spins_for(17)), "--mode", "wall")
    with session([PYTHON, "-c", SLEEPERS + SERVE], None) as running:
        began = time.perf_counter()
        running.run_beside(PROGRAM, "-p", 1, "--mode", "wall", "-d", 2, "-o", running.folder / "out.pb.gz")
        elapsed = time.perf_counter() - began
    rows = [
        ["1,000 sleeping threads beside a busy one", sleepers],
        [f"{500 / seconds:,.0f} switches a second", switching],
    ]
    print_table("Slowdown in wall mode at 997 Hz, Python 3.13", ["Target", "Slowdown"], rows)
    print(f"\nA 2 s recording of the 1,000 threads takes {elapsed:.2f} s in all.")


def run() -> None:
    workloads = {
        "pyperformance richards": pyperformance("richards", "bm.Richards().run(1)"),
        "pyperformance raytrace": pyperformance("raytrace", "bm.bench_raytrace(1, 25, 25, None)"),
        "Django": django(),
    }
    rows = [[name, slowdown(sys.executable, source)[0]] for name, source in workloads.items()]
    print_table(f"Slowdown at 997 Hz, Python {sys.version.split()[0]}", ["Target", "Slowdown"], rows)
    waits()
