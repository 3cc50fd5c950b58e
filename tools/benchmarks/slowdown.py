"""How much slower real work runs under the profiler.

A shared machine's speed drifts by more than the effect, so the conditions take turns every few milliseconds. Starting
a profiler takes longer than that, so one runs throughout: it names one of two like processes, and its timers are
switched off while the other works.
"""

import ctypes
import fcntl
import importlib.util
import math
import os
import random
import statistics
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

from common import FIRST_CPU, PROGRAM, ROOT, Session, only_child, print_table, session
from interpreters import find_python
from sample import RATE, bare_timer

SECONDS = 24  # For each row.
GROUPS = 12  # The profiler is started anew for each, and the two processes change roles.
STUDENTS_T = 2.57  # For 95%, from the six pairs of groups.
PYTHON = find_python("3.13")
OUR_PACKAGES = f"import sys; sys.path.append({sysconfig.get_path('purelib')!r})\n"  # Those used are pure Python.

# `work` takes some milliseconds, so that it spans many samples. Its first call warms the caches.
SERVE = """
import sys, time
for line in sys.stdin:
    work(); began = time.perf_counter(); work()
    print(time.perf_counter() - began, flush=True)
"""

SPAWNER = """
import os
def work():
    for _ in range(10): os.waitpid(os.posix_spawn("/bin/true", ["true"], {}), 0)
"""

SLEEPERS = """
import threading, time
for _ in range(1000): threading.Thread(target=time.sleep, args=(1000,), daemon=True).start()
def work():
    for _ in range(500000): pass
"""

TASKS = """
import asyncio
async def steps():
    for _ in range(200): sum(range(2000)); await asyncio.sleep(0)
loop = asyncio.new_event_loop()
waiting = [loop.create_task(asyncio.sleep(1000)) for _ in range(10_000)]
def work(): loop.run_until_complete(steps())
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
    return f"{OUR_PACKAGES}sys.path.insert(0, '{folder}')\nimport run_benchmark as bm\ndef work(): {call}\n"


def django() -> str:
    site = ROOT / "tests" / "targets" / "django_shop.py"
    urls = ["/", "/search?q=prodcut+42", "/offers"]
    setup = f"{OUR_PACKAGES}sys.argv[1:] = ['0']; exec(open('{site}').read())\nclient = Client()"
    return f"{setup}\ndef work():\n for url in {urls}: client.get(url)\n"


@contextmanager
def timers_of(pid: int) -> Iterator[list[int]]:
    """Copies of the descriptors of a profiler's timers, once it has started."""
    pidfd_getfd = 438
    numbers: list[int] = []
    while len(numbers) != os.cpu_count():
        time.sleep(0.4)
        numbers = [int(link.name) for link in Path(f"/proc/{pid}/fd").iterdir() if "perf_event" in str(link.resolve())]
    process = os.pidfd_open(pid)
    timers = [ctypes.CDLL(None).syscall(pidfd_getfd, process, number, 0) for number in numbers]
    assert min(timers) >= 0
    try:
        yield timers
    finally:
        for descriptor in (process, *timers):
            os.close(descriptor)


def switch(timers: list[int], on: bool) -> None:
    enable, disable = 0x2400, 0x2401
    for timer in timers:
        fcntl.ioctl(timer, enable if on else disable, 0)


def take_turns(profiled: Session, other: Session, timers: list[int]) -> dict[str, list[float]]:
    seconds: dict[str, list[float]] = {"alone": [], "timer": [], "profiled": []}
    end = time.monotonic() + SECONDS / GROUPS
    while time.monotonic() < end:
        for condition in random.sample(list(seconds), len(seconds)):
            switch(timers, condition == "profiled")
            with bare_timer(RATE, os.sched_getaffinity(0)) if condition == "timer" else nullcontext():
                seconds[condition] += (profiled if condition == "profiled" else other).ask(0)
    return seconds


def with_interval(logarithms: list[float]) -> str:
    pairs = [statistics.mean(pair) for pair in zip(logarithms[::2], logarithms[1::2], strict=True)]
    margin = STUDENTS_T * statistics.stdev(pairs) / math.sqrt(len(pairs))
    return f"{math.expm1(statistics.mean(pairs)):+.2%} ± {margin * 100:.2f}"


def slowdown(python: object, source: str, *options: str, is_target: bool = True) -> tuple[list[str], float]:
    """Under the profiler, under the bare timer, and the first against the second; and the seconds of one `work`."""
    groups = []
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        twins = [stack.enter_context(session([python, "-c", source + SERVE], None)) for _ in range(2)]
        idle = stack.enter_context(session([python, "-c", "def work(): pass" + SERVE], None))
        for _ in range(GROUPS):
            twins.reverse()
            target = only_child((twins[0] if is_target else idle).workload.pid)
            command = ["taskset", "-c", FIRST_CPU, PROGRAM, "-p", target, "-s", "-r", RATE, *options]
            profiler = subprocess.Popen([*map(str, command), "-o", f"{folder}/out.pb.gz"], stderr=subprocess.DEVNULL)
            with timers_of(profiler.pid) as timers:
                groups.append(take_turns(twins[0], twins[1], timers))
            profiler.terminate()
            assert profiler.wait() == 0

    def change(before: str, after: str) -> str:
        ratios = [[b / a for a, b in zip(group[before], group[after], strict=True)] for group in groups]
        return with_interval([math.log(statistics.median(of_group)) for of_group in ratios])

    columns = [change("alone", "profiled"), change("alone", "timer"), change("timer", "profiled")]
    return columns, statistics.median(groups[0]["alone"])


def spins_for(microseconds: float) -> int:
    script = "import timeit; print(min(timeit.repeat('for _ in range(1000): pass', number=200)) / 200 / 1000)"
    return int(microseconds * 1e-6 / float(subprocess.check_output([PYTHON, "-c", script])))


def run() -> None:
    workloads = {
        "pyperformance richards": pyperformance("richards", "bm.Richards().run(1)"),
        "pyperformance raytrace": pyperformance("raytrace", "bm.bench_raytrace(1, 25, 25, None)"),
        "Django": django(),
    }
    rows = []
    for version, python in (("3.13", PYTHON), ("3.11", find_python("3.11"))):
        rows += [[f"{name}, {version}", *slowdown(python, source)[0]] for name, source in workloads.items()]
    rows.append(["Fork and exec of a process that is no target", *slowdown(PYTHON, SPAWNER, is_target=False)[0]])
    rows.append(["Wall mode, 1,000 sleeping threads and a busy one", *slowdown(PYTHON, SLEEPERS, "--mode", "wall")[0]])
    rows.append(["Wall mode and --tasks, 10,000 tasks", *slowdown(PYTHON, TASKS, "--mode", "wall", "--tasks")[0]])
    switching, seconds = slowdown(PYTHON, SWITCHER.format(spins=spins_for(17)), "--mode", "wall")
    rows.append([f"Wall mode, {500 / seconds:,.0f} switches a second", *switching])
    header = ["Target", "Profiled", "With the bare timer", "Profiled, against the bare timer"]
    print_table(f"Slowdown at {RATE} Hz, with 95% intervals", header, rows)
