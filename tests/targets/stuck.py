"""Stands still in known places, beside a spinner if an argument is given. Prints what its variables' reprs are."""

import json
import sys
import threading
import time

first, second = threading.Lock(), threading.Lock()
arrived = threading.Semaphore(0)
deadlock = threading.Event()
expected = {}


class Plain(object):
    pass


class NotAnInt(int):
    pass


def take(one, other):
    with one:
        arrived.release()
        deadlock.wait()
        arrived.release()
        other.acquire()  # deadlocked


def idle():
    arrived.release()
    time.sleep(1000)  # idle


def spin():
    arrived.release()
    count = 0
    while True:
        count += 1


def outer(shared):
    def inner(number, captured, *rest, **options):
        nothing, truth, ratio, whole, tiny = None, True, 2.5, 3.0, 1e-30
        negative, large = -(2**40), 2**100 + 1
        text, raw, wide = "two\nlines", b"\x00\xff", b"\xe2\x82\xac".decode("utf-8")
        pair, single, nested, table, members = (1, "a"), (1,), [[1, 2], {}], {"key": 1.5}, {7}
        members.update([8])
        members.remove(8)
        deleted = captured = shared + 1
        del deleted
        expected.update((name, repr(value)) for name, value in locals().items())
        long_text, long_list, huge, plain, subclass = "x" * 1000, list(range(100)), 2**500, Plain(), NotAnInt(5)
        escape = "\x1b[31m"
        loop = []
        loop.append(loop)
        read = lambda: captured  # noqa: E731
        arrived.release()
        time.sleep(1000)
        return (nothing, truth, ratio, whole, tiny, negative, large, text, raw, wide, pair, single, nested, table), (
            (long_text, long_list, huge, plain, subclass, escape, read)
        )

    inner(42, "stale", 1, 2, flag=False)


def generator(value):
    arrived.release()
    yield time.sleep(1000)


def start(name, function, *arguments):
    thread = threading.Thread(target=function, args=arguments, name=name)
    thread.daemon = True
    thread.start()
    arrived.acquire()
    return thread


start("left", take, first, second)
start("right", take, second, first)
deadlock.set()
arrived.acquire()
arrived.acquire()
for number in range(20):
    start("idle-%d" % number, idle)
# Too many attributes for the keys that instances share.
vars(start("values", outer, 7)).update(("attribute%d" % number, number) for number in range(40))
vars(start("generator", list, generator("in a generator")))  # A dict that still shares them.
if sys.argv[1:]:
    start("spinner", spin)
print(json.dumps(expected))
sys.stdout.flush()
sys.stdin.read()
