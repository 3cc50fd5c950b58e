"""An interpreter is found however it was built, named and loaded, and one that cannot be read is named."""

import os
import shutil
import socket
import struct
import subprocess
import sys
import urllib.request
from pathlib import Path

import known_stack
import pytest
import test_truth
from harness import TARGETS, read_recording, record, run, start_recording
from interpreters import VERSIONS, find_python
from known_stack import DEBIAN_PYTHON, FOR_EVER, SCRIPT, SECONDS, call_of_outer, home_of, library_of

LOADER = "/lib64/ld-linux-x86-64.so.2" if os.uname().machine == "x86_64" else "/lib/ld-linux-aarch64.so.1"


def versions_in(recording):
    return [process["python"] for process in recording.stats["processes"]]


def series_of(release):
    return ".".join(release.removesuffix("t").split(".")[:2]) + "t" * release.endswith("t")


def compile_host(source, program, *options):
    subprocess.run(["gcc", "-o", program, TARGETS / "hosts" / source, *options], check=True)
    return program


@pytest.fixture(scope="module")
def late_host(tmp_path_factory):
    return compile_host("late.c", tmp_path_factory.mktemp("hosts") / "late")


def test_all_versions_in_one_recording(tmp_path):
    pythons = [DEBIAN_PYTHON, *map(find_python, VERSIONS)]
    each = f'for python; do "$python" -S "$0" {SECONDS / 2} & done; wait'
    recording = record(tmp_path, "--", "sh", "-c", each, SCRIPT, *pythons)
    debians = subprocess.check_output([DEBIAN_PYTHON, "-V"], text=True).split()[1]
    assert sorted(map(series_of, versions_in(recording))) == sorted([series_of(debians), *VERSIONS])
    known_stack.check_each_process(recording)


