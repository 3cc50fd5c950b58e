"""Generates a program whose stack changes every microsecond, and in which each function has exactly one caller."""

import random
from dataclasses import dataclass, field

DEPTH = 5
FAN_OUT = 3

# How a caller reaches a callee, and what the callee must be for that.
CALLS = {
    "function": ["{0}(0)", "list(map({0}, (1, 2)))", "sorted((1, 2), key={0})", "{0}(*(0,))"],
    "generator": ["for _ in {0}(0): pass", "sum({0}(0))"],
    "class": ["{0}(0)"],
    "raiser": ["swallow({0})"],
}

DRIVER = """
def swallow(function):
    try:
        function(0)
    except KeyError:
        pass

def main():
    end = time.time() + float(sys.argv[1])
    while time.time() < end:
        n(0)

other = threading.Thread(target=main)
other.start()
main()
other.join()
"""


@dataclass
class Program:
    lines: list = field(default_factory=lambda: ["import sys, threading, time"])
    owner: dict = field(default_factory=dict)  # Line to function.
    callee: dict = field(default_factory=dict)  # Line to the function that it calls.
    kinds: dict = field(default_factory=dict)

    @property
    def source(self):
        return "\n".join(self.lines) + DRIVER

    def add(self, text, owner, callee=None):
        self.lines.append(text)
        self.owner[len(self.lines)] = owner
        self.callee[len(self.lines)] = callee

    def define(self, name, kind, chance, has_yield_from):
        self.kinds[name] = kind
        children = [(f"{name}{i}", chance.choice(list(CALLS))) for i in range(FAN_OUT if len(name) < DEPTH else 0)]
        indent = "    " * (2 if kind == "class" else 1)
        if kind == "class":
            self.lines.append(f"class {name}(object):")
        self.add("    def __init__(self, x):" if kind == "class" else f"def {name}(x):", name)
        # Frames of many sizes, so that what a popped one leaves behind lies inside others.
        self.add(indent + " = ".join(f"v{i}" for i in range(chance.randint(1, 24))) + " = x", name)
        for child, child_kind in children:
            delegates = has_yield_from and kind == child_kind == "generator"
            self.add(
                indent + ("yield from {0}(0)" if delegates else chance.choice(CALLS[child_kind])).format(child),
                name,
                child,
            )
            if kind == "generator":
                self.add(indent + "yield 1", name)
        ending = {"function": "return 0", "generator": "yield 1", "class": "return", "raiser": "raise KeyError"}
        self.add(indent + ending[kind], name)
        for child, child_kind in children:
            self.define(child, child_kind, chance, has_yield_from)

    def is_possible(self, stack):
        """Whether a stack that has a frame of this program can have existed."""
        stack = [frame for frame in stack if frame.name != "[gc]"]
        names = [frame.name for frame in stack]
        if names[0] != "<module>" and not names[0].endswith("_bootstrap"):
            return False
        if "main" not in names:  # It is importing, starting or joining its thread, or running a class's body.
            own = [frame.name for frame in stack if frame.file.endswith("tree.py")]
            return own == ["<module>"] or (len(stack) == 2 and self.kinds.get(names[1]) == "class")
        expected = "n"
        frames = stack[names.index("main") + 1 :]
        through_swallow = False
        for frame in frames:
            if frame.name == "swallow" and self.kinds.get(expected) == "raiser" and not through_swallow:
                through_swallow = True
                continue
            if not expected or self.owner.get(frame.line) != expected:
                return False
            kind = self.kinds[expected]
            if through_swallow != (kind == "raiser"):
                return False
            if frame.name not in (("__init__", f"{expected}.__init__") if kind == "class" else (expected,)):
                return False
            expected, through_swallow = self.callee[frame.line], False
        return True


def generate(has_yield_from, seed=1):
    program = Program()
    program.define("n", "function", random.Random(seed), has_yield_from)
    return program
