"""What the other targets share. They run on every supported version."""

import sys
import time

cpu_time = getattr(time, "thread_time", None) or getattr(time, "process_time", None) or time.clock


def burn(seconds):
    end = cpu_time() + seconds
    while cpu_time() < end:
        for _ in range(200):
            pass


def say(word):
    sys.stdout.write("%s\n" % word)
    sys.stdout.flush()
