"""Finds LLVM's programs, which Debian and Ubuntu install under names that end in a version."""

import shutil

LLVM_VERSIONS = [16, 17, 18, 19, 20, 21]


def clang() -> str:
    for name in [*(f"clang-{version}" for version in LLVM_VERSIONS), "clang"]:
        if path := shutil.which(name):
            return path
    raise FileNotFoundError("clang is not installed. Run tools/test, which installs it.")
