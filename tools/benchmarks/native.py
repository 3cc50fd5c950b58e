"""What a --native sample costs beside py-spy's, and what PyTorch's large libraries cost."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from interpreters import CACHE, find_python

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("PYBPFPROF_BUILD", ROOT / "build")) / "pybpfprof"
TOOLS = CACHE / "native-bench" / "bin"
SECONDS = 5
OUR_RATE, PY_SPY_RATE = 997, 100  # py-spy cannot keep up with much more.

# 50 Python frames, with a call from C after each ten. For each line of input it spins for that many seconds, and
# prints how much of them it lost: the steps of the clock that were too long for one turn of the loop.
SPINNER = """
import sys
from time import perf_counter
def spin(seconds):
    lost, last = 0, perf_counter()
    end = last + seconds
    while last < end:
        now = perf_counter()
        if now - last > 1.5e-6: lost += now - last
        last = now
    return lost
def descend(depth):
    if depth: return descend(depth - 1) if depth % 10 else sorted([depth - 1], key=descend)
    print(flush=True)
    for line in sys.stdin: print(spin(float(line)), flush=True)
descend(48)
"""

TRAINER = """
import torch
model = torch.nn.Sequential(torch.nn.Conv2d(3, 16, 3), torch.nn.ReLU(), torch.nn.Flatten(), torch.nn.Linear(14400, 10))
optimiser = torch.optim.Adam(model.parameters())
images, labels = torch.randn(32, 3, 32, 32), torch.randint(10, (32,))
print(flush=True)
while True:
    optimiser.zero_grad()
    torch.nn.functional.cross_entropy(model(images), labels).backward()
    optimiser.step()
"""


def install_tools() -> None:
    if not (TOOLS / "py-spy").exists():
        print("Installing PyTorch and py-spy, once: several gigabytes.", flush=True)
        subprocess.run([sys.executable, "-m", "venv", TOOLS.parent], check=True)
        subprocess.run([TOOLS / "pip", "install", "--quiet", "torch", "numpy", "py-spy"], check=True)


def reply_of(process: subprocess.Popen[str]) -> str:
    assert process.stdout
    return process.stdout.readline()


@contextmanager
def running(*command: str | Path) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            reply_of(process)
            yield process
        finally:
            process.kill()


def time_lost_by(spinner: subprocess.Popen[str], seconds: float) -> float:
    print(seconds, file=spinner.stdin, flush=True)
    return float(reply_of(spinner))


def cpu_seconds(pid: int) -> float:
    """With its threads and children."""
    seconds = 0.0
    for task in Path(f"/proc/{pid}/task").iterdir():
        seconds += int((task / "schedstat").read_text().split()[0]) / 1e9
        seconds += sum(cpu_seconds(int(child)) for child in (task / "children").read_text().split())
    return seconds


def warm_cost(spinner: subprocess.Popen[str], rate: int, *command: str | Path) -> float:
    """Seconds for each sample: the profiler's CPU time, and the time that the target loses."""
    unprofiled = time_lost_by(spinner, SECONDS)
    arguments = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0))), *command, "--native"]
    arguments += ["--rate", str(rate), "--pid", str(spinner.pid)]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as profiler:
        time_lost_by(spinner, 3)
        before = cpu_seconds(profiler.pid)
        cost = time_lost_by(spinner, SECONDS) - unprofiled + cpu_seconds(profiler.pid) - before
        profiler.send_signal(signal.SIGINT)
        output = profiler.communicate()[0]
    if not re.search(r"[1-9]\d* samples taken|Samples: [1-9]", output):
        raise RuntimeError(f"{command[0]} took no samples:\n{output}")
    return cost / (rate * SECONDS)


def compare_with_py_spy(folder: Path) -> None:
    with running(
        "taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), find_python("3.13"), "-c", SPINNER
    ) as spinner:
        ours = warm_cost(spinner, OUR_RATE, PROGRAM, "record", "--output", folder / "ours.folded")
        theirs = warm_cost(
            spinner, PY_SPY_RATE, TOOLS / "py-spy", "record", "-f", "raw", "-o", folder / "theirs.folded"
        )
    print(f"A warm native sample: {ours * 1e6:.1f} us, {theirs / ours:.0f} times less than py-spy's {theirs * 1e6:.0f}")


def stats_of(folder: Path, pid: int, seconds: float) -> Any:
    options: list[str | Path] = ["--output", folder / "out.pb.gz", "--stats", folder / "stats.json"]
    command = [PROGRAM, "record", "--native", "--duration", str(seconds), "--pid", str(pid), *options]
    subprocess.run(command, check=True, capture_output=True)
    return json.loads((folder / "stats.json").read_text())


def profile_pytorch(folder: Path) -> None:
    def startup(pid: int) -> float:
        return float(min(stats_of(folder, pid, 0.01)["profiler"]["startup_seconds"] for _ in range(3)))

    with running(TOOLS / "python", "-c", TRAINER) as trainer, running(TOOLS / "python", "-c", SPINNER) as plain:
        time.sleep(1)
        stats = stats_of(folder, trainer.pid, 2 * SECONDS)
        ratio = startup(trainer.pid) / startup(plain.pid)
    own = stats["profiler"]
    print(
        f"PyTorch at {OUR_RATE} Hz: {stats['samples_taken']} samples, lost {stats['lost']}, marked {stats['degraded']}"
    )
    print(f"  start-up {ratio:.2f} times that for a plain process; {own['cpu_seconds']:.2f} s of CPU")
    print(f"  peak memory {own['peak_resident_bytes'] / 1e6:.0f} MB, and {own['bpf_bytes'] / 1e6:.0f} MB of BPF maps")


def run() -> None:
    install_tools()
    with tempfile.TemporaryDirectory() as folder:
        compare_with_py_spy(Path(folder))
        profile_pytorch(Path(folder))


if __name__ == "__main__":
    run()
