"""What the benchmarks share: the program, the peers, and a PID namespace that holds a workload and one profiler."""

import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from interpreters import CACHE, find_python

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("PYBPFPROF_BUILD", ROOT / "build")) / "pybpfprof"
TOOLS = Path(sys.executable).parent
FIRST_CPU, LAST_CPU = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
OTEL_VARIABLE = "OTEL_EBPF_PROFILER"


# Whether it samples in a timer interrupt, stops its target, or reads it while it runs.
Kind = Literal["timer", "stops", "reads"]


@dataclass(frozen=True)
class Profiler:
    name: str
    command: Sequence[object]  # The workload is process 1. The profile goes to the file `out`.
    kind: Kind = "timer"
    ready: str = ""  # What it prints once it samples, if its start is slow.
    needs_tracefs: bool = False


def ours(rate: int, *options: object) -> Profiler:
    target = [] if "--all-python" in options else ["-p", 1]
    command = [PROGRAM, *target, "-r", rate, *options, "-f", "folded", "-o", "out", "--stats", "stats.json"]
    return Profiler(" ".join(map(str, ["pybpfprof", *options])), command)


def py_spy(rate: int, *options: str) -> Profiler:
    command = [TOOLS / "py-spy", "record", "-p", 1, "-r", rate, "-f", "raw", "-o", "out", *options]
    return Profiler(" ".join(["py-spy", *options]), command, "reads" if "--nonblocking" in options else "stops")


def austins(rate: int) -> list[Profiler]:
    options = ["-i", 1_000_000 // rate, "-o", "out", "-p", 1]
    return [
        Profiler(subprocess.check_output([program, "--version"], text=True).strip(), [program, *options], "reads")
        for program in (CACHE / "austin" / "bin" / "austin", TOOLS / "austin")
    ]


def standard_library(rate: int) -> Profiler:
    command = [find_python("3.15"), "-m", "profiling.sampling", "attach", "-r", rate, "--collapsed", "-o", "out", 1]
    return Profiler("profiling.sampling", command, "reads")


def opentelemetry(rate: int) -> list[Profiler]:
    """Empty unless the variable names a build of it; docs/performance.md says what that must do."""
    if program := os.environ.get(OTEL_VARIABLE):
        return [Profiler("OpenTelemetry", [program, "-rate", rate, "-o", "out"], ready="ready", needs_tracefs=True)]
    return []


def cpu_seconds(pid: int) -> float:
    """Of the process and its children, to the nanosecond."""
    tasks = list(Path(f"/proc/{pid}/task").iterdir())
    own = sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9
    return own + sum(cpu_seconds(int(child)) for task in tasks for child in (task / "children").read_text().split())


def memory_bytes(pid: int) -> int:
    """The peak resident size, and the BPF maps and programs."""
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024
    descriptions = [path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir()]
    # The same map can be open twice.
    objects = {pair[::-1] for text in descriptions for pair in re.findall(r"memlock:\s*(\d+)\s+(\w+_id:\s*\d+)", text)}
    return peak + sum(int(size) for _, size in objects)


@dataclass
class Session:
    workload: subprocess.Popen[str]
    folder: Path
    profiler_pid: int = 0

    def ask(self, request: object) -> list[float]:
        """Workloads answer each line with a line of numbers."""
        assert self.workload.stdin and self.workload.stdout
        print(request, file=self.workload.stdin, flush=True)
        return [float(word) for word in self.workload.stdout.readline().split()]

    def entering(self) -> list[object]:
        return ["nsenter", "--target", only_child(self.workload.pid), "--pid", "--mount"]

    def run_beside(self, *command: object) -> None:
        subprocess.run(list(map(str, [*self.entering(), *command])), check=True, capture_output=True)

    def stop_profiler(self) -> str:
        """Returns its profile."""
        os.kill(self.profiler_pid, signal.SIGINT)
        while Path(f"/proc/{self.profiler_pid}").exists():
            time.sleep(0.05)
        return (self.folder / "out").read_text(errors="replace")


@contextmanager
def session(workload: Sequence[object], profiler: Profiler | None, pinned: bool = True) -> Iterator[Session]:
    """Starts the workload as process 1 of a new PID namespace, then the profiler beside it."""
    with tempfile.TemporaryDirectory() as folder:
        pin = ["taskset", "-c", LAST_CPU] if pinned else []
        command = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child", *pin, *workload]
        pipe = subprocess.PIPE
        with subprocess.Popen(list(map(str, command)), stdin=pipe, stdout=pipe, text=True, cwd=folder) as process:
            started = Session(process, Path(folder))
            try:
                started.ask(0)
                if profiler:
                    attach(started, profiler, pinned)
                yield started
            finally:
                process.kill()


def only_child(pid: int) -> int:
    while not (children := Path(f"/proc/{pid}/task/{pid}/children").read_text()):
        time.sleep(0.01)
    return int(children)


def attach(started: Session, profiler: Profiler, pinned: bool) -> None:
    script = "mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing; " * profiler.needs_tracefs
    script += f"cd {started.folder}; exec {shlex.join(map(str, profiler.command))} >log 2>&1"
    pin = ["taskset", "-c", FIRST_CPU] if pinned else []
    launcher = subprocess.Popen(list(map(str, [*pin, *started.entering(), "sh", "-c", script])))
    started.profiler_pid = only_child(launcher.pid)
    started.ask(1.5)
    while profiler.ready and launcher.poll() is None:
        is_ready = profiler.ready in (started.folder / "log").read_text()
        started.ask(3 if is_ready else 1)
        if is_ready:
            break
    if launcher.poll() is not None:
        raise RuntimeError(f"{profiler.name} ended:\n{(started.folder / 'log').read_text()}")


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """As Markdown."""
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
