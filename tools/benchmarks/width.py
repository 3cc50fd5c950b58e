"""How the cost of a sample grows with the stack, the number of functions and the number of threads."""

import json
import subprocess
import tempfile
from pathlib import Path

from common import PROGRAM, ours, print_table
from interpreters import find_python
from sample import RATE, Workload

MANY_FUNCTIONS = """
import sys, time
functions = [eval(compile("lambda: [0 for _ in range(500)]", f"file_{i}", "eval")) for i in range(int(sys.argv[1]))]
end = time.time() + 4
while time.time() < end:
    for function in functions: function()
"""
MANY_THREADS = """
import sys, threading, time
count = int(sys.argv[1])
end = time.time() + 4
def work():
    while time.time() < end:
        time.sleep(count / 2000); sum(range(5000))
for _ in range(count): threading.Thread(target=work).start()
"""


def stacks(folder: str) -> None:
    rows = []
    for version in ("3.13", "3.11"):
        for depth, generators in [(10, False), (200, False), (2000, False), (200, True)]:
            workload = Workload(folder, version, depth, generators)
            cost = workload.cost_under(ours(RATE), seconds=2)
            above = cost.total - cost.floor
            kind = f"{depth} {'generators' if generators else 'frames'}"
            rows.append([version, kind, f"{above:.1f}", f"{above / depth * 1000:.0f}"])
    print_table("Cost above the timer", ["Python", "Stack", "Microseconds a sample", "Nanoseconds a frame"], rows)


def whole_recordings(folder: str) -> None:
    rows = []
    stats_file = Path(folder) / "stats.json"
    for title, source, counts, options in [
        ("functions", MANY_FUNCTIONS, [1000, 10_000, 100_000], ["-r", "9973"]),
        ("threads, --mode wall", MANY_THREADS, [10, 100, 1000], ["--mode", "wall"]),
    ]:
        for count in counts:
            command = [PROGRAM, *options, "--stats", stats_file, "--", find_python("3.13"), "-c", source, count]
            subprocess.run(list(map(str, command)), check=True, capture_output=True, cwd=folder)
            stats = json.loads(stats_file.read_text())
            own = stats["profiler"]
            figures = [f"{own['cpu_seconds'] * 1e3:.0f}", f"{own['peak_resident_bytes'] / 1e6:.0f}"]
            rows.append([f"{count:,} {title}", *figures, f"{sum(stats['lost'].values()) / stats['samples_taken']:.2%}"])
    print_table(
        "A 4 s recording with the default outputs", ["Target", "Profiler's CPU, ms", "Resident MB", "Lost"], rows
    )


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        stacks(folder)
        whole_recordings(folder)
