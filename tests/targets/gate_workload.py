"""Six stages of equal cost, in a child process. The argument multiplies the work of `parse` alone."""

import os
import sys

STEPS = 200000
STAGE = "def {}(steps):\n    total = 0\n    for step in range(steps):\n        total += step % 7\n"
NAMES = ["read", "parse", "check", "plan", "render", "write"]

for name in NAMES:
    exec(compile(STAGE.format(name), "stages.py", "exec"))


def main(factor):
    for _ in range(20):
        for name in NAMES:
            globals()[name](int(STEPS / 20 * (factor if name == "parse" else 1)))


if os.fork() == 0:
    main(float(sys.argv[1]))
else:
    os.wait()
