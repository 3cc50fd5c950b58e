"""Threads that end long before the recording does, and one in a forked child. Each runs a function of its name."""

import os
import threading
import time


def spin(seconds):
    end = time.time() + seconds
    while time.time() < end:
        pass


def brief():
    spin(0.15)


def renamed():
    threading.current_thread().name = "renamed-beyond-the-15-bytes-of-the-os"
    spin(0.25)


def in_child():
    spin(0.15)


def run(thread):
    thread.start()
    thread.join()


spin(0.1)
child = os.fork()
if not child:
    run(threading.Thread(target=in_child, name="in-child"))
    os._exit(0)
run(threading.Thread(target=brief, name=b"brief-\xc3\xa9\xe2\x82\xac" if str is bytes else "brief-\xe9\u20ac"))
run(threading.Thread(target=renamed))
os.waitpid(child, 0)
