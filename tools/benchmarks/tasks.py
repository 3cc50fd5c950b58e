"""How right --tasks is, what it costs beside 10,000 waiting tasks, and how long a dump takes."""

import contextlib
import json
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from common import FIRST_CPU, LAST_CPU, PROGRAM, ROOT, cpu_seconds, print_table
from interpreters import find_python

VERSIONS = ["3.12", "3.14"]  # Tasks are in a set through 3.13, and in linked lists after.
SECONDS = 4
STARTUP = 0.5
ACCURACY_SECONDS = 22

# One task keeps the loop busy.
SERVICE = """
import asyncio, sys
async def query(): await asyncio.sleep(10_000)
async def request(): await query()
async def main():
    waiting = asyncio.gather(*(request() for _ in range(int(sys.argv[1]))))
    await asyncio.sleep(0.01)
    print(flush=True)
    while True:
        sum(range(2000))
        await asyncio.sleep(0)
asyncio.run(main())
"""


@contextlib.contextmanager
def service(version: str, tasks: int) -> Iterator[str]:
    """Its pid."""
    command = ["taskset", "-c", str(LAST_CPU), str(find_python(version)), "-c", SERVICE, str(tasks)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout and process.stdout.readline()
            yield str(process.pid)
        finally:
            process.kill()


def profiled(target: str, *options: str) -> tuple[float, float]:
    """The profiler's share of a core once it has started, and the chains read each second."""
    with tempfile.TemporaryDirectory() as folder:
        stats = Path(folder) / "stats.json"
        command = [str(PROGRAM), "-p", target, "--mode", "wall", "-o", f"{folder}/out.pb.gz", "--stats", str(stats)]
        with subprocess.Popen(
            ["taskset", "-c", str(FIRST_CPU), *command, *options], stderr=subprocess.DEVNULL
        ) as profiler:
            time.sleep(STARTUP)
            cpu_before, before = cpu_seconds(profiler.pid), time.monotonic()
            time.sleep(SECONDS)
            share = (cpu_seconds(profiler.pid) - cpu_before) / (time.monotonic() - before)
            profiler.send_signal(signal.SIGINT)
        result = json.loads(stats.read_text())
    return share, result["tasks"]["chains_read"] / result["duration_seconds"]


def measure_tasks(version: str) -> Iterator[list[str]]:
    with service(version, 10_000) as target:
        for options in ([], ["--tasks"]):
            share, chains = profiled(target, *options)
            yield [version, " ".join(["--mode wall", *options]), f"{share:.1%}", f"{chains:.0f}"]


def measure_dump(tasks: int, *options: str) -> list[str]:
    answers, ends = [], []
    with service(VERSIONS[-1], tasks) as target:
        for _ in range(5):
            start = time.monotonic()
            with subprocess.Popen([str(PROGRAM), "dump", "-p", target, *options], stdout=subprocess.PIPE) as dump:
                assert dump.stdout and dump.stdout.readline().startswith(b"Process")
                answers.append(time.monotonic() - start)
                dump.stdout.read()
            ends.append(time.monotonic() - start)
    medians = [f"{1000 * statistics.median(times):.0f} ms" for times in (answers, ends)]
    return [" ".join(["dump", *options]), str(tasks), *medians]


def measure_accuracy(version: str) -> list[str]:
    """One task alone, whose shares only time can tell. That takes longer than a test may."""
    target = [str(find_python(version)), str(ROOT / "tests/targets/awaits.py"), "alternate"]
    with subprocess.Popen(target, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout and process.stdout.readline()
            options = f"-p {process.pid} -d {ACCURACY_SECONDS} --mode wall --tasks --weight tasks -f folded -o -"
            folded = subprocess.check_output([str(PROGRAM), *options.split()], stderr=subprocess.DEVNULL, text=True)
        finally:
            process.kill()
    lines = folded.splitlines()
    slow, quick = (sum(int(line.split()[-1]) for line in lines if f";{name} " in line) for name in ("slow", "quick"))
    return [version, f"{slow / (slow + quick):.1%}", f"{200 / 220:.1%}"]


def run() -> None:
    print_table(
        "Awaits of 200 ms and 20 ms", ["Python", "The slow one reads", "Truth"], [measure_accuracy(VERSIONS[0])]
    )
    print_table(
        "A busy loop beside 10,000 waiting tasks",
        ["Python", "Options", "Profiler's share of a core", "Chains a second"],
        [row for version in VERSIONS for row in measure_tasks(version)],
    )
    print_table(
        "A dump of one busy process",
        ["Command", "Waiting tasks", "Prints after", "Exits after"],
        [measure_dump(0), measure_dump(0, "--locals"), measure_dump(10_000, "--tasks")],
    )
