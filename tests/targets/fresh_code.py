"""Compiles, runs and frees code in a loop. Each function calls the witness that goes with its number, and the number
is in just one of its name, its file name and its line, so that nothing else tells it from the one before."""

import sys
import time

WITNESSES = 7
for number in range(WITNESSES):
    exec("def witness_%d():\n    for _ in range(3000): pass" % number)


def run(number, name, file, line):
    scope = {"witness": globals()["witness_%d" % (number % WITNESSES)]}
    exec(compile("def %s():%s    witness()" % (name, "\n" * (line - 1)), file, "exec"), scope)
    scope.pop(name)()


count = 0
for describe in (
    lambda n: ("name_%06d" % n, "<by name>", 2),
    lambda n: ("by_file", "<%06d>" % n, 2),
    lambda n: ("by_line", "<by line>", 2 + n % WITNESSES),
):
    end = time.time() + float(sys.argv[1]) / 3
    while time.time() < end:
        count += 1
        run(count, *describe(count))
