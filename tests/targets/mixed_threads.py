"""Sleepers, a spinner, and a thread that compresses without the GIL. The last two do a fixed amount of work."""

import threading
import time
import zlib


def sleeper():
    time.sleep(0.3)


def spinner():
    for _ in range(3000):
        for _ in range(3000):
            pass


def compressor(data):
    for _ in range(8):
        zlib.compress(data)


threads = [threading.Thread(target=target) for target in (sleeper, sleeper, spinner)]
threads.append(threading.Thread(target=compressor, args=(b"x" * (8 << 20),)))
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
