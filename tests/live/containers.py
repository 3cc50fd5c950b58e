"""Containers with mount, PID and user namespaces of their own, in cgroups that are named as runtimes name them.

crun starts them in tools/vm-test's guests. It does not support hybrid hosts, so elsewhere unshare does.
"""

import json
import os
import secrets
import shutil
import subprocess
import time
import uuid
from pathlib import Path
from typing import NamedTuple

import known_stack
from harness import PROGRAM
from interpreters import find_python
from known_stack import DEBIAN_PYTHON, FOR_EVER, IN_GUEST, SCRIPT

VERSION = "3.14"
# In a container this path holds VERSION, and outside it Debian's Python.
PYTHON_PATH = DEBIAN_PYTHON.resolve()


def cgroup_mount():
    """cgroup v2 where there is one."""
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    v1 = [mount[1] for mount in mounts if mount[2] == "cgroup" and "cpuacct" in mount[3].split(",")]
    return Path(next(iter([mount[1] for mount in mounts if mount[2] == "cgroup2"] or v1)))


class Pod:
    def __init__(self):
        self.uid = str(uuid.uuid4())
        self.layouts = {
            "cgroupfs": f"kubepods/pod{self.uid}/crio-{{}}",
            "systemd": f"kubepods.slice/kubepods-pod{self.uid.replace('-', '_')}.slice/cri-containerd-{{}}.scope",
        }


class Container(NamedTuple):
    id: str
    pid: int  # Of its Python, as the tests see it.
    launcher: subprocess.Popen


class Engine:
    """Keeps all its cgroups below one, which close() removes."""

    def __init__(self, folder, spawn):
        self.folder, self.spawn = folder, spawn
        self.cgroup = cgroup_mount() / f"pybpfprof-test-{secrets.token_hex(4)}"
        self.cgroup.mkdir()

    def in_new_cgroup(self, name):
        (self.cgroup / name).mkdir(parents=True)
        return ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', self.cgroup / name]

    def start_python(self, layout="docker/{}", seconds=FOR_EVER, pod=None):
        """Runs known_stack.py. `layout` names its cgroup, with {} for the id."""
        id = secrets.token_hex(32)
        command = [*self.in_new_cgroup(layout.format(id)), *self.python_command(id, seconds, pod)]
        launcher = known_stack.start(self.spawn, *command)
        members = map(int, (self.cgroup / layout.format(id) / "cgroup.procs").read_text().split())
        return Container(id, next((pid for pid in members if pid != launcher.pid), 0), launcher)

    def close(self):
        for folder in sorted((path for path in [self.cgroup, *self.cgroup.rglob("*")] if path.is_dir()), reverse=True):
            while members := (folder / "cgroup.procs").read_text().split():
                subprocess.run(["sh", "-c", 'kill -KILL "$@"', "sh", *members], check=False, stderr=subprocess.DEVNULL)
                time.sleep(0.01)
            folder.rmdir()


class Unshare(Engine):
    def python_command(self, id, seconds, pod):
        python = find_python(VERSION)
        script = f'mount --bind "$0" {PYTHON_PATH} && PYTHONHOME="$1" exec {PYTHON_PATH} -S "$2" {seconds}'
        namespaces = ["--mount", "--pid", "--fork", "--cgroup", "--map-root-user"]
        return ["unshare", *namespaces, "sh", "-c", script, python, python.parents[1], SCRIPT]


def bind(source, destination=None, access="ro"):
    return {"source": str(source), "destination": str(destination or source), "options": ["rbind", access]}


class Crun(Engine):
    def __init__(self, folder, spawn):
        super().__init__(folder, spawn)
        self.root = folder / "root"
        for name in (PYTHON_PATH.parent, "/usr/lib", "/usr/lib64", "/python", "/proc", "/sys", "/dev", "/etc", "/out"):
            (self.root / Path(name).relative_to("/")).mkdir(parents=True)
        (self.root / "lib").symlink_to("usr/lib")
        (self.root / "lib64").symlink_to("usr/lib64")
        (self.root / "etc" / "hosts").touch()
        shutil.copy(find_python(VERSION), self.root / PYTHON_PATH.relative_to("/"))
        shutil.copy(SCRIPT, self.root)
        # A container's own user must reach its files. The change lasts only as long as the guest.
        assert IN_GUEST
        for parent in {*self.root.parents, *find_python(VERSION).parents}:
            parent.chmod(parent.stat().st_mode | 0o011)

    def command(self, id, process, mounts, namespaces, **linux):
        system = [{"destination": "/proc", "type": "proc"}, {"destination": "/dev", "type": "tmpfs"}]
        libraries = [bind(folder) for folder in ("/usr/lib", "/usr/lib64") if os.path.exists(folder)]
        config = {
            "ociVersion": "1.0.0",
            "root": {"path": str(self.root)},
            "process": {"cwd": "/", **process, "args": list(map(str, process["args"]))},
            "mounts": [*system, *libraries, *mounts],
            "linux": {"namespaces": [{"type": "mount"}, {"type": "cgroup"}, *namespaces], **linux},
        }
        (self.folder / id).mkdir()
        (self.folder / id / "config.json").write_text(json.dumps(config))
        options = ["--root", self.folder / "state", "--cgroup-manager=disabled"]
        return ["crun", *options, "run", "--no-new-keyring", "--bundle", self.folder / id, id]

    def python_command(self, id, seconds, pod):
        mounts = [bind(find_python(VERSION).parents[1], "/python")]
        if pod:
            hosts = self.folder / "kubelet" / "pods" / pod.uid / "etc-hosts"
            hosts.parent.mkdir(parents=True, exist_ok=True)
            hosts.touch()
            mounts.append(bind(hosts, "/etc/hosts"))
        process = {"args": [PYTHON_PATH, "-S", f"/{SCRIPT.name}", seconds], "env": ["PYTHONHOME=/python"]}
        ids = [{"containerID": 0, "hostID": 100000, "size": 65536}]
        return self.command(id, process, mounts, [{"type": "pid"}, {"type": "user"}], uidMappings=ids, gidMappings=ids)

    def run_sidecar(self, target, layout, capabilities, *arguments):
        """Runs the profiler in the PID namespace of `target`, with this engine's folder at /out."""
        id = secrets.token_hex(32)
        sets = dict.fromkeys(["bounding", "effective", "permitted"], capabilities)
        process = {"args": ["/pybpfprof", *arguments], "capabilities": sets, "noNewPrivileges": True}
        mounts = [{"destination": "/sys", "type": "sysfs", "options": ["ro"]}, bind(PROGRAM, "/pybpfprof")]
        namespace = {"type": "pid", "path": f"/proc/{target.pid}/ns/pid"}
        command = self.command(id, process, [*mounts, bind(self.folder, "/out", "rw")], [namespace])
        subprocess.run([*self.in_new_cgroup(layout.format(id)), *command], check=True)
