"""How long the first look at a process takes, with its interpreter's file, as `doctor -p` reports it."""

import re
import statistics
import subprocess
import sys

from common import PROGRAM
from interpreters import VERSIONS, find_python

RUNS = 5
# Without privileges doctor leaves out its trial recordings.
UNPRIVILEGED = ["setpriv", "--bounding-set=-bpf,-sys_admin"]


def milliseconds(pid: int) -> float:
    command = [*UNPRIVILEGED, str(PROGRAM), "doctor", "-p", str(pid)]
    report = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    found = re.search(r"inspected in ([\d.]+) ms\n +ok +interpreter", report)
    if not found:
        sys.exit(report)
    return float(found[1])


def run() -> None:
    for version in VERSIONS:
        command = [*UNPRIVILEGED, str(find_python(version)), "-uc", "import sys; print(''); sys.stdin.read()"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
            assert target.stdout
            target.stdout.readline()
            print(f"Python {version:6}{statistics.median(milliseconds(target.pid) for _ in range(RUNS)):6.2f} ms")
