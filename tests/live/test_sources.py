"""A target names its own files and the profiler is root, so source is read only as the target could read it."""

import gzip
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import OWN_PID_NAMESPACE, TARGETS, run

PYTHON = "/usr/bin/python3"  # Any user may run it.
SECRET = b"only root may read this"

# Spins on line 2 of a function that claims to come from each file.
CLAIM = """
import os, sys, time
def claim(*paths):
    for path in paths:
        scope = {"time": time}
        exec(compile("def spin(end):\\n while time.process_time() < end: pass", path, "exec"), scope)
        scope["spin"](time.process_time() + 0.05)
"""


@pytest.fixture
def folder():
    """Open to every user, which tmp_path is not."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        for file, text, mode in [("public.py", b"anyone may read this", 0o644), ("secret.py", SECRET, 0o600)]:
            Path(name, file).write_bytes(b"def spin():\n  " + text + b"\n")
            Path(name, file).chmod(mode)
        yield Path(name)


def stored(folder, *arguments, **options):
    run("record", "-o", folder / "out.pb.gz", *arguments, cwd=folder, **options)
    return gzip.decompress((folder / "out.pb.gz").read_bytes())


def claiming(folder, code, *prefix):
    """The target outlives its last sample for a moment, so that it is always seen alive."""
    return stored(folder, "--", *prefix, PYTHON, "-c", f"{CLAIM}\n{code}\ntime.sleep(0.3)")


def test_only_the_sampled_functions_are_kept(folder):
    data = stored(folder, "--", PYTHON, TARGETS / "three_threads.py", 0.3)
    assert b"# the hot line" in data
    assert b"never-in-a-report" not in data
    run("report", folder / "out.pb.gz", "--no-source", "-o", folder / "bare.pb.gz")
    assert b"# the hot line" not in gzip.decompress((folder / "bare.pb.gz").read_bytes())


def test_root_gets_roots_files_by_relative_names(folder):
    assert SECRET in claiming(folder, "claim('secret.py')")


def test_rights_that_were_given_up_no_longer_count(folder):
    (folder / "link.py").symlink_to("secret.py")
    drop = "os.setgroups([]); os.setgid(4321); os.setuid(4321)"
    data = claiming(folder, f"claim('early.py'); time.sleep(0.2); {drop}; claim('secret.py', 'link.py', 'public.py')")
    assert (b"secret.py" in data, b"anyone may read this" in data, SECRET in data) == (True, True, False)


def test_a_group_of_the_target_counts(folder):
    os.chown(folder / "secret.py", 0, 77)
    (folder / "secret.py").chmod(0o640)
    assert SECRET in claiming(folder, "claim('secret.py')", "setpriv", "--reuid=4321", "--regid=4321", "--groups=77")


def test_names_and_links_stay_inside_the_targets_root(folder):
    jail = folder / "jail"
    jail.mkdir()
    shutil.copy(folder / "public.py", jail / "inside.py")
    (jail / "link.py").symlink_to(folder / "secret.py")
    data = claiming(folder, "os.chroot('jail'); os.chdir('/'); claim('/../secret.py', '/link.py', 'inside.py')")
    assert (b"/link.py" in data, b"anyone may read this" in data, SECRET in data) == (True, True, False)


def test_a_containers_file_is_read_after_the_container_is_gone(folder):
    (folder / "app").mkdir()
    shutil.copy(folder / "secret.py", folder / "app" / "main.py")
    script = 'mount -t tmpfs none app && cp public.py app/main.py && exec "$@"'
    data = claiming(folder, "claim('app/main.py')", "unshare", "--mount", "sh", "-c", script, "sh")
    assert (b"anyone may read this" in data, SECRET in data) == (True, False)


def test_only_regular_text_files_of_bounded_size(folder):
    os.mkfifo(folder / "fifo.py")
    (folder / "large.py").write_bytes(b"\n" + SECRET + b"\n" * (3 << 20))
    (folder / "binary.py").write_bytes(b"\0\n" + SECRET)
    data = claiming(folder, "claim('fifo.py', 'large.py', 'binary.py', '/dev/zero', '/proc/self/status', 'public.py')")
    assert (b"anyone may read this" in data, SECRET in data, b"Umask" in data) == (True, False, False)


@pytest.mark.parametrize("asked", [False, True])
def test_wide_targets_keep_none_unless_asked(folder, asked):
    script = (
        f'{PYTHON} {TARGETS / "three_threads.py"} 60 & until grep -q "Threads:.3" /proc/$!/status; do :; done; "$@"'
    )
    options = ["--all-python", "-d", 0.3, "-r", 997, *(["--source"] if asked else [])]
    data = stored(folder, *options, prefix=[*OWN_PID_NAMESPACE, "sh", "-c", script, "sh"])
    assert (b"three_threads.py" in data, b"while time.time() < end" in data) == (True, asked)
