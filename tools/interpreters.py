"""Finds the interpreters that the tests, the benchmark and the offset generator use. Run it to install them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

VERSIONS = ["2.7", "3.6", "3.7", "3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"]

CACHE = Path(os.environ.get("PYBPFPROF_CACHE", Path.home() / ".cache" / "pybpfprof"))
PYENV = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))


def installed(version: str) -> Path | None:
    """pyenv's build where there is one, and conda-forge's otherwise. `version` is such as 3.13, 3.13t or 3.13.2t."""
    number = version.removesuffix("t")
    flavour = version.removeprefix(number)
    program = f"bin/python{'.'.join(number.split('.')[:2])}{flavour}"
    patterns = [
        (PYENV, f"versions/{version}"),
        (PYENV, f"versions/{number}.*[0-9]{flavour}"),
        (CACHE, f"pythons/{version}"),
    ]
    return next((path for root, folder in patterns for path in sorted(root.glob(f"{folder}/{program}"))), None)


def find_python(version: str) -> Path:
    if python := installed(version):
        return python
    raise FileNotFoundError(f"Python {version} is not installed. Run tools/test, which installs it.")


def find_release(version: str) -> Path:
    """Like find_python, but installs what is missing."""
    if not installed(version):
        if not shutil.which("micromamba"):
            sys.exit(
                f"Python {version} is missing. Put micromamba on PATH, which installs it, or install it with pyenv."
            )
        number = version.removesuffix("t")
        major, minor = map(int, number.split(".")[:2])
        build = f"=*_cp{major}{minor}{version.removeprefix(number)}" if (major, minor) >= (3, 13) else ""
        prefix = CACHE / "pythons" / version
        command = ["micromamba", "create", "--quiet", "--yes", "--prefix", str(prefix), "--channel", "conda-forge"]
        subprocess.run([*command, f"python={number}.*{build}"], check=True)
    return find_python(version)


if __name__ == "__main__":
    if sys.argv[1:] == ["--list"]:
        print("\n".join([f"{supported} {find_python(supported)}" for supported in VERSIONS]))
    else:
        for supported in VERSIONS:
            find_release(supported)