def test_a_uwsgi_worker(tmp_path, spawn):
    (tmp_path / "app.py").write_text(
        f"def application(environment, respond):\n    {call_of_outer()}\n    respond('200 OK', [])\n    return []\n"
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = ["--plugin", "python3", "--master", "--processes", 2, "--threads", 2, "--die-on-term"]
        options += ["--no-orphans", "--http-socket", f"fd://{listener.fileno()}", "--wsgi-file", tmp_path / "app.py"]
        server = spawn("uwsgi", *options, pass_fds=[listener.fileno()], env=home_of(DEBIAN_PYTHON))
        profiler = start_recording(spawn, tmp_path, "-p", server.pid, "--subprocesses")
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert direct.open(f"http://127.0.0.1:{listener.getsockname()[1]}/").status == 200
    server.terminate()
    assert profiler.wait() == 0
    recording = read_recording(tmp_path)
    assert [process["name"] for process in recording.stats["processes"]] == ["uwsgi"] * 3
    known_stack.check(recording.stacks.under("application"))


def test_a_pyinstaller_bundle(tmp_path):
    build = [sys.executable, "-m", "PyInstaller", "--onefile", "--log-level", "ERROR", "--name", "bundle", SCRIPT]
    subprocess.run(build, cwd=tmp_path, check=True, env={**os.environ, "PYINSTALLER_CONFIG_DIR": str(tmp_path)})
    known_stack.check(record(tmp_path, "--", tmp_path / "dist" / "bundle", SECONDS).stacks)


@pytest.mark.parametrize("interpreter", ["main", "sub"])
@pytest.mark.parametrize("version", ["2.7", "3.6", "3.10", "3.13"])
def test_a_host_that_loads_python_after_the_recording_began(tmp_path, spawn, late_host, python, interpreter):
    host = spawn(late_host, interpreter, call_of_outer(), library_of(python), env=home_of(python))
    profiler = start_recording(spawn, tmp_path, "-p", host.pid, "--subprocesses")
    host.communicate("\n")
    assert (host.returncode, profiler.wait()) == (0, 0)
    known_stack.check(read_recording(tmp_path).stacks)


def test_of_several_loaded_versions_the_running_one_is_read(tmp_path, spawn, late_host):
    libraries = [library_of(find_python(version)) for version in ("3.12", "2.7", "3.9")]
    options = {"env": home_of(find_python("3.12")), "stdin": subprocess.DEVNULL}
    host = known_stack.start(spawn, late_host, "main", call_of_outer(FOR_EVER), *libraries, **options)
    recording = record(tmp_path, "-p", host.pid, "-d", SECONDS)
    assert series_of(*versions_in(recording)) == "3.12"
    known_stack.check(recording.stacks)


@pytest.mark.parametrize("launcher", [[], [LOADER], ["setarch", "--addr-compat-layout"]], ids=["plain", "ld.so", "old"])
@pytest.mark.parametrize(("version", "runtime"), [("2.7", "_PyThreadState_Current"), ("3.12", "_PyRuntime")])
def test_a_host_with_its_own_copies_of_the_variables(tmp_path, spawn, python, runtime, launcher):
    library = library_of(python)
    options = [f"-DRUNTIME={runtime}", library, f"-Wl,-rpath,{library.parent}"]
    host = compile_host("linked.c", tmp_path / "host", *options)
    assert subprocess.check_output(["readelf", "--relocs", "--wide", host], text=True).count("_COPY") == 2

    known_stack.check(record(tmp_path, "--", *launcher, host, call_of_outer(), env=home_of(python)).stacks)
    running = known_stack.start(spawn, *launcher, host, call_of_outer(FOR_EVER), env=home_of(python))
    known_stack.check(record(tmp_path, "-p", running.pid, "-d", SECONDS).stacks)


def without_section_headers(path):
    image = bytearray(path.read_bytes())
    struct.pack_into("<Q", image, 0x28, 0)  # e_shoff
    struct.pack_into("<HH", image, 0x3C, 0, 0)  # e_shnum, e_shstrndx
    path.write_bytes(image)


def test_a_renamed_and_stripped_file(tmp_path, late_host, version, python):
    shared = b"libpython" in subprocess.check_output(["readelf", "--dynamic", python])
    renamed = tmp_path / "engine"
    subprocess.run(["strip", "--strip-all", "-o", renamed, library_of(python) if shared else python], check=True)
    without_section_headers(renamed)
    command = [late_host, "main", call_of_outer(), renamed] if shared else [renamed, "-c", call_of_outer()]
    recording = record(tmp_path, "--", *command, env=home_of(python), stdin=subprocess.DEVNULL)
    assert series_of(*versions_in(recording)) == version
    known_stack.check(recording.stacks)


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
@pytest.mark.parametrize("kind", ["program", "library"])
def test_a_file_that_an_upgrade_took_away(tmp_path, spawn, late_host, kind, fate):
    python = DEBIAN_PYTHON if kind == "program" else find_python("3.9")
    file = Path(shutil.copy(python if kind == "program" else library_of(python), tmp_path / "python"))
    command = [file, SCRIPT, FOR_EVER] if kind == "program" else [late_host, "main", call_of_outer(FOR_EVER), file]
    target = known_stack.start(spawn, *command, env=home_of(python), stdin=subprocess.DEVNULL)
    file.unlink()
    if fate == "replaced":
        shutil.copy(find_python("3.14"), file)
    known_stack.check(record(tmp_path, "-p", target.pid, "-d", SECONDS).stacks)


@pytest.mark.parametrize("version", VERSIONS[VERSIONS.index("3.8") :])
def test_subinterpreters(tmp_path, python):
    recording = record(tmp_path, "--mode", "wall", "--", python, TARGETS / "subinterpreters.py", "left", "right")
    stacks = recording.stacks.where(lambda stack: any(frame.name.startswith(("left", "right")) for frame in stack))
    seen = {tuple(frame.name for frame in stack if frame.line) for stack in stacks}
    calls = {("<module>", name, f"{name}_{work}") for name in ("left", "right") for work in ("spin", "sleep")}
    assert {stack for stack in seen if len(stack) != 2} == calls
    assert {frame.name for stack in recording.stacks.under("back_in_main") for frame in stack} >= {"visit"}


@pytest.mark.parametrize("version", ["3.14", "3.15"])
def test_the_jit(tmp_path, monkeypatch, version, python):
    monkeypatch.setenv("PYTHON_JIT", "1")
    subprocess.run([python, "-c", "import sys; assert sys._jit.is_enabled()"], check=True)
    test_truth.test_no_stack_that_never_existed(tmp_path, version, python)
    test_truth.test_no_stale_name(tmp_path, python)


def test_what_cannot_be_read_is_named_and_the_others_go_on(tmp_path):
    future = known_stack.claiming_version(tmp_path / "future", 0x036300F0)
    candidate = known_stack.claiming_version(tmp_path / "candidate", 0x030F00C2)
    each = f'for python; do "$python" -S "$0" {SECONDS} & done; wait'
    command = ["sh", "-c", f"PYTHONHOME={find_python('3.15').parents[1]}; export PYTHONHOME; {each}", SCRIPT]
    recording = record(tmp_path, "--", *command, future, candidate, find_python("3.15"))

    reasons = {process["name"]: process["reason"] for process in recording.stats["skipped"]}
    assert reasons.keys() == {"future", "candidate"}
    assert "3.99.0 is not supported" in reasons["future"] and "3.15.0rc2 is a pre-release" in reasons["candidate"]
    assert all(reason in recording.stderr for reason in reasons.values())
    known_stack.check(recording.stacks)

    alone = run("-o", tmp_path / "alone.folded", "--", *command, future, status=2)
    assert "3.99.0 is not supported" in alone.stderr and "3.14t" in alone.stderr
