"""Finds the interpreters that the tests, the benchmark and the offset generator use. Run it to install them."""

import os
import subprocess
from pathlib import Path

VERSIONS = ["2.7", "3.6", "3.7", "3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"]

CACHE = Path(os.environ.get("PYBPFPROF_CACHE", Path.home() / ".cache" / "pybpfprof"))
PYENV = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))


def candidates(version: str) -> list[Path]:
    program = f"bin/python{version}"
    return [*sorted(PYENV.glob(f"versions/{version.rstrip('t')}.*/{program}")), *CACHE.glob(f"pythons/{version}/{program}")]


def find_python(version: str) -> Path:
    """pyenv's build of this version where there is one, and conda-forge's otherwise."""
    found = candidates(version)
    if not found:
        raise FileNotFoundError(f"Python {version} is not installed. Run tools/test, which installs it.")
    return found[0]


def install_from_conda(version: str) -> None:
    number = version.rstrip("t")
    has_flavours = tuple(map(int, number.split("."))) >= (3, 13)
    build = f"=*_cp{version.replace('.', '')}" if has_flavours else ""
    prefix = CACHE / "pythons" / version
    command = ["micromamba", "create", "--quiet", "--yes", "--prefix", str(prefix), "--channel", "conda-forge"]
    subprocess.run([*command, f"python={number}.*{build}"], check=True)


if __name__ == "__main__":
    for missing in [version for version in VERSIONS if not candidates(version)]:
        install_from_conda(missing)
