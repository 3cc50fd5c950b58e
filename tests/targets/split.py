"""Spends 70% of its CPU time in Heavy.work and 30% in light, for the given seconds."""

import sys

from burn import burn, say


class Heavy(object):
    def work(self):
        burn(0.035)


def light():
    burn(0.015)


say("ready")
for _ in range(int(float(sys.argv[1]) / 0.05)):
    Heavy().work()
    light()
say("done")
