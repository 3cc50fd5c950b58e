"""Runs a shell command in a QEMU guest with one of Debian's kernels, under software emulation.

The guest sees this machine's files, keeps its changes to them in its own memory, and has no network.
"""

import lzma
import re
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from debian_packages import Archive
from interpreters import CACHE

ROOT = Path(__file__).resolve().parents[1]
# Each depends on the newest of its series. The cloud kernels have no 9p.
KERNEL_PACKAGES = {"6.1": "linux-image-{}", "6.12": "linux-image-6.12-{}"}
MODULES = ["virtio_pci", "9pnet_virtio", "9p", "overlay"]
MACHINES = {
    "amd64": (["qemu-system-x86_64", "-machine", "q35", "-cpu", "Nehalem"], "ttyS0"),
    "arm64": (["qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a72"], "ttyAMA0"),
}
CGROUP_MOUNTS = {
    "v2": "mount -t cgroup2 none /new/sys/fs/cgroup",
    "v1": """mount -t tmpfs none /new/sys/fs/cgroup
for name in cpu,cpuacct memory pids; do
  mkdir /new/sys/fs/cgroup/$name
  mount -t cgroup -o $name none /new/sys/fs/cgroup/$name
done""",
}

INIT = """#!/busybox sh
set -e
/busybox mkdir -p /bin /host /shared /changes /new
/busybox --install -s /bin
for module in /modules/*; do insmod $module; done
options=trans=virtio,version=9p2000.L,msize=512000
mount -t 9p -o ro,cache=loose,$options host /host
mount -t tmpfs none /changes
mkdir /changes/upper /changes/work
mount -t overlay -o lowerdir=/host{root},upperdir=/changes/upper,workdir=/changes/work none /new
for folder in {borrowed}; do
  mkdir -p "/new$folder"
  mount --bind "/host$folder" "/new$folder"
done
mkdir -p /new/proc /new/sys /new/dev /new/tmp /new/shared
mount -t 9p -o $options shared /new/shared
mount -t proc none /new/proc
mount -t sysfs none /new/sys
mount -t securityfs none /new/sys/kernel/security
mount -t devtmpfs none /new/dev
mkdir /new/dev/pts /new/dev/shm
mount -t devpts none /new/dev/pts
mount -t tmpfs none /new/dev/shm
ln -s /proc/self/fd /new/dev/fd
{cgroups}
# Debian's level 3 would hide whether CAP_PERFMON is enough.
echo 2 >/new/proc/sys/kernel/perf_event_paranoid
ip link set lo up
cp /busybox /new/busybox
exec switch_root /new /busybox sh /shared/run
"""

RUN = """export PATH=/usr/local/bin:/usr/sbin:/usr/bin HOME={home} PYBPFPROF_CACHE={cache} LANG=C.UTF-8 TERM=dumb
cd {folder}
/bin/sh -c {command} </dev/null 2>&1 | /busybox cat
/busybox cat /proc/sys/kernel/tainted >/shared/tainted
/busybox poweroff -f
"""
TAINTED_BY_OOPS_WARNING_OR_LOCKUP = 1 << 7 | 1 << 9 | 1 << 14


def with_dependencies(module: str, files: dict[str, Path], ordered: dict[str, bytes]) -> None:
    """Adds the module after those that it needs. One that has no file is built in."""
    if module in ordered or module not in files:
        return
    image = files[module].read_bytes()
    image = lzma.decompress(image) if files[module].suffix == ".xz" else image
    for needed in re.findall(rb"\0depends=([^\0]*)", image)[0].decode().split(","):
        with_dependencies(needed, files, ordered)
    ordered[module] = image


def fetch_kernel(series: str, architecture: str) -> Path:
    """A folder with the kernel, and in initramfs/ all that it needs to mount its root."""
    folder = CACHE / "kernels" / f"{series}-{architecture}"
    if (folder / "vmlinuz").exists():
        return folder
    archive = Archive(architecture)
    package = archive.first_dependency(KERNEL_PACKAGES[series].format(architecture))
    with tempfile.TemporaryDirectory() as temporary:
        unpacked = Path(temporary)
        archive.unpack([package, "busybox-static"], unpacked, with_dependencies=False)
        files = {path.name.split(".")[0]: path for path in unpacked.glob("usr/lib/modules/**/*.ko*")}
        ordered: dict[str, bytes] = {}
        for module in MODULES:
            with_dependencies(module, files, ordered)
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "initramfs" / "modules").mkdir(parents=True)
        for index, (name, image) in enumerate(ordered.items()):
            (folder / "initramfs" / "modules" / f"{index:02}-{name}.ko").write_bytes(image)
        shutil.copy(unpacked / "bin" / "busybox", folder / "initramfs")
        shutil.copy(next(unpacked.glob("boot/vmlinuz-*")), folder / "vmlinuz")
    return folder


@dataclass
class Guest:
    kernel: str
    architecture: str = "amd64"
    cgroups: str = "v2"
    root: Path = Path("/")
    borrowed: tuple[Path, ...] = ()  # Folders from outside `root`, which keep their paths and are read-only.

    def run(self, command: str, timeout: float) -> int:
        """Shows the command's output, and returns its exit status."""
        kernel = fetch_kernel(self.kernel, self.architecture)
        with tempfile.TemporaryDirectory() as temporary:
            shared = Path(temporary)
            self.write_scripts(kernel, shared, command)
            qemu = self.qemu_command(kernel, shared)
            subprocess.run(qemu, stdin=subprocess.DEVNULL, check=True, timeout=timeout)
            if not (shared / "tainted").exists():
                raise RuntimeError("the guest ended before its command did")
            if int((shared / "tainted").read_text()) & TAINTED_BY_OOPS_WARNING_OR_LOCKUP:
                raise RuntimeError("the guest's kernel reported a fault; see above")
            return int((shared / "status").read_text())

    def write_scripts(self, kernel: Path, shared: Path, command: str) -> None:
        with_status = f"sh -c {shlex.quote(command)}; echo $? >/shared/status"
        values = {"home": Path.home(), "cache": CACHE, "folder": ROOT, "command": with_status}
        (shared / "run").write_text(RUN.format(**{name: shlex.quote(str(value)) for name, value in values.items()}))

        initramfs = shutil.copytree(kernel / "initramfs", shared / "initramfs")
        borrowed = shlex.join(map(str, self.borrowed))
        init = INIT.format(root=shlex.quote(str(self.root)), borrowed=borrowed, cgroups=CGROUP_MOUNTS[self.cgroups])
        (initramfs / "init").write_text(init)
        (initramfs / "init").chmod(0o755)
        subprocess.run("find . | cpio --quiet -o -H newc >../initrd", shell=True, cwd=initramfs, check=True)

    def qemu_command(self, kernel: Path, shared: Path) -> list[str]:
        machine, console = MACHINES[self.architecture]
        # The timer check fails on a busy host. The last word tells the tests that they may change the machine.
        boot = f"console={console} loglevel=4 panic=-1 no_timer_check mitigations=off cryptomgr.notests pybpfprof.guest"
        return [
            *machine,
            *("-accel", "tcg,thread=multi", "-smp", "2", "-m", "3G"),
            *("-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot"),
            *("-kernel", str(kernel / "vmlinuz"), "-initrd", str(shared / "initrd"), "-append", boot),
            *("-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"),
            *("-virtfs", f"local,path={shared},mount_tag=shared,security_model=none"),
        ]
