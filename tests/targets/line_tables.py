"""Prints for code of the standard library its first line, its table, and the interpreter's positions and lines."""

import binascii
import dis
import os
import sys

UNIT = 2 if sys.version_info[:2] == (3, 10) else 1  # Of f_lasti.


def positions(code):
    if hasattr(code, "co_lines"):
        ranges = [(start, end, line) for start, end, line in code.co_lines() if line is not None and end > start]
    else:
        starts = list(dis.findlinestarts(code))
        ends = [start for start, _ in starts[1:]] + [len(code.co_code)]
        ranges = [(start, end, line) for (start, line), end in zip(starts, ends) if end > start]
    for start, end, line in ranges:
        yield start // UNIT, line
        yield (end - 1) // UNIT, line


def show(code):
    table = code.co_linetable if hasattr(code, "co_linetable") else code.co_lnotab
    pairs = " ".join("%d %d" % pair for pair in positions(code))
    print("%d x%s %s" % (code.co_firstlineno, binascii.hexlify(table).decode(), pairs))
    for constant in code.co_consts:
        if isinstance(constant, type(code)):
            show(constant)


for module in ("argparse", "difflib", "inspect", "tarfile"):
    with open(os.path.join(os.path.dirname(os.__file__), module + ".py"), "rb") as source:
        show(compile(source.read(), module, "exec"))
