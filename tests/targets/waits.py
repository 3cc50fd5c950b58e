"""Ways to wait. The first argument names the function to run."""

import fcntl
import gc
import os
import select
import socket
import subprocess
import sys
import tempfile
import threading
import time

from burn import burn, say

try:
    import queue
except ImportError:
    import Queue as queue


def in_background(function, *arguments):
    thread = threading.Thread(target=function, args=arguments)
    thread.daemon = True
    thread.start()
    return thread


def short_sleep():
    time.sleep(0.3)


def long_sleep():
    time.sleep(0.7)


def on_lock(lock):
    lock.acquire()


def on_socket(timeout):
    ours, _theirs = socket.socketpair()
    ours.settimeout(timeout)
    ours.recv(1)


def on_socket_with_timeout():
    on_socket(1000)


def on_pipe():
    os.read(os.pipe()[0], 1)


def on_select():
    select.select([os.pipe()[0], os.pipe()[0]], [], [])


def on_child():
    reader, _writer = os.pipe()
    subprocess.Popen(["cat"], stdin=reader, close_fds=True).wait()


def on_file_lock():
    with tempfile.NamedTemporaryFile() as file, open(file.name) as again:
        fcntl.flock(file, fcntl.LOCK_EX)
        fcntl.flock(again, fcntl.LOCK_EX)


def pool_worker():
    queue.Queue().get()


def parked():
    held = threading.Lock()
    held.acquire()
    in_background(on_lock, held)
    in_background(on_socket, None)
    for function in (on_socket_with_timeout, on_pipe, on_select, on_child, on_file_lock, pool_worker):
        in_background(function)
    time.sleep(0.2)
    say("ready")
    while True:
        short_sleep()
        long_sleep()


def hog():
    while True:
        pass


def victim():
    while True:
        time.sleep(0.0005)


def gil_hog():
    in_background(hog)
    in_background(victim)
    say("ready")
    time.sleep(1000)


def sleeps_with_the_gil():
    import ctypes

    while True:
        ctypes.PyDLL(None).usleep(50000)
        time.sleep(0.001)


def gil_sleeper():
    in_background(sleeps_with_the_gil)
    in_background(victim)
    say("ready")
    time.sleep(1000)


def spin():
    say("ready")
    hog()


def collector():
    live = [[] for _ in range(300000)]
    for _ in range(30):
        gc.collect()
    gc.disable()
    burn(0.1)
    return live


def quick_wait(ours):
    ours.send(b"x")
    ours.recv(1)


def rare_wait():
    time.sleep(0.004)


def ping_pong():
    """Thousands of tiny waits hide a few long ones. At its end it says how long those took."""
    ours, theirs = socket.socketpair()
    if os.fork() == 0:
        ours.close()
        while theirs.recv(1):
            theirs.send(b"x")
        os._exit(0)
    began = time.time()
    slept = 0
    while time.time() < began + 3:
        for _ in range(100):
            quick_wait(ours)
        before = time.time()
        rare_wait()
        slept += time.time() - before
    say("%f %f" % (slept, time.time() - began))


globals()[sys.argv[1]]()
