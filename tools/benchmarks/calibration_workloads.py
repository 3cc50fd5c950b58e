"""Real programs of about half a second, each in three checkouts: two alike, and one with a slowed function."""

import ast
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from interpreters import CACHE

PACKAGES = ["pyperformance==1.14.0", "pytest==9.2.0", "toolz==1.2.0", "simplejson==4.3.0"]
VIRTUALENV = CACHE / "calibration"
PYTHON = VIRTUALENV / "bin" / "python"
CHECKOUTS = ["base", "twin", "planted"]

# The planted loop runs a whole number of times in each call, so a cycle of counts gives it a fractional mean.
PLANTED_LINE = "for _ in range(next(planted_steps)): pass"
DRIVER = """\
import builtins, itertools, os, sys
steps = float(sys.argv[1])
builtins.planted_steps = itertools.cycle([int(steps * (i + 1)) - int(steps * i) for i in range(100)])
os.chdir(sys.path[0])
{statement}
"""


@dataclass(frozen=True)
class Workload:
    name: str
    source: str  # A folder under site-packages.
    statement: str
    file: str
    function: str  # The one to slow down, by its qualified name.

    def check_out(self, folder: Path) -> None:
        (source,) = VIRTUALENV.glob(f"lib/*/site-packages/{self.source}")
        for checkout in CHECKOUTS:
            shutil.copytree(source, folder / checkout / source.name, ignore=shutil.ignore_patterns("__pycache__"))
            (folder / checkout / "run.py").write_text(DRIVER.format(statement=self.statement))
        planted = folder / "planted" / source.name / self.file
        lines = planted.read_text().splitlines(keepends=True)
        first = self.first_statement(folder)
        lines.insert(first.lineno - 1, " " * first.col_offset + PLANTED_LINE + "\n")
        planted.write_text("".join(lines))

    def first_statement(self, folder: Path) -> ast.stmt:
        """Of the function, after its docstring. The planted line takes its place."""
        body = ast.parse((folder / "base" / Path(self.source).name / self.file).read_text()).body
        for name in self.function.split("."):
            definition = next(n for n in body if isinstance(n, ast.ClassDef | ast.FunctionDef) and n.name == name)
            body = definition.body[1:] if ast.get_docstring(definition) else definition.body
        return body[0]


def pyperformance(name: str, call: str, function: str) -> Workload:
    source = f"pyperformance/data-files/benchmarks/bm_{name}"
    return Workload(name, source, f"from bm_{name} import run_benchmark as bm\n{call}", "run_benchmark.py", function)


def pytest_suite(package: str, file: str, function: str) -> Workload:
    # These tests of simplejson start interpreters that lack the driver's counts.
    arguments = ["-q", "-p", "no:cacheprovider", "-k", "not TestTool and not unbounded_iterable", f"{package}/tests"]
    statement = f"import pytest\nsys.exit(pytest.main({arguments}))"
    return Workload(f"{package} tests", package, statement, file, function)


# The method's constants were chosen on TUNING, so its rates flatter the method.
TUNING = [
    pyperformance("hexiom", "bm.main(90, 25)", "constraint_pass"),
    pyperformance("deltablue", "for _ in range(150): bm.delta_blue(100)", "Plan.execute"),
    pytest_suite("simplejson", "encoder.py", "JSONEncoder.iterencode"),
]
REPORTED = [
    pyperformance("raytrace", "bm.bench_raytrace(2, 80, 80, None)", "Scene.rayColour"),
    pyperformance("go", "for _ in range(3): bm.versus_cpu()", "Board.useful"),
    pyperformance("pyflate", "bm.bench_pyflake(1, 'bm_pyflate/data/interpreter.tar.bz2')", "move_to_front"),
    pytest_suite("toolz", "functoolz.py", "curry.__init__"),
]


def install() -> None:
    if not PYTHON.exists():
        subprocess.run([sys.executable, "-m", "venv", str(VIRTUALENV)], check=True)
    subprocess.run([str(PYTHON), "-m", "pip", "--disable-pip-version-check", "install", "-q", *PACKAGES], check=True)
