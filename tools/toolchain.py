"""Finds the programs of other toolchains. Debian and Ubuntu install LLVM's under names that end in a version."""

import shutil

LLVM_VERSIONS = [16, 17, 18, 19, 20, 21]


def clang() -> str:
    for name in [*(f"clang-{version}" for version in LLVM_VERSIONS), "clang"]:
        if path := shutil.which(name):
            return path
    raise FileNotFoundError("clang is not installed. Run tools/test, which installs it.")


def go_pprof() -> list[str]:
    """`go tool pprof`, from the distribution's Go: it comes built, where Go 1.25 and later compile it on first use."""
    if go := shutil.which("go", path="/usr/bin") or shutil.which("go"):
        return [go, "tool", "pprof"]
    raise FileNotFoundError("go is not installed. Run tools/test, which installs it.")
