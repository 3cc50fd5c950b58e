"""A thread that never wakes, one that naps, and the main one in known_stack."""

import threading
import time

import known_stack


def blocked_from_the_start():
    lock.acquire()


def napper():
    while True:
        time.sleep(0.02)


lock = threading.Lock()
lock.acquire()
for work in (blocked_from_the_start, napper):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.1)
known_stack.outer(600)
