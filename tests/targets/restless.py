"""Threads that never stay anywhere. Each function calls only its own partner, and each pair of locals is equal."""

import sys
import threading
import time


def leaf_a(one):
    other = one
    time.sleep(0.002)
    return other


def leaf_b(one):
    other = one
    time.sleep(0.002)
    return other


def call_a(count):
    leaf_a("a%d" % count)


def call_b(count):
    leaf_b("b%d" % count)


def nap():
    count = 0
    while True:
        count += 1
        call_a(count)
        call_b(count)


def ping(depth):
    return depth and pong(depth - 1)


def pong(depth):
    return depth and ping(depth - 1)


def recurse():
    while True:
        ping(30)


thread = threading.Thread(target=globals()[sys.argv[1]], name="restless")
thread.daemon = True
thread.start()
print("ready")
sys.stdout.flush()
sys.stdin.read()
