"""What PyTorch's large libraries cost with --native. The topic `sample` has the cost of a native sample."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from common import PROGRAM
from interpreters import CACHE

TOOLS = CACHE / "native-bench" / "bin"
SECONDS = 10

PLAIN = "print(flush=True)\nwhile True: pass"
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
    if not (TOOLS / "torchrun").exists():
        print("Installing PyTorch, once: several gigabytes.", flush=True)
        subprocess.run([sys.executable, "-m", "venv", TOOLS.parent], check=True)
        subprocess.run([TOOLS / "pip", "install", "--quiet", "torch", "numpy"], check=True)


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


def stats_of(folder: Path, pid: int, seconds: float) -> Any:
    options: list[str | Path] = ["--output", folder / "out.pb.gz", "--stats", folder / "stats.json"]
    command = [PROGRAM, "record", "--native", "--duration", str(seconds), "--pid", str(pid), *options]
    subprocess.run(command, check=True, capture_output=True)
    return json.loads((folder / "stats.json").read_text())


def profile_pytorch(folder: Path) -> None:
    def startup(pid: int) -> float:
        return float(min(stats_of(folder, pid, 0.01)["profiler"]["startup_seconds"] for _ in range(3)))

    with running(TOOLS / "python", "-c", TRAINER) as trainer, running(TOOLS / "python", "-c", PLAIN) as plain:
        time.sleep(1)
        stats = stats_of(folder, trainer.pid, SECONDS)
        ratio = startup(trainer.pid) / startup(plain.pid)
    own = stats["profiler"]
    print(f"PyTorch: {stats['samples_taken']} samples, lost {stats['lost']}, marked {stats['degraded']}")
    print(f"  start-up {ratio:.2f} times that for a plain process; {own['cpu_seconds']:.2f} s of CPU")
    print(f"  peak memory {own['peak_resident_bytes'] / 1e6:.0f} MB, and {own['bpf_bytes'] / 1e6:.0f} MB of BPF maps")


def run() -> None:
    install_tools()
    with tempfile.TemporaryDirectory() as folder:
        profile_pytorch(Path(folder))


if __name__ == "__main__":
    run()
