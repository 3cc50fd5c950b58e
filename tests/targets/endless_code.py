"""Runs one new function after another, each with a long name of its own. endless_code.py SECONDS."""

import itertools
import sys
import time

end = time.process_time() + float(sys.argv[1])
for number in itertools.count():
    name = "generated_%d_%s" % (number, "x" * 300)
    source = "def %s():\n    for _ in range(50000): pass\n%s()" % (name, name)
    exec(compile(source, "<generated %d>" % number, "exec"), {})
    if time.process_time() > end:
        break
