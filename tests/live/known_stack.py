"""Runs targets/known_stack.py in unusual places, and knows the truth about it."""

import os
import struct
from pathlib import Path

from harness import TARGETS
from interpreters import find_python

SCRIPT = TARGETS / "known_stack.py"
DEBIAN_PYTHON = Path("/usr/bin/python3")
IN_GUEST = "pybpfprof.guest" in Path("/proc/cmdline").read_text().split()
SECONDS = 1 if IN_GUEST else 0.2
FOR_EVER = 600
SPIN_LINES = range(10, 16)


def call_of_outer(seconds=SECONDS):
    return f"import sys; sys.path.append({str(TARGETS)!r}); import known_stack; known_stack.outer({seconds})"


def home_of(python):
    """The environment in which a copy or a host of this interpreter finds its standard library."""
    return {**os.environ, "PYTHONHOME": str(python.parents[1]), "PYTHONDONTWRITEBYTECODE": "1"}


def library_of(python):
    return next(python.parents[1].glob("lib/libpython*.so.1.0"))


def claiming_version(path, hexversion):
    """A working copy of 3.15 whose runtime gives another PY_VERSION_HEX."""
    python = find_python("3.15")
    image = python.read_bytes()
    cookie = image.index(b"xdebugpy" + bytes([0xF0])) + 8
    path.write_bytes(image[:cookie] + struct.pack("<Q", hexversion) + image[cookie + 8 :])
    path.chmod(0o755)
    return path


def start(spawn, *command, **options):
    """Starts a command that ends in known_stack.py, and returns once it spins."""
    process = spawn(*command, **options)
    assert process.stdout.readline() == "ready\n"
    return process


def check(stacks):
    """It was sampled, and each of its stacks has the right callers, file and lines."""
    spinning = stacks.under("spin")
    assert spinning, stacks
    for stack in spinning:
        outer, middle, spin = [frame for frame in stack if frame.file.endswith(SCRIPT.name)][-3:]
        assert [(outer.name, outer.line), (middle.name, middle.line)] == [("outer", 23), ("middle", 19)], stack
        assert spin.name == "spin" and spin.line in SPIN_LINES, stack


def check_each_process(recording):
    """The same for each of a recording's several processes."""
    assert recording.stats["processes"]
    for process in recording.stats["processes"]:
        root = f"[process {process['pid']} "
        check(recording.stacks.where(lambda stack, root=root: stack[0].name.startswith(root)))


def smallest_capabilities(*more):
    """What docs/support.md says that a recording needs on this machine."""
    restricted = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2
    return ["CAP_BPF", "CAP_PERFMON", *["CAP_SYS_ADMIN"] * restricted, *more]
