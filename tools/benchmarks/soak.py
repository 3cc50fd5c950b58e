"""Half an hour of `agent --native` in wall mode under churn; and CPython's own tests, with and without the profiler."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from common import PROGRAM, ROOT, Profiler, print_table, session
from interpreters import VERSIONS, find_python

sys.path.insert(0, str(ROOT / "tests" / "live"))
import call_tree  # type: ignore[import-not-found]
from harness import Stacks  # type: ignore[import-not-found]

MINUTES = int(os.environ.get("SOAK_MINUTES", "30"))
CPYTHON_TESTS = ["test_threading", "test_subprocess", "test_asyncio.test_tasks", "test_generators", "test_gc"]

# Process 1: starts each version in turn, for ever, and loads and unloads a library and starts threads in between.
CHURN = """
import _ctypes, ctypes, itertools, subprocess, sys, threading, time
counts = [0, 0]
def churn():
    for command in itertools.cycle({commands}):
        counts[subprocess.call(command) != 0] += 1
        for _ in range(10):
            library = ctypes.CDLL("libsqlite3.so.0")
            thread = threading.Thread(target=library.sqlite3_sleep, args=(20,))
            thread.start(); thread.join()
            _ctypes.dlclose(library._handle)
threading.Thread(target=churn, daemon=True).start()
for line in sys.stdin:
    time.sleep(float(line)); print(*counts, flush=True)
"""


def impossible_periods(windows: Path, programs: dict[str, call_tree.Program]) -> tuple[int, int]:
    """Of the generated programs' stacks; and all of theirs."""
    subprocess.run([PROGRAM, "report", windows, "-o", windows / "all.folded"], check=True, capture_output=True)
    wrong = checked = 0
    for stack, periods in Stacks.read(windows / "all.folded").items():
        frames = [frame for frame in stack if frame.file.endswith(".py") or frame.file.startswith("<")]
        if program := next((programs[frame.file] for frame in frames if frame.file in programs), None):
            checked += periods
            wrong += 0 if program.is_possible(frames) else periods
    return wrong, checked


def soak(folder: Path) -> None:
    programs, commands = {}, []
    for version in VERSIONS:
        script = folder / f"{version}_tree.py"
        programs[str(script)] = call_tree.generate(has_yield_from=version != "2.7")
        script.write_text(programs[str(script)].source)
        commands.append([str(find_python(version)), str(script), "0.05"])
    options = ["--all-python", "--native", "--mode", "wall", "--output-dir", folder / "windows"]
    workload = [sys.executable, "-c", CHURN.format(commands=commands)]
    rows = []
    with session(workload, Profiler("agent", [PROGRAM, "agent", *options]), pinned=False) as running:
        own = Path(f"/proc/{running.profiler_pid}")
        for step in range(1, 7):
            ended, failed = running.ask(MINUTES * 10)
            resident = int(re.findall(r"VmRSS:\s*(\d+)", (own / "status").read_text())[0]) / 1000
            descriptors = len(list((own / "fd").iterdir()))
            rows.append(
                [f"{step * MINUTES / 6:.0f}", f"{resident:.1f}", str(descriptors), f"{ended:.0f}", f"{failed:.0f}"]
            )
    print_table("Soak", ["Minutes", "Resident MB", "Descriptors", "Processes ended well", "Failed"], rows)
    print("\n{} impossible among {} periods checked.".format(*impossible_periods(folder / "windows", programs)))


def cpython_tests(folder: Path, version: str) -> list[str]:
    command = [str(find_python(version)), "-m", "test", *CPYTHON_TESTS]
    profiler = [str(PROGRAM), "-o", str(folder / "out.pb.gz"), "--stats", str(folder / "stats.json"), "--"]
    outcomes = []
    for prefix in ([], profiler):
        output = subprocess.run([*prefix, *command], capture_output=True, text=True, cwd=folder, check=False).stdout
        outcomes.append("; ".join(re.findall(r"^(?:Total tests|Result): (.*)", output, re.MULTILINE)))
    stats = json.loads((folder / "stats.json").read_text())
    return [version, *outcomes, f"{sum(stats['degraded'].values())} of {stats['samples_written']}"]


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        soak(Path(folder))
        rows = [cpython_tests(Path(folder), version) for version in ("3.11", "3.12", "3.13")]
    print_table("CPython's tests", ["Python", "Alone", "Profiled", "Samples with a marker"], rows)
