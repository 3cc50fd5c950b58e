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
ROUNDS = 8
SECONDS = 1.0
STARTUP = 0.5
ACCURACY_SECONDS = 22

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
    command = ["taskset", "-c", str(LAST_CPU), str(find_python(version)), "-c", SERVICE, str(tasks)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Service(process)
        finally:
            process.kill()


def profiled(target: Service, *options: str) -> tuple[float, float, float]:
    """The target's speed, the profiler's share of a core once it has started, and the chains read each second."""
    with tempfile.TemporaryDirectory() as folder:
        stats = Path(folder) / "stats.json"
        command = [str(PROGRAM), "-p", target.pid, "--mode", "wall", "-o", f"{folder}/out.pb.gz", "--stats", str(stats)]
        with subprocess.Popen(
            ["taskset", "-c", str(FIRST_CPU), *command, *options], stderr=subprocess.DEVNULL
        ) as profiler:
            time.sleep(STARTUP)
            cpu_before, before = cpu_seconds(profiler.pid), time.monotonic()
            speed = target.speed()
            share = (cpu_seconds(profiler.pid) - cpu_before) / (time.monotonic() - before)
            profiler.send_signal(signal.SIGINT)
        result = json.loads(stats.read_text())
    return speed, share, result["tasks"]["chains_read"] / result["duration_seconds"]


def measure_tasks(version: str) -> Iterator[list[str]]:
    with service(version, 10_000) as target:
        rounds = [(target.speed(), profiled(target), profiled(target, "--tasks")) for _ in range(ROUNDS)]
    for index, name in enumerate(["--mode wall", "--mode wall --tasks"]):
        results = [(alone, both[index]) for alone, *both in rounds]
        low, median, high = statistics.quantiles([alone / speed - 1 for alone, (speed, _, _) in results], n=4)
        share = statistics.median(share for _, (_, share, _) in results)
        chains = statistics.median(chains for _, (_, _, chains) in results)
        yield [version, name, f"{median:.1%} ({low:.1%} to {high:.1%})", f"{share:.1%}", f"{chains:.0f}"]


def measure_dump(tasks: int, *options: str) -> list[str]:
    answers, ends = [], []
    with service(VERSIONS[-1], tasks) as target:
        for _ in range(5):
            start = time.monotonic()
            with subprocess.Popen([str(PROGRAM), "dump", "-p", target.pid, *options], stdout=subprocess.PIPE) as dump:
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
        ["Python", "Options", "Target slows by (quartiles)", "Profiler's share of a core", "Chains a second"],
        [row for version in VERSIONS for row in measure_tasks(version)],
    )
    print_table(
        "A dump of one busy process",
        ["Command", "Waiting tasks", "Prints after", "Exits after"],
        [measure_dump(0), measure_dump(0, "--locals"), measure_dump(10_000, "--tasks")],
    )
