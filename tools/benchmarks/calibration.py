"""How often `diff` raises a false alarm, and how often it catches and names a planted 5% slowdown, beside hyperfine.

    PYTHONPATH=tools python3 tools/benchmarks/calibration.py FOLDER [--tuning] [--blocks 4] [--judge-only]

Runs are recorded as `compare` records them, in rounds of random order, and kept in FOLDER. A round has a third run,
so that it serves a comparison of identical code and one with the planted slowdown. Run it again to add blocks.
"""

import argparse
import json
import multiprocessing
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from calibration_workloads import CHECKOUTS, PYTHON, REPORTED, TUNING, Workload, install
from common import PROGRAM

RUNS = 10  # A side, and rounds in a block.
DRAWS = 13  # For each workload and condition, which makes 104 in all.
RATE = 4999  # compare's default.
LIMIT = 0.02
SLOWDOWN = 0.05
CONDITIONS = ["alone", "neighbour"]
IDENTICAL = [("base", "twin"), ("twin", "base")]
SLOWED = [("base", "planted"), ("twin", "planted")]


def call(*command: object, accept: tuple[int, ...] = (0,)) -> str:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    result = subprocess.run([str(part) for part in command], capture_output=True, text=True, env=environment)
    if result.returncode not in accept:
        raise RuntimeError(f"{command} exited with {result.returncode}:\n{result.stdout}{result.stderr}")
    return result.stdout


def disturb() -> None:
    """Sweeps through more memory than the caches hold, in bursts from a tenth of a run to several runs long."""
    memory = bytearray(64 << 20)
    while True:
        end = time.monotonic() + random.uniform(0.05, 1.5)
        while time.monotonic() < end:
            memory[::128] = memory[64::128]
            sum(number * number for number in range(50_000))
        time.sleep(random.uniform(0.05, 1.5))


@contextmanager
def machine_in(condition: str) -> Iterator[None]:
    if condition == "alone":
        yield
        return
    neighbour = multiprocessing.Process(target=disturb, daemon=True)
    neighbour.start()
    try:
        yield
    finally:
        neighbour.kill()
        neighbour.join()


