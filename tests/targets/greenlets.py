"""Greenlets that switch all the time, each in functions of its own; or, with the argument "idle", a hub at rest."""

import sys

import gevent
import greenlet


def work_a(switch):
    sum(range(200))
    switch()


def work_b(switch):
    sum(range(200))
    switch()


def run_a(switch):
    while True:
        work_a(switch)


def run_b(switch):
    while True:
        work_b(switch)


def ready():
    print("ready", flush=True)


if sys.argv[1] == "idle":
    sleepers = [gevent.spawn(gevent.sleep, 1000) for _ in range(100)]
    gevent.spawn_later(0.05, ready)
    gevent.joinall(sleepers)
elif sys.argv[1] == "gevent":
    ready()
    gevent.joinall([gevent.spawn(run_a, gevent.sleep), gevent.spawn(run_b, gevent.sleep)])
else:
    a = greenlet.greenlet(lambda: run_a(b.switch))
    b = greenlet.greenlet(lambda: run_b(a.switch))
    ready()
    a.switch()
