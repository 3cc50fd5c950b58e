"""Unpacks Debian packages of any architecture into a folder. apt gets a state of its own, so nothing is installed."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from interpreters import CACHE


class Archive:
    """This machine's package sources, as a machine of the given architecture with nothing installed sees them."""

    def __init__(self, architecture: str) -> None:
        self.state = CACHE / "apt" / architecture
        self.downloads = self.state / "archives"
        settings = {
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "APT::Install-Recommends": "false",
            "APT::Sandbox::User": "root",
            "Debug::NoLocking": "true",
            "Dir::Cache": self.state,
            "Dir::State": self.state,
            "Dir::State::status": os.devnull,
        }
        self.options = [f"-o{name}={value}" for name, value in settings.items()]
        shutil.rmtree(self.downloads, ignore_errors=True)
        for folder in ("lists", "archives"):
            (self.state / folder / "partial").mkdir(parents=True, exist_ok=True)
        self.apt("apt-get", "-qq", "update")

    def apt(self, program: str, *arguments: str) -> str:
        return subprocess.check_output([program, *self.options, *arguments], text=True, cwd=self.downloads)

    def first_dependency(self, package: str) -> str:
        return str(re.findall(r"Depends: (\S+)", self.apt("apt-cache", "depends", package))[0])

    def unpack(self, packages: Iterable[str], root: Path, *, with_dependencies: bool) -> None:
        action = ["install", "--yes", "--download-only"] if with_dependencies else ["download"]
        self.apt("apt-get", "-qq", *action, *packages)
        for name in ("bin", "sbin", "lib"):
            (root / "usr" / name).mkdir(parents=True, exist_ok=True)
            if not (root / name).is_symlink():
                (root / name).symlink_to(f"usr/{name}")
        for package in self.downloads.glob("*.deb"):
            files = subprocess.check_output(["dpkg-deb", "--fsys-tarfile", package])
            subprocess.run(["tar", "--extract", "--keep-directory-symlink", "-C", root], input=files, check=True)
            package.unlink()
        keep_links_inside(root)


def keep_links_inside(root: Path) -> None:
    """A linker would follow an absolute link out of the folder, to this machine's library."""
    for link in list((root / "usr").rglob("*")):
        if link.is_symlink() and (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))
