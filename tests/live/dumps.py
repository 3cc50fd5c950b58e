"""Runs `pybpfprof dump --json` and reads its result."""

import json
from dataclasses import dataclass

from harness import run


@dataclass
class Thread:
    state: str
    holds_gil: bool
    frames: list  # Outermost first.
    group: dict

    @property
    def functions(self):
        """Without their class, which versions before 3.11 do not tell."""
        return [frame["name"].rpartition(".")[2] for frame in self.frames]

    def frame(self, function):
        return self.frames[self.functions.index(function)]


def dump(process, *options):
    """The one process of the result."""
    (result,) = json.loads(run("dump", "--json", "-p", process.pid, *options).stdout)["processes"]
    return result


def threads_of(dumped):
    return {
        thread["name"]: Thread(thread["state"], thread["holds_gil"], group["frames"], group)
        for group in dumped["stacks"]
        for thread in group["threads"]
    }


def line_of(path, comment):
    """The number of the line that ends in this comment."""
    (number,) = (n for n, line in enumerate(path.read_text().splitlines(), 1) if line.endswith(f"# {comment}"))
    return number
