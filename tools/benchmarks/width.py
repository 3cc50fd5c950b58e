"""How the cost of each command grows with its input. Ten times the input may cost ten times as much, and no more."""

import json
import resource
import subprocess
import tempfile
import time
from pathlib import Path

from common import PROGRAM, ours, print_table, session
from interpreters import find_python
from sample import RATE, Workload
from views import measure, write_stacks

PYTHON = find_python("3.13")
SECONDS = 2

# Each target takes its size from `count`.
FUNCTIONS = """
functions = [eval(compile("lambda: [0 for _ in range(500)]", f"file_{i}", "eval")) for i in range(count)]
end = time.time() + seconds
while time.time() < end:
    for function in functions: function()
"""
IMPORTS = """
sys.path.insert(0, f"modules_{count}")
os.mkdir(sys.path[0])
for i in range(count):
    with open(f"{sys.path[0]}/m{i}.py", "w") as file:
        file.write("".join(f"class C{n}:\\n  size = sum(range(500))\\n  def f(self): pass\\n" for n in range(10)))
for i in range(count): __import__(f"m{i}")
"""
# The threads, or the processes, together do the same work, however many there are.
WORKER = """
def work():
    while time.time() < end:
        time.sleep(count / 2000); sum(range(5000))
"""
THREADS = f"""{WORKER}
end = time.time() + seconds
for _ in range(count): threading.Thread(target=work, daemon=True).start()
"""
PROCESSES = f"""{WORKER}
end = time.time() + seconds
for _ in range(count):
    if os.fork() == 0: work(); os._exit(0)
"""
TASKS = """
import asyncio
async def main(): await asyncio.gather(*(asyncio.sleep(seconds) for _ in range(count)))
threading.Thread(target=asyncio.run, args=(main(),), daemon=True).start()
"""


def command_for(source: str, count: int, seconds: float) -> list[object]:
    return [PYTHON, "-c", f"import os, sys, threading, time\ncount, seconds = {count}, {seconds}\n{source}"]


def stacks(folder: Path) -> None:
    rows = []
    for version in ("3.13", "3.11"):
        for depth, generators in [(10, False), (200, False), (2000, False), (200, True)]:
            cost = Workload(str(folder), version, depth, generators).cost_under(ours(RATE), seconds=2)
            above = cost.total - cost.floor
            kind = f"{depth} {'generators' if generators else 'frames'}"
            rows.append([version, kind, f"{above:.1f}", f"{above / depth * 1000:.0f}"])
    print_table("Cost above the timer", ["Python", "Stack", "Microseconds a sample", "Nanoseconds a frame"], rows)


def launched(folder: Path) -> None:
    rows = []
    for title, source, counts, options in [
        ("functions, at 10 kHz", FUNCTIONS, [1000, 10_000, 100_000], ["-r", 9973]),
        ("imports", IMPORTS, [50, 500, 5000], []),
    ]:
        for count in counts:
            command = [PROGRAM, *options, "--stats", "stats.json", "--", *command_for(source, count, SECONDS)]
            subprocess.run(list(map(str, command)), check=True, capture_output=True, cwd=folder)
            stats = json.loads((folder / "stats.json").read_text())
            own = stats["profiler"]
            figures = [f"{own['cpu_seconds'] * 1e3:.0f}", f"{own['peak_resident_bytes'] / 1e6:.0f}"]
            rows.append([f"{count:,} {title}", *figures, f"{sum(stats['lost'].values()) / stats['samples_taken']:.2%}"])
    print_table("A command, with the default outputs", ["Target", "Profiler's CPU, ms", "Resident MB", "Lost"], rows)


def attached(title: str, source: str, counts: list[int], commands: list[str]) -> None:
    def children_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    rows = [[command] for command in commands]
    answer = "for line in sys.stdin: print(0, flush=True)"
    for count in counts:
        with session(command_for(source + answer, count, 1000), None, pinned=False) as running:
            for row in rows:
                began, before = time.perf_counter(), children_seconds()
                running.run_beside("env", "-C", running.folder, PROGRAM, *row[0].split())
                row.append(f"{(children_seconds() - before) * 1e3:.0f} / {(time.perf_counter() - began) * 1e3:.0f}")
    print_table(f"CPU / elapsed milliseconds, by the number of {title}", ["", *(f"{n:,}" for n in counts)], rows)


def stored(folder: Path) -> None:
    endings = ["txt", "pprof", "folded", "html", "svg", "speedscope.json", "pstats"]
    commands = [f"report in.pb.gz -o out.{ending}" for ending in endings]
    commands += ["report in.pb.gz --focus method_1 --inverted -o out.html", "report runs -o out.pb.gz"]
    commands += ["diff runs runs", "diff runs runs -o out.html"]
    rows, sizes = [[command] for command in commands], [1000, 10_000, 100_000]
    (folder / "runs").mkdir()
    for run in range(5):
        (folder / "runs" / f"{run}.pb.gz").symlink_to("../in.pb.gz")
    for size in sizes:
        write_stacks(folder / "in.folded", size)
        measure(PROGRAM, "report", folder / "in.folded", "-o", folder / "in.pb.gz")
        for row in rows:
            row.append("{:.2f} s, {:.0f} MB".format(*measure("env", "-C", folder, PROGRAM, *row[0].split())))
    print_table("By the number of stacks; `runs` holds five", ["", *(f"{size:,}" for size in sizes)], rows)


def timelines(folder: Path) -> None:
    rows, header = [[ending] for ending in ("trace.json", "pftrace")], [""]
    for seconds in (0.5, 5):
        options = ["-r", 20_000, "--timeline", "-o", "in.pb.gz", "--stats", "stats.json"]
        command = [PROGRAM, *options, "--", *command_for(FUNCTIONS, 1000, seconds)]
        subprocess.run(list(map(str, command)), check=True, capture_output=True, cwd=folder)
        header.append(f"{json.loads((folder / 'stats.json').read_text())['samples_written']:,}")
        for row in rows:
            cost = measure(PROGRAM, "report", folder / "in.pb.gz", "-o", folder / f"out.{row[0]}")
            row.append("{:.2f} s, {:.0f} MB".format(*cost))
    print_table("Timelines, by the number of samples", header, rows)


def run() -> None:
    recordings = [f"-d {SECONDS} {options}" for options in ("", "--mode wall", "--mode wall --native", "--mode gil")]
    agent = f"agent -d {SECONDS} --interval 1s --output-dir windows"
    top = f"top -d {SECONDS}"
    with tempfile.TemporaryDirectory() as name:
        stacks(Path(name))
        launched(Path(name))
        stored(Path(name))
        timelines(Path(name))
    attached(
        "threads", THREADS, [10, 100, 1000], [f"{words} -p 1" for words in (*recordings, top, "dump", "dump --locals")]
    )
    attached(
        "processes",
        PROCESSES,
        [10, 100, 1000],
        [f"{words} --all-python" for words in (*recordings, top, "dump", agent)],
    )
    attached("tasks", TASKS, [1000, 10_000, 100_000], [f"{recordings[1]} --tasks -p 1", "dump --tasks -p 1"])
