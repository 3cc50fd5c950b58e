"""Python, C, Python, C. Usage: interleaved.py FOLDER_OF_NESTED CALLER LEAF [DEPTH]. Runs on 2.7 too."""

import os
import sys

sys.path.insert(0, sys.argv[1])
import nested

caller, leaf = getattr(nested, sys.argv[2]), getattr(nested, sys.argv[3])


def innermost():
    if leaf is nested.block:
        os.write(1, b"ready\n")
    start = sum(os.times()[:2])
    leaf()
    while leaf is not nested.block and sum(os.times()[:2]) < start + 0.15:
        leaf()


def helper():
    innermost()


def callback():
    nested.call(helper)


def main(depth):
    if depth:
        nested.call(lambda: main(depth - 1))
    else:
        caller(callback)


main(int(sys.argv[4]) if len(sys.argv) > 4 else 0)
