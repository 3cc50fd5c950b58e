"""The cost of one sample: the profiler's CPU time plus the time that the target loses.

The target reads the clock in a tight loop, so each interruption shows as a gap, however busy the host is otherwise.
"""

import ctypes
import os
import platform
import statistics
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from common import (
    LAST_CPU,
    Profiler,
    austin,
    cpu_seconds,
    opentelemetry,
    ours,
    print_table,
    py_spy,
    session,
    standard_library,
)
from interpreters import find_python

RATE = 1000
SECONDS = 10  # Longer than the period of any profiler's own chores.
SLICE = 0.25
VARIED_LEVELS = 4

# For every version. A gap of 2 ms or more is the host's or the scheduler's doing.
CLOCK_LOOP = """
import sys, time
now = getattr(time, "perf_counter", time.time)
state = [0.0, 0.0, 0, 0]  # End, lost, gaps, calls.

def leaf():
    last = now()
    for _ in range(2000):
        current = now()
        if 0.0000015 < current - last < 0.002:
            state[1] += current - last
            state[2] += 1
        last = current
    state[3] += 1
    yield

def serve():
    for line in iter(sys.stdin.readline, ""):
        state[:3] = now() + float(line), 0.0, 0
        for _ in level_0_0(): pass
        sys.stdout.write("%.9f %d\\n" % (state[1], state[2]))
        sys.stdout.flush()
"""


def workload_source(depth: int, generators: bool = False) -> str:
    """`depth` frames, all of different functions. The innermost few change thousands of times a second."""
    levels = depth - 3
    lines = [CLOCK_LOOP, f"sys.setrecursionlimit({depth + 100})"]
    call = "for _ in {}(): yield" if generators else "return {}()"
    for level in range(levels):
        varied = level - (levels - VARIED_LEVELS)
        for variant in range(3 if varied >= 0 else 1):
            callees = ", ".join(f"level_{level + 1}_{i}" for i in range(3 if varied >= -1 else 1))
            callee = f"({callees},)[state[3] // {3 ** (varied + 1)} % 3]" if varied >= -1 else callees
            body = "return list(leaf())" if level == levels - 1 else call.format(callee)
            if varied == -1:
                body = f"while now() < state[0]: list({callee}())\n    " + ("yield" if generators else "return ()")
            lines.append(f"def level_{level}_{variant}():\n    a = b = c = None\n    {body}")
    return "\n".join([*lines, "serve()\n"])


@contextmanager
def bare_timer() -> Iterator[None]:
    """The perf clock that eBPF profilers use, with no program on it."""
    software, cpu_clock, size = 1, 0, 128
    attributes = struct.pack("IIQQ", software, size, cpu_clock, 1_000_000_000 // RATE).ljust(size, b"\0")
    perf_event_open = {"x86_64": 298, "aarch64": 241}[platform.machine()]
    descriptor = ctypes.CDLL(None).syscall(perf_event_open, attributes, -1, LAST_CPU, -1, 0)
    try:
        yield
    finally:
        os.close(descriptor)


@dataclass
class Cost:
    """In microseconds a sample."""

    target: float
    profiler: float = 0

    @property
    def total(self) -> float:
        return self.target + self.profiler


class Workload:
    def __init__(self, folder: str, version: str, depth: int = 50, generators: bool = False) -> None:
        script = Path(folder) / f"clock_{depth}_{generators}.py"
        script.write_text(workload_source(depth, generators))
        self.command = [find_python(version), script]
        # What the target loses anyway, and to the timer alone. Slices alternate, so that drift cancels.
        quiet, timed = [], []
        with session(self.command, None) as running:
            for _ in range(10):
                quiet.append(running.ask(SLICE)[0])
                with bare_timer():
                    timed.append(running.ask(SLICE)[0])
        self.quiet = statistics.median(quiet)
        self.floor = self.per_sample(timed)

    def per_sample(self, lost: list[float]) -> float:
        return (statistics.median(lost) - self.quiet) / (SLICE * RATE) * 1e6

    def cost_under(self, profiler: Profiler, seconds: float = SECONDS) -> Cost:
        with session(self.command, profiler) as running:
            before = cpu_seconds(running.profiler_pid)
            lost = [running.ask(SLICE)[0] for _ in range(int(seconds / SLICE))]
            own = cpu_seconds(running.profiler_pid) - before
            if "leaf" not in running.stop_profiler():
                raise RuntimeError(f"{profiler.name} did not see the workload")
        return Cost(self.per_sample(lost), own / (seconds * RATE) * 1e6)


def compare(folder: str, version: str, peers: list[Profiler], native: bool = False) -> None:
    workload = Workload(folder, version)
    profilers = [ours(RATE), *[ours(RATE, "--native")] * native, *peers]
    costs = {profiler.name: workload.cost_under(profiler) for profiler in profilers}
    own = costs["pybpfprof"].total
    rows = [["the timer alone", f"{workload.floor:.2f}", "", f"{workload.floor:.2f}", "", ""]]
    for name, cost in costs.items():
        above = cost.total - workload.floor
        figures = [f"{value:.2f}" for value in (cost.target, cost.profiler, cost.total, above)]
        rows.append([name, *figures, f"{cost.total / own:.1f}"])
    header = ["", "Target loses", "Profiler's CPU", "Total", "Above the timer", "Times pybpfprof"]
    print_table(f"Python {version}, 50 frames, {RATE} Hz; microseconds a sample", header, rows)
    print(f"\npybpfprof is {own / workload.floor:.2f} times the timer alone.")


def run() -> None:
    nonblocking = py_spy(RATE, "--nonblocking")
    with tempfile.TemporaryDirectory() as folder:
        user_space = [austin(RATE), nonblocking, py_spy(RATE), py_spy(RATE, "--native")]
        compare(folder, "3.13", [*opentelemetry(RATE), *user_space], native=True)
        compare(folder, "3.15", [standard_library(RATE)])
        for version in ("3.12", "3.11", "3.8"):
            compare(folder, version, [*opentelemetry(RATE), nonblocking])
        compare(folder, "2.7", [nonblocking])
