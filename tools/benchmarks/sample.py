"""The cost of one sample: the profiler's CPU time plus the time that the target loses.

The target reads the clock in a tight loop, so each interruption shows as a gap. A timer's gaps recur at one phase of
its period, which tells them from the host's. A bare timer with another period runs meanwhile, and gives the floor.
"""

import bisect
import ctypes
import os
import platform
import statistics
import struct
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from common import (
    LAST_CPU,
    Kind,
    Profiler,
    Session,
    austins,
    cpu_seconds,
    opentelemetry,
    ours,
    print_table,
    py_spy,
    session,
    standard_library,
)
from interpreters import find_python

RATE = 997
FLOOR_RATE = 1021
SECONDS = 10  # Longer than the period of any profiler's own chores.
SLICE = 0.5
PHASE_WIDTH = 60e-6
SHORTEST_STOP = 100e-6
VARIED_LEVELS = 4

# For every version.
CLOCK_LOOP = """
import sys, time
now = getattr(time, "perf_counter", time.time)
state = [0.0, 0]  # End, and calls so far.
gaps = []

def leaf():
    last = now()
    for _ in range(2000):
        current = now()
        if current - last > 0.0000015:
            gaps.append((last, current))
        last = current
    state[1] += 1
    yield

def serve():
    for line in iter(sys.stdin.readline, ""):
        began = now()
        state[0] = began + float(line)
        del gaps[:]
        for _ in level_0_0(): pass
        sys.stdout.write(" ".join("%.9f %.9f" % (start - began, end - start) for start, end in gaps) + "\\n")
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
            callee = f"({callees},)[state[1] // {3 ** (varied + 1)} % 3]" if varied >= -1 else callees
            body = "return list(leaf())" if level == levels - 1 else call.format(callee)
            if varied == -1:
                body = f"while now() < state[0]: list({callee}())\n    " + ("yield" if generators else "return ()")
            lines.append(f"def level_{level}_{variant}():\n    a = b = c = None\n    {body}")
    return "\n".join([*lines, "serve()\n"])


@contextmanager
def bare_timer(rate: int, cpus: Iterable[int]) -> Iterator[None]:
    """The perf clock that eBPF profilers use, with no program on it."""
    software, cpu_clock, size = 1, 0, 128
    attributes = struct.pack("IIQQ", software, size, cpu_clock, 1_000_000_000 // rate).ljust(size, b"\0")
    perf_event_open = {"x86_64": 298, "aarch64": 241}[platform.machine()]
    timers = [ctypes.CDLL(None).syscall(perf_event_open, attributes, -1, cpu, -1, 0) for cpu in cpus]
    try:
        yield
    finally:
        for timer in timers:
            os.close(timer)


Gaps = list[tuple[float, float]]  # Start and length.


def read_gaps(running: Session) -> Gaps:
    with bare_timer(FLOOR_RATE, [LAST_CPU]):
        numbers = running.ask(SLICE)
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def of_timer(gaps: Gaps, rate: int) -> list[float]:
    """The lengths of the gaps at the phase where most are."""
    period = (1_000_000_000 // rate) / 1e9
    phases = sorted((start % period + turn, length) for start, length in gaps for turn in (0, period))
    ends = [bisect.bisect(phases, (phase + PHASE_WIDTH,)) for phase, _ in phases[: len(gaps)]]
    first = max(range(len(ends)), key=lambda index: ends[index] - index)
    return [length for _, length in phases[first : ends[first]]]


def typical_microseconds(lengths: list[float]) -> float:
    """The mean of the middle half."""
    return statistics.mean(sorted(lengths)[len(lengths) // 4 : -(len(lengths) // 4)]) * 1e6


@dataclass
class Cost:
    """In microseconds a sample."""

    floor: float
    target: float
    profiler: float = 0

    @classmethod
    def of(cls, slices: list[Gaps], kind: Kind = "timer") -> "Cost":
        floor = typical_microseconds([length for gaps in slices for length in of_timer(gaps, FLOOR_RATE)])
        if kind == "timer":
            return cls(floor, typical_microseconds([length for gaps in slices for length in of_timer(gaps, RATE)]))
        stops = [length for gaps in slices for _, length in gaps if length > SHORTEST_STOP]
        return cls(floor, typical_microseconds(stops) if kind == "stops" else 0)

    @property
    def total(self) -> float:
        return self.target + self.profiler


class Workload:
    def __init__(self, folder: str, version: str, depth: int = 50, generators: bool = False) -> None:
        script = Path(folder) / f"clock_{depth}_{generators}.py"
        script.write_text(workload_source(depth, generators))
        self.command = [find_python(version), script]

    def cost_under(self, profiler: Profiler, seconds: float = SECONDS) -> Cost:
        with session(self.command, profiler) as running:
            began, before = time.monotonic(), cpu_seconds(running.profiler_pid)
            slices = [read_gaps(running) for _ in range(int(seconds / SLICE))]
            own = (cpu_seconds(running.profiler_pid) - before) / (time.monotonic() - began)
            if "leaf" not in running.stop_profiler():
                raise RuntimeError(f"{profiler.name} did not see the workload")
        return replace(Cost.of(slices, profiler.kind), profiler=own / RATE * 1e6)


def compare(folder: str, version: str, peers: list[Profiler], native: bool = False) -> None:
    workload = Workload(folder, version)
    rows, own = [], 0.0
    for profiler in [ours(RATE), *[ours(RATE, "--native")] * native, *peers]:
        has_timer = profiler.kind == "timer"
        cost = workload.cost_under(profiler, SECONDS if has_timer else 3)
        own = own or cost.total
        figures = [f"{value:.1f}" for value in (cost.target, cost.profiler, cost.total, cost.total / own)]
        floor = [f"{cost.floor:.1f}", f"{cost.total - cost.floor:.1f}", f"{cost.total / cost.floor:.2f}"]
        rows.append([profiler.name, *figures, *(floor if has_timer else [""] * 3)])
    header = ["", "Target loses", "Own CPU", "Total", "Times ours", "Floor", "Above it", "Times the floor"]
    print_table(f"Python {version}, 50 frames, {RATE} Hz; microseconds a sample", header, rows)


def run() -> None:
    nonblocking = py_spy(RATE, "--nonblocking")
    with tempfile.TemporaryDirectory() as folder:
        user_space = [*austins(RATE), nonblocking, py_spy(RATE), py_spy(RATE, "--native")]
        compare(folder, "3.13", [*opentelemetry(RATE), *user_space], native=True)
        compare(folder, "3.15", [standard_library(RATE)])
        for version in ("3.12", "3.11", "3.8"):
            compare(folder, version, [*opentelemetry(RATE), nonblocking])
        compare(folder, "2.7", [nonblocking])
