"""What --tasks costs beside 10,000 waiting tasks, and how long a dump takes."""

import contextlib
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tools"))

from interpreters import find_python  # noqa: E402

PROGRAM = Path(os.environ.get("PYBPFPROF_BUILD", ROOT / "build")) / "pybpfprof"
VERSIONS = ["3.12", "3.14"]  # Tasks are in a set through 3.13, and in linked lists after.
ROUNDS = 10
SECONDS = 1.0

# One task keeps the loop busy. For each line of input, it prints how many steps it has made, and the time.
SERVICE = """
import asyncio, os, sys, time
steps = 0
async def query(): await asyncio.sleep(10_000)
async def request(): await query()
def answer():
    os.read(0, 1)
    print(steps, time.monotonic(), flush=True)
async def main():
    global steps
    waiting = asyncio.gather(*(request() for _ in range(int(sys.argv[1]))))
    await asyncio.sleep(0.01)
    asyncio.get_running_loop().add_reader(0, answer)
    while True:
        sum(range(2000))
        steps += 1
        await asyncio.sleep(0)
asyncio.run(main())
"""


class Service:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process
        self.pid = str(process.pid)
        self.progress()

    def progress(self) -> tuple[float, float]:
        assert self.process.stdin and self.process.stdout
        print(file=self.process.stdin, flush=True)
        steps, now = map(float, self.process.stdout.readline().split())
        return steps, now

    def speed(self) -> float:
        steps_before, before = self.progress()
        time.sleep(SECONDS)
        steps, now = self.progress()
        return (steps - steps_before) / (now - before)


@contextlib.contextmanager
def service(version: str, tasks: int) -> Iterator[Service]:
    command = [str(find_python(version)), "-c", SERVICE, str(tasks)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Service(process)
        finally:
            process.kill()


def cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def profiled(target: Service, *options: str) -> tuple[float, float, float]:
    """The target's speed, the profiler's share of a core once it has started, and the chains read each second."""
    with tempfile.TemporaryDirectory() as folder:
        stats = Path(folder) / "stats.json"
        command = [str(PROGRAM), "-p", target.pid, "--mode", "wall", "-o", f"{folder}/out.pb.gz", "--stats", str(stats)]
        with subprocess.Popen([*command, *options], stderr=subprocess.DEVNULL) as profiler:
            time.sleep(0.5)
            cpu_before, before = cpu_seconds(profiler.pid), time.monotonic()
            speed = target.speed()
            share = (cpu_seconds(profiler.pid) - cpu_before) / (time.monotonic() - before)
            profiler.send_signal(signal.SIGINT)
        result = json.loads(stats.read_text())
    return speed, share, result["tasks"]["chains_read"] / result["duration_seconds"]


def measure_tasks(version: str) -> None:
    with service(version, 10_000) as target:
        rounds = [(target.speed(), profiled(target), profiled(target, "--tasks")) for _ in range(ROUNDS)]
    for index, name in enumerate(["wall mode", "with --tasks"]):
        results = [(alone, both[index]) for alone, *both in rounds]
        slowdowns = [100 * (alone / speed - 1) for alone, (speed, _, _) in results]
        low, median, high = statistics.quantiles(slowdowns, n=4)
        share = statistics.median(share for _, (_, share, _) in results)
        chains = statistics.median(chains for _, (_, _, chains) in results)
        print(
            f"  Python {version}, {name}: the target slows by {median:.1f}% (quartiles {low:.1f} to {high:.1f}), "
            f"the profiler takes {share:.1%} of a core, {chains:.0f} chains a second"
        )


def measure_dump(tasks: int, *options: str) -> None:
    answers, ends = [], []
    with service(VERSIONS[-1], tasks) as target:
        for _ in range(5):
            start = time.monotonic()
            with subprocess.Popen([str(PROGRAM), "dump", "-p", target.pid, *options], stdout=subprocess.PIPE) as dump:
                assert dump.stdout and dump.stdout.readline().startswith(b"Process")
                answers.append(time.monotonic() - start)
                dump.stdout.read()
            ends.append(time.monotonic() - start)
    answer, end = (1000 * statistics.median(times) for times in (answers, ends))
    print(f"  {' '.join(['dump', *options])}, {tasks} tasks: prints after {answer:.0f} ms, exits after {end:.0f} ms")


def run() -> None:
    print("A busy loop beside 10,000 waiting tasks")
    for version in VERSIONS:
        measure_tasks(version)
    print("Dumps of one process")
    measure_dump(0)
    measure_dump(10_000, "--tasks")


if __name__ == "__main__":
    run()