class Experiment:
    def __init__(self, workload: Workload, folder: Path) -> None:
        self.workload = workload
        self.folder = folder.resolve() / workload.name.replace(" ", "-")

    def prepare(self) -> None:
        """Sizes the planted loop by the samples on its own line, which the machine's speed does not disturb."""
        if (self.folder / "steps").exists():
            return
        self.workload.check_out(self.folder)
        for checkout in CHECKOUTS:
            call(*self.command(checkout, 0))  # Writes the bytecode.

        def slowdown(steps: float, runs: int) -> float:
            files = [self.folder / f"sizing-{run}.pb.gz" for run in range(runs)]
            for file in files:
                call(PROGRAM, "record", "-r", RATE, "-o", file, "--", *self.command("planted", steps))
            return self.planted_slowdown(files)

        empty = slowdown(0, 2)
        steps = 10.0
        for runs in (1, 1, 2, 6):
            steps *= min((SLOWDOWN - empty) / max(slowdown(steps, runs) - empty, 1e-4), 30)
        if steps < 0:
            raise RuntimeError(f"{self.workload.function} is called so often that an empty loop costs {empty:.1%}")
        (self.folder / "steps").write_text(str(steps))

    def command(self, checkout: str, steps: float | None = None) -> list[str]:
        argument = (self.folder / "steps").read_text() if steps is None else str(steps)
        return [str(PYTHON), str(self.folder / checkout / "run.py"), argument]

    def planted_slowdown(self, files: list[Path]) -> float:
        leaf = f"/{self.workload.file}:{self.workload.first_statement(self.folder).lineno})"
        samples = Counter[bool]()
        for line in call(PROGRAM, "report", *files, "-f", "folded", "-o", "-").splitlines():
            stack, count = line.rsplit(" ", 1)
            samples[stack.endswith(leaf)] += int(count)
        return samples[True] / samples[False]

    def recordings(self, condition: str, checkout: str) -> list[Path]:
        return [file for block in self.blocks(condition) for file in sorted(block.parent.glob(f"{checkout}-*.pb.gz"))]

    def blocks(self, condition: str) -> list[Path]:
        """hyperfine's result for each complete block."""
        return sorted((self.folder / condition).glob("*/hyperfine.json"))

    def record_block(self, condition: str, number: int) -> None:
        block = self.folder / condition / f"{number:02}"
        if (block / "hyperfine.json").exists():
            return
        block.mkdir(parents=True, exist_ok=True)
        with machine_in(condition):
            for turn in range(RUNS):
                for checkout in random.sample(CHECKOUTS, len(CHECKOUTS)):
                    file = block / f"{checkout}-{turn:02}.pb.gz"
                    call(PROGRAM, "record", "-r", RATE, "-o", file, "--", *self.command(checkout))
            (block / "load").write_text(str(os.getloadavg()[0]))
            commands = [f"-n={name}" for name in CHECKOUTS] + [" ".join(self.command(name)) for name in CHECKOUTS]
            call("hyperfine", "--shell=none", "--runs", RUNS, "--export-json", block / "partial.json", *commands)
        (block / "partial.json").rename(block / "hyperfine.json")

    def judge(self, base: Sequence[Path], head: Sequence[Path], *options: str) -> Any:
        with tempfile.TemporaryDirectory() as scratch:
            for side, files in (("base", base), ("head", head)):
                Path(scratch, side).mkdir()
                for index, file in enumerate(files):
                    Path(scratch, side, f"{index:02}.pb.gz").symlink_to(file)
            sides = Path(scratch, "base"), Path(scratch, "head")
            limit = f"--fail-above={LIMIT:.0%}"
            return json.loads(call(PROGRAM, "diff", *sides, limit, "-f", "json", *options, accept=(0, 1)))

    def tally(self, method: str, head: str, result: Any, counts: Counter[tuple[str, str]]) -> None:
        if head == "planted":
            named = [culprit["name"] for culprit in result["culprits"][:1]] == [self.workload.function]
            counts.update({(method, "slowed"): 1, (method, "caught"): result["failed"] and named})
        else:
            counts.update({(method, "identical"): 1, (method, "alarms"): result["failed"]})

    def redraw(self, condition: str, counts: Counter[tuple[str, str]]) -> None:
        """Draws rounds, and in each which of the two identical runs is the base: what other coins would have given."""
        chance = random.Random(0)
        rounds = list(zip(*(self.recordings(condition, checkout) for checkout in CHECKOUTS), strict=True))
        for _ in range(DRAWS):
            drawn = [(*chance.sample(runs[:2], 2), runs[2]) for runs in chance.sample(rounds, RUNS)]
            bases, *heads = zip(*drawn, strict=True)
            for head, files in zip(CHECKOUTS[1:], heads, strict=True):
                self.tally("redrawn", head, self.judge(bases, files, "--interleaved"), counts)

    def outcomes(self, condition: str) -> Counter[tuple[str, str]]:
        counts = Counter[tuple[str, str]]()
        self.redraw(condition, counts)
        other = CONDITIONS[1 - CONDITIONS.index(condition)]
        for base, head in IDENTICAL + SLOWED:
            bases, heads = self.recordings(condition, base), self.recordings(condition, head)
            elsewhere = self.recordings(other, base)
            for start in range(0, len(heads), RUNS):
                window = slice(start, start + RUNS)
                self.tally("as recorded", head, self.judge(bases[window], heads[window], "--interleaved"), counts)
                if elsewhere[window]:
                    self.tally("stored", head, self.judge(elsewhere[window], heads[window]), counts)
            for block in self.blocks(condition):
                means = {result["command"]: result for result in json.loads(block.read_text())["results"]}
                for method, fields in (("hyperfine", ["mean"]), ("hyperfine CPU", ["user", "system"])):
                    before, after = (sum(means[side][field] for field in fields) for side in (base, head))
                    kind, hit = ("slowed", "caught") if head == "planted" else ("identical", "alarms")
                    counts.update({(method, kind): 1, (method, hit): after > before * (1 + LIMIT)})
        return counts

    def describe(self, condition: str) -> str:
        loads = [float((block.parent / "load").read_text()) for block in self.blocks(condition)]
        results = [result for block in self.blocks(condition) for result in json.loads(block.read_text())["results"]]
        seconds = statistics.mean(result["user"] + result["system"] for result in results)
        slowdown = self.planted_slowdown(self.recordings(condition, "planted"))
        return f"{seconds:.2f} s, planted {slowdown:.1%}, load {min(loads):.1f} to {max(loads):.1f}"


def rates(counts: Counter[tuple[str, str]]) -> str:
    return "\n".join(
        f"  {method:14} false alarms {counts[method, 'alarms']:3}/{counts[method, 'identical']:<3}"
        f"  caught {counts[method, 'caught']:3}/{counts[method, 'slowed']}"
        for method in ("as recorded", "redrawn", "stored", "hyperfine", "hyperfine CPU")
    )


def calibrate(workloads: list[Workload], folder: Path, blocks: int) -> None:
    experiments = [Experiment(workload, folder) for workload in workloads]
    if blocks > 0:
        install()
    for number in range(blocks):
        for experiment in experiments:
            experiment.prepare()
            for condition in CONDITIONS:
                experiment.record_block(condition, number)

    total = Counter[tuple[str, str]]()
    for experiment in experiments:
        for condition in filter(experiment.blocks, CONDITIONS):
            counts = experiment.outcomes(condition)
            total.update(counts)
            print(f"{experiment.workload.name}, {condition}: {experiment.describe(condition)}\n{rates(counts)}")
    print(f"All\n{rates(total)}")


def run() -> None:
    """One workload for one block: a quick check, too small to give rates."""
    with tempfile.TemporaryDirectory() as folder:
        calibrate(REPORTED[:1], Path(folder), blocks=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tuning", action="store_true", help="use the workloads that are meant for trying changes")
    parser.add_argument("--blocks", type=int, default=4, help="of 10 rounds, for each workload and condition")
    parser.add_argument("--judge-only", action="store_true", help="record nothing")
    arguments = parser.parse_args()
    calibrate(
        TUNING if arguments.tuning else REPORTED, arguments.folder, 0 if arguments.judge_only else arguments.blocks
    )
