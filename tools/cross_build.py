"""Builds the program for arm64, against Debian's arm64 packages in a folder that is also an arm64 guest's root."""

import subprocess
from pathlib import Path

from debian_packages import Archive
from interpreters import CACHE
from toolchain import clang

ROOT = Path(__file__).resolve().parents[1]
SYSROOT = CACHE / "sysroots" / "arm64"
BUILD = ROOT / "build" / "arm64"
GUEST_PACKAGES = ["coreutils", "dash", "python3", "python3-pytest", "python3-pytest-timeout", "util-linux"]


def fetch_sysroot() -> None:
    needed = (ROOT / "tools" / "build-packages.txt").read_text().splitlines()
    packages = {"libstdc++-12-dev", *GUEST_PACKAGES, *(name for name in needed if name.endswith("-dev"))}
    listing = SYSROOT / "packages.txt"
    present = set(listing.read_text().split()) if listing.exists() else set()
    if packages - present:
        Archive("arm64").unpack(packages - present, SYSROOT, with_dependencies=True)
        # Installing would do this. Without it, a guest spends minutes compiling pytest.
        libraries = SYSROOT.glob("usr/lib/python3*")
        subprocess.run(["/usr/bin/python3", "-m", "compileall", "-qq", *libraries], check=False)
        listing.write_text("\n".join(sorted(packages | present)))


def cross_build(build_type: str) -> None:
    fetch_sysroot()
    settings = {
        "CMAKE_TOOLCHAIN_FILE": ROOT / "cmake" / "arm64.cmake",
        "CMAKE_SYSROOT": SYSROOT,
        "CMAKE_C_COMPILER": clang(),
        "CMAKE_CXX_COMPILER": clang().replace("/clang", "/clang++"),
        "CMAKE_BUILD_TYPE": build_type,
        "CMAKE_UNITY_BUILD": "ON",
        "BUILD_TESTING": "OFF",
    }
    options = [f"-D{name}={value}" for name, value in settings.items()]
    subprocess.run(["cmake", "-S", ROOT, "-B", BUILD, "-G", "Ninja", *options], check=True)
    subprocess.run(["cmake", "--build", BUILD, "--target", "pybpfprof"], check=True)


if __name__ == "__main__":
    cross_build("Release")
