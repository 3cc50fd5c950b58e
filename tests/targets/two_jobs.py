"""Spends three parts of its CPU time in heavy() and one in light(). two_jobs.py SECONDS, or without end."""

import sys
import time


def spin(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        for _ in range(20000):
            pass


def heavy(seconds):
    spin(seconds * 0.75)


def light(seconds):
    spin(seconds * 0.25)


if len(sys.argv) > 1:
    heavy(float(sys.argv[1]))
    light(float(sys.argv[1]))
else:
    print("ready", flush=True)
    while True:
        heavy(0.04)
        light(0.04)
