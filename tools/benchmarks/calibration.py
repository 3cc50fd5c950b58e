"""How often `compare` raises a false alarm, and how often it catches and names a planted 5% slowdown, beside hyperfine.

    PYTHONPATH=tools python3 tools/benchmarks/calibration.py FOLDER [--trials 50] [--condition alone] [--tuning]

A trial is one `compare` of identical code, one with the planted slowdown, and hyperfine on the same commands. Trials
take the workloads in turn and are kept in FOLDER, so the same command goes on where it was interrupted.
"""

import argparse
import json
import multiprocessing
import os
import random
import shlex
import shutil
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from calibration_workloads import CHECKOUTS, PYTHON, REPORTED, TUNING, Workload, install
from common import PROGRAM

RUNS = 10  # A side.
RATE = 4999  # compare's default.
LIMIT = 0.02
SLOWDOWN = 0.05
CONDITIONS = ["alone", "neighbour"]
HEADS = CHECKOUTS[1:]
JUDGING = [f"--fail-above={LIMIT:.0%}", "-f", "json"]
METHODS = ["compare", "diff, stored", "hyperfine, wall", "hyperfine, CPU"]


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

    def trials(self, condition: str) -> list[Path]:
        """The complete ones."""
        return sorted(result.parent for result in (self.folder / condition).glob("*/hyperfine.json"))

    def run_trial(self, condition: str, number: int) -> None:
        trial = self.folder / condition / f"{number:02}"
        if trial in self.trials(condition):
            return
        shutil.rmtree(trial, ignore_errors=True)
        trial.mkdir(parents=True)
        commands = {checkout: shlex.join(self.command(checkout)) for checkout in CHECKOUTS}
        with machine_in(condition):
            for head in HEADS:
                sides = ["--base", commands["base"], "--head", commands[head], "--save", trial / head]
                result = call(PROGRAM, "compare", *sides, "--runs", RUNS, "--warmup", 0, *JUDGING, accept=(0, 1))
                (trial / f"{head}.json").write_text(result)
            (trial / "load").write_text(str(os.getloadavg()[0]))
            named = [*(f"-n={name}" for name in commands), *commands.values()]
            call("hyperfine", "--shell=none", "--runs", RUNS, "--export-json", trial / "partial.json", *named)
        (trial / "partial.json").rename(trial / "hyperfine.json")

    def is_alarm(self, head: str, result: Any) -> bool:
        """For the planted slowdown, only an alarm that names it first."""
        named = [culprit["name"] for culprit in result["culprits"][:1]] == [self.workload.function]
        return bool(result["failed"]) and (head != "planted" or named)

    def alarms(self, condition: str) -> Iterator[tuple[str, str, bool]]:
        """Each comparison's method, head and outcome. `diff` takes its base from a trial in the other condition."""
        elsewhere = {trial.name: trial for trial in self.trials(CONDITIONS[1 - CONDITIONS.index(condition)])}
        for trial in self.trials(condition):
            means = {result["command"]: result for result in hyperfine_results(trial)}
            for head in HEADS:
                yield "compare", head, self.is_alarm(head, json.loads((trial / f"{head}.json").read_text()))
                if other := elsewhere.get(trial.name):
                    stored = call(
                        PROGRAM, "diff", other / head / "base", trial / head / "head", *JUDGING, accept=(0, 1)
                    )
                    yield "diff, stored", head, self.is_alarm(head, json.loads(stored))
                for method, fields in (("hyperfine, wall", ["mean"]), ("hyperfine, CPU", ["user", "system"])):
                    before, after = (sum(means[side][field] for field in fields) for side in ("base", head))
                    yield method, head, after > before * (1 + LIMIT)

    def describe(self, condition: str) -> str:
        trials = self.trials(condition)
        loads = [float((trial / "load").read_text()) for trial in trials]
        seconds = statistics.mean(run["user"] + run["system"] for trial in trials for run in hyperfine_results(trial))
        slowdown = self.planted_slowdown([file for trial in trials for file in trial.glob("planted/head/*.pb.gz")])
        return f"{seconds:.2f} s, planted {slowdown:.1%}, load {min(loads):.1f} to {max(loads):.1f}"


def hyperfine_results(trial: Path) -> Any:
    return json.loads((trial / "hyperfine.json").read_text())["results"]


def rates(outcomes: Counter[tuple[str, str, bool]]) -> str:
    def share(method: str, head: str) -> str:
        return f"{outcomes[method, head, True]:3}/{outcomes[method, head, True] + outcomes[method, head, False]:<3}"

    return "\n".join(
        f"  {name:16} false alarms {share(name, 'twin')} caught {share(name, 'planted')}" for name in METHODS
    )


def calibrate(workloads: list[Workload], folder: Path, trials: int, conditions: list[str]) -> None:
    experiments = [Experiment(workload, folder) for workload in workloads]
    install()
    for experiment in experiments:
        experiment.prepare()
    for number in range(trials):
        for condition in conditions:
            experiments[number % len(experiments)].run_trial(condition, number)

    total = Counter[tuple[str, str, bool]]()
    for experiment in experiments:
        for condition in filter(experiment.trials, CONDITIONS):
            outcomes = Counter(experiment.alarms(condition))
            total.update(outcomes)
            print(f"{experiment.workload.name}, {condition}: {experiment.describe(condition)}\n{rates(outcomes)}")
    print(f"All\n{rates(total)}")


def run() -> None:
    """One trial in each condition: a quick check, too small to give rates."""
    with tempfile.TemporaryDirectory() as folder:
        calibrate(REPORTED[:1], Path(folder), 1, CONDITIONS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--trials", type=int, default=50, help="in each condition")
    parser.add_argument("--condition", action="append", choices=CONDITIONS, help="default: both, in turns")
    parser.add_argument("--tuning", action="store_true", help="use the workloads that are meant for trying changes")
    options = parser.parse_args()
    calibrate(TUNING if options.tuning else REPORTED, options.folder, options.trials, options.condition or CONDITIONS)
