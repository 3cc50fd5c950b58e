"""What the agent costs with 200 processes, and whether its memory stays flat under churn."""

import contextlib
import ctypes
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from common import PROGRAM, ROOT

CPUS = os.cpu_count() or 1
WORKERS = 200
SHORT_PROCESSES = 100_000

# Serves a 5 ms request, 30 frames deep and along varying paths, often enough for all to use half of the machine.
WORKER = f"""
import os, random, time
def leaf():
    end = time.process_time() + 0.005
    while time.process_time() < end: sum(range(500))
def left(depth): return random.choice([left, right])(depth - 1) if depth else leaf()
def right(depth): return left(depth - 1) if depth else leaf()
def framework(depth): return framework(depth - 1) if depth else left(6)
print(flush=True)
os.read(0, 1)  # Until all have started.
while True:
    time.sleep(random.uniform(0, 2) * 0.005 * {WORKERS} / ({CPUS} / 2))
    framework(22)
"""

FORKER = """
import os, sys
for _ in range(int(sys.argv[1])):
    if os.fork() == 0: os._exit(0)
    os.wait()
"""


class Sink(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(200)
        self.end_headers()


class Agent:
    def __init__(self, pid: int, stats: Path) -> None:
        self.proc = Path(f"/proc/{pid}")
        self.stats = stats

    def descriptor_total(self, field: str) -> int:
        descriptions = set()  # The same map can be open twice.
        for path in (self.proc / "fdinfo").iterdir():
            with contextlib.suppress(OSError):  # A connection may close meanwhile.
                descriptions.add(path.read_text().partition("ino:")[2])
        return sum(map(int, re.findall(rf"^{field}:\s*(\d+)", "".join(descriptions), re.MULTILINE)))

    def user_space_seconds(self) -> float:
        clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(int(self.proc.name), ctypes.byref(clock))
        return time.clock_gettime(clock.value)

    def bpf_seconds(self) -> float:
        return self.descriptor_total("run_time_ns") / 1e9

    def megabytes(self, field: str = "VmRSS") -> float:
        """With the BPF maps and programs."""
        resident = int(re.findall(rf"{field}:\s*(\d+)", (self.proc / "status").read_text())[0]) * 1024
        return (resident + self.descriptor_total("memlock")) / 1e6

    def count(self, name: str) -> int:
        return int(json.loads(self.stats.read_text())[name]) if self.stats.exists() else 0

    def await_window(self) -> None:
        seen = self.count("windows")
        while self.count("windows") == seen:
            if not self.megabytes():
                raise RuntimeError("the agent ended")
            time.sleep(0.05)


@contextlib.contextmanager
def running_agent(*options: str) -> Iterator[Agent]:
    with tempfile.TemporaryDirectory() as folder, HTTPServer(("127.0.0.1", 0), Sink) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        stats = Path(folder, "stats.json")
        outputs = [
            "--output-dir",
            folder,
            "--stats",
            str(stats),
            "--pyroscope",
            f"http://127.0.0.1:{server.server_port}",
        ]
        process = subprocess.Popen([PROGRAM, "agent", "--all-python", *outputs, *options], stderr=subprocess.DEVNULL)
        try:
            agent = Agent(process.pid, stats)
            agent.await_window()
            yield agent
        finally:
            process.terminate()
            process.wait()
            server.shutdown()


@contextlib.contextmanager
def timing_bpf_programs() -> Iterator[None]:
    """The kernel times BPF programs for as long as the descriptor from BPF_ENABLE_STATS is open."""
    number = {"x86_64": 321, "aarch64": 280}[platform.machine()]
    descriptor = ctypes.CDLL(None, use_errno=True).syscall(number, 32, ctypes.byref(ctypes.c_uint32(0)), 4)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), "BPF_ENABLE_STATS")
    try:
        yield
    finally:
        os.close(descriptor)


def steady_cost() -> None:
    workers = []
    gate, opener = os.pipe()
    for number in range(WORKERS):
        environment = {"OTEL_SERVICE_NAME": f"service-{number % 20}"}
        command = [sys.executable, "-Sc", WORKER]
        workers.append(subprocess.Popen(command, stdin=gate, stdout=subprocess.PIPE, env=environment))
        os.read(workers[-1].stdout.fileno(), 1)  # type: ignore[union-attr]
    os.close(opener)
    with timing_bpf_programs(), running_agent() as agent:
        start, own, bpf, samples = (
            time.monotonic(),
            agent.user_space_seconds(),
            agent.bpf_seconds(),
            agent.count("samples_written"),
        )
        agent.await_window()
        agent.await_window()
        machine = (time.monotonic() - start) * CPUS
        own, bpf = (agent.user_space_seconds() - own) / machine, (agent.bpf_seconds() - bpf) / machine
        samples = agent.count("samples_written") - samples
        print(f"{WORKERS} processes of 20 services, {CPUS} CPUs, {samples} samples in two windows")
        print(f"  CPU     {own + bpf:.3%} of the machine: {own:.3%} agent, {bpf:.3%} BPF programs (goal: under 0.3%)")
        print(f"  memory  {agent.megabytes('VmHWM'):.1f} MB at the peak, BPF maps included (goal: under 60 MB)")
    for worker in workers:
        worker.kill()
        worker.communicate()


def memory_through(title: str, command: list[str], *options: str) -> None:
    """Runs the command on two CPUs, five times over."""
    with running_agent("--interval", "500ms", *options) as agent:
        sizes = []
        for _ in range(5):
            for process in [subprocess.Popen(command) for _ in range(2)]:
                process.wait()
            agent.await_window()
            sizes.append(agent.megabytes())
        steps = ", ".join(f"{size:.1f}" for size in sizes)
        print(f"{title}, {agent.count('samples_written')} samples")
        print(f"  memory  {steps} MB after each fifth; last / first = {sizes[-1] / sizes[0]:.2f}")


def run() -> None:
    subprocess.run(["unshare", "--pid", "--fork", "--mount-proc", "--kill-child", sys.executable, __file__], check=True)


if __name__ == "__main__":
    if os.getpid() != 1:  # --all-python may see only what the benchmark starts.
        run()
    else:
        steady_cost()
        memory_through(
            f"{SHORT_PROCESSES:,} short processes", [sys.executable, "-Sc", FORKER, str(SHORT_PROCESSES // 10)]
        )
        endless_code = [sys.executable, str(ROOT / "tests/targets/endless_code.py"), "4"]
        memory_through("New code without end, at 997 Hz", endless_code, "--rate", "997")
