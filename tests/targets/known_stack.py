"""Spins in outer > middle > spin, for the seconds of CPU time that the argument gives. Says "ready" from there.

Programs that embed Python import it and call outer().
"""

import os
import sys


def spin(seconds):
    end = os.times()[0] + seconds
    os.write(1, b"ready\n")
    while os.times()[0] < end:
        for _ in range(5000):
            pass


def middle(seconds):
    spin(seconds)


def outer(seconds):
    middle(seconds)


if __name__ == "__main__":
    outer(float(sys.argv[1]))
