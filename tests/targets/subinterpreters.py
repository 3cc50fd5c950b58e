"""Two threads, each in an interpreter of its own, whose functions differ in nothing but their names."""

import sys
import threading

try:
    import _interpreters as interpreters
except ImportError:
    import _xxsubinterpreters as interpreters

SOURCE = """
import time
def NAME_spin():
    for _ in range(20000):
        pass
def NAME_sleep():
    time.sleep(0.002)
def NAME():
    for _ in range(40):
        NAME_spin()
        NAME_sleep()
NAME()
"""


def run(interpreter, name):
    failure = interpreters.run_string(interpreter, SOURCE.replace("NAME", name))
    assert not failure, failure


def back_in_main():
    for _ in range(2000000):
        pass


def visit(name):
    interpreter = interpreters.create()
    run(interpreter, name)
    back_in_main()
    interpreters.destroy(interpreter)


threads = [threading.Thread(target=visit, args=(name,)) for name in sys.argv[1:]]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
