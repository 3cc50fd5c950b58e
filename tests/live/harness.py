"""Runs build/pybpfprof as a user would, and reads what it writes."""

import json
import os
import re
import subprocess
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PYBPFPROF_BUILD", ROOT / "build"))
PROGRAM = BUILD / "pybpfprof"
TARGETS = ROOT / "tests" / "targets"

# --all-python may only ever see processes that a test started.
OWN_PID_NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]


def run(*arguments, status=0, prefix=(), **options):
    """Runs the program to its end, and checks its exit status."""
    command = [str(part) for part in (*prefix, PROGRAM, *arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == status, f"exit status {result.returncode}\n{result.stdout}\n{result.stderr}"
    return result


class Frame(NamedTuple):
    name: str
    file: str = ""  # A native frame's library.
    line: int = 0

    @classmethod
    def parse(cls, text):
        match = re.fullmatch(r"(.*?) \(([^(].*?)(?::(\d+))?\)", text)
        return cls(match[1], match[2], int(match[3] or 0)) if match else cls(text)


class Stacks(Counter):
    """Sampling periods by stack. A stack is a tuple of Frames, root first."""

    @classmethod
    def read(cls, folded):
        stacks = cls()
        for line in Path(folded).read_text().splitlines():
            frames, count = line.rsplit(" ", 1)
            stacks[tuple(map(Frame.parse, frames.split(";")))] += int(count)
        return stacks

    def where(self, test):
        return Stacks({stack: count for stack, count in self.items() if test(stack)})

    def under(self, name):
        """The stacks that have a frame of this name."""
        return self.where(lambda stack: any(frame.name == name for frame in stack))


@dataclass
class Recording:
    stacks: Stacks
    stats: dict
    stdout: str
    stderr: str


def output_options(folder):
    return ["-o", folder / "out.folded", "-o", folder / "out.pb.gz", "--stats", folder / "stats.json"]


def read_recording(folder, stdout="", stderr=""):
    return Recording(
        Stacks.read(folder / "out.folded"), json.loads((folder / "stats.json").read_text()), stdout, stderr
    )


def record(folder, *arguments, **options):
    """Records into out.folded, out.pb.gz and stats.json in `folder`."""
    result = run("record", *output_options(folder), *arguments, **options)
    return read_recording(folder, result.stdout, result.stderr)


def is_sampling(pid):
    """Whether the profiler has reached its main loop, in which it waits in ppoll."""
    ppoll = {"x86_64": "271", "aarch64": "73"}[os.uname().machine]
    call = Path(f"/proc/{pid}/syscall").read_text().split()
    return call[0] == ppoll and int(call[2], 16) > 1  # The wait for its first inspections watches one descriptor.


def start_recording(spawn, folder, *arguments):
    """Like record(), in the background. Returns the process once it samples."""
    profiler = spawn(PROGRAM, "record", *output_options(folder), *arguments)
    while not is_sampling(profiler.pid):
        assert profiler.poll() is None
        time.sleep(0.01)
    return profiler
