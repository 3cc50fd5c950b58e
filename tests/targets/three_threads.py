"""Two threads that compete for the GIL and one that sleeps, for the given number of seconds."""

import sys
import threading
import time

SECRET = "never-in-a-report"


def spin(end):
    count = 0
    while time.time() < end:
        count += 1  # the hot line


def compete(end):
    spin(end)


def doze(end):
    time.sleep(max(0, end - time.time()))


end = time.time() + float(sys.argv[1])
for task in (compete, doze):
    threading.Thread(target=task, args=(end,), name=task.__name__).start()
spin(end)
