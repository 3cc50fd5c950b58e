"""Sleepers, a spinner, and a thread that hashes without the GIL. The last two do a fixed amount of work."""

import hashlib
import threading
import time


def sleeper():
    time.sleep(0.3)


def spinner():
    for _ in range(3000):
        for _ in range(3000):
            pass


def hasher(data):
    for _ in range(8):
        hashlib.sha512(data)


threads = [threading.Thread(target=target) for target in (sleeper, sleeper, spinner)]
threads.append(threading.Thread(target=hasher, args=(b"x" * (16 << 20),)))
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
