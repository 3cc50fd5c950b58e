"""Waits for its input's end below calls of every kind, on a stack that spans several data-stack chunks."""

import os
import sys
import threading


def wait(_):
    os.write(1, ("%d %d\n" % (os.getpid(), threading.current_thread().ident)).encode()), os.read(0, 1)


def generator():
    yield sorted([1], key=wait)


def recurse(levels):
    return recurse(levels - 1) if levels else next(generator())


recurse(int(sys.argv[1]))
