"""--native and --kernel."""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from harness import TARGETS, record, run

SOURCES = TARGETS / "native"
INTERLEAVED = SOURCES / "interleaved.py"
LIMIT, MISSING = "[native stack too deep]", "[native frames missing]"
TO_CALLBACK = ["<module>", "main", "nested_call", "call_back", "callback"]
TO_INNERMOST = [*TO_CALLBACK, "nested_call", "call_back", "helper", "innermost"]
SPINNING = [*TO_INNERMOST, "nested_spin", "count_up"]
WAITING = [*TO_INNERMOST, "nested_block", "wait_for_input"]

one_version = pytest.mark.parametrize("version", ["3.13"])
each_way_of_merging = pytest.mark.parametrize("version", ["3.8", "3.11", "3.14"])


def compile_extension(python, source, output, *flags):
    ask = "import sysconfig; print(sysconfig.get_paths()['include'])"
    include = subprocess.check_output([python, "-c", ask], text=True).strip()
    subprocess.run(
        ["gcc", "-shared", "-fPIC", "-fomit-frame-pointer", *flags, "-I", include, source, "-o", output], check=True
    )


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    return tmp_path_factory.mktemp("extensions")


@pytest.fixture
def extension(built, python, version):
    """The folder that holds nested.so for this version."""
    folder = built / version
    if not folder.exists():
        folder.mkdir()
        flags = ["-O2", "-fno-stack-clash-protection", "-U_FORTIFY_SOURCE", "-Wl,--build-id"]
        compile_extension(python, SOURCES / "nested.c", folder / "nested.so", *flags)
    return folder


@pytest.fixture
def profile(tmp_path, python, extension):
    def take(caller, leaf, *more, options=("--native",)):
        return record(tmp_path, *options, "--", python, INTERLEAVED, extension, caller, leaf, *more)

    return take


@pytest.fixture
def blocked(spawn, python, extension):
    """Starts a process, and waits until it is asleep in nested.block()."""

    def start(folder=extension, prefix=()):
        process = spawn(*prefix, python, INTERLEAVED, folder, "call", "block")
        assert process.stdout.readline() == "ready\n"
        while Path(f"/proc/{process.pid}/stat").read_text().rsplit(") ", 1)[1][0] != "S":
            time.sleep(0.01)
        return process

    return start


def names(stack):
    return [frame.name for frame in stack]


def paths_to(stacks, leaf):
    """Each distinct sequence of names from the root to this function. There must be enough samples to tell."""
    stacks = stacks.under(leaf)
    assert stacks.total() >= 20
    return [list(path) for path in {tuple(names(stack)[: names(stack).index(leaf) + 1]) for stack in stacks}]


def test_python_and_c_frames_are_in_call_order(profile):
    stacks = profile("call", "spin").stacks
    assert paths_to(stacks, "count_up") == [SPINNING]
    assert {stack[-1].file for stack in stacks if stack[-1].name == "count_up"} == {"nested.so"}


@each_way_of_merging
def test_a_stripped_interpreter_gives_the_same_frames(tmp_path, python, extension):
    home = python.resolve().parents[1]
    for file in [python.resolve(), *home.glob("lib/libpython3.*.so.1.0")]:
        subprocess.run(["strip", "--strip-all", "-o", tmp_path / file.name, file], check=True)
    environment = ["env", f"PYTHONHOME={home}", f"LD_PRELOAD={':'.join(map(str, tmp_path.glob('libpython*')))}"]
    command = [*environment, tmp_path / python.resolve().name, INTERLEAVED, extension, "call", "spin"]
    assert paths_to(record(tmp_path, "--native", "--", *command).stacks, "count_up") == [SPINNING]


@pytest.mark.parametrize(("version", "setting"), [("3.12", "PYTHONPERFSUPPORT=1"), ("3.14", "PYTHON_JIT=1")])
def test_code_that_cpython_generates_is_crossed(tmp_path, python, extension, setting):
    code = """
import nested
def hot():
    for _ in range(20000): nested.spin_briefly()
nested.call(hot)
"""
    command = ["env", setting, f"PYTHONPATH={extension}", python, "-c", code]
    assert paths_to(record(tmp_path, "--native-all", "--", *command).stacks.under("[generated code]"), "count_up")
    expected = ["<module>", "nested_call", "call_back", "hot", "nested_spin_briefly", "count_up"]
    assert paths_to(record(tmp_path, "--native", "--", *command).stacks, "count_up") == [expected]


@one_version
def test_native_all_shows_the_interpreter_too(profile):
    [path] = paths_to(profile("call", "spin", options=["--native-all"]).stacks, "count_up")
    assert [name for name in path[path.index("<module>") :] if name in SPINNING] == SPINNING
    assert path[0] == "_start"
    assert [path[path.index(name) - 1] for name in ("<module>", "callback", "helper")] == [
        "_PyEval_EvalFrameDefault"
    ] * 3


@pytest.mark.parametrize("version", ["3.11", "3.14"])
def test_built_ins_and_the_collector_stay(tmp_path, python):
    code = """
import gc
def key(item): return sum(range(2000))
def collect(): gc.collect()
sorted(range(4000), key=key)
kept = [[] for _ in range(200000)]
for _ in range(15): collect()
"""
    stacks = record(tmp_path, "--native", "--", python, "-c", code).stacks
    [path] = paths_to(stacks, "builtin_sum")
    assert path[:2] == ["<module>", "builtin_sorted"]
    assert path[-2:] == ["key", "builtin_sum"]
    collecting = stacks.under("collect")
    in_collector = collecting.where(lambda stack: any("gc_collect" in name.lower() for name in names(stack)))
    assert in_collector.total() > 0.9 * collecting.total()


@one_version
def test_pages_that_were_never_touched_are_no_obstacle(profile):
    expected = [*SPINNING[:2], "nested_call_under_40k", *SPINNING[3:]]
    assert paths_to(profile("call_under_40k", "spin").stacks, "count_up") == [expected]


@each_way_of_merging
def test_the_limit_is_marked_and_python_frames_stay(profile):
    recording = profile("call_under_500k", "spin")
    assert paths_to(recording.stacks, "count_up") == [[*SPINNING[:2], LIMIT, "nested_call_under_500k", *SPINNING[3:]]]
    assert sum(recording.stats["degraded"].values()) >= recording.stacks.under(LIMIT).total()


@each_way_of_merging
def test_deep_callbacks_keep_their_order_up_to_the_limit(profile):
    [path] = paths_to(profile("call", "spin", 300).stacks, "count_up")
    whole = ["<module>", *["main", "nested_call", "call_back", "<lambda>"] * 300, *SPINNING[1:]]
    python_frames = [name.rsplit(".")[-1] for name in path if name not in (LIMIT, "nested_call", "call_back")]
    assert python_frames == [name for name in whole if name not in ("nested_call", "call_back")]
    after_limit = [name.rsplit(".")[-1] for name in path[path.index(LIMIT) + 1 :]]
    assert len(after_limit) > 100
    assert after_limit == whole[-len(after_limit) :]


@each_way_of_merging
def test_a_broken_stack_is_marked_and_python_frames_stay(profile):
    python_frames = ["<module>", "main", "callback", "helper", "innermost"]
    expected = [*python_frames, MISSING, "count_with_broken_stack", "count_up"]
    assert paths_to(profile("call", "spin_broken").stacks, "count_up") == [expected]


@one_version
def test_a_signal_handler_is_below_the_code_that_it_interrupted(profile):
    [path] = paths_to(profile("call", "spin_in_handler").stacks, "count_up")
    assert path[: len(TO_INNERMOST) + 1] == [*TO_INNERMOST, "nested_spin_in_handler"]
    assert path[-3:] == ["[signal handler]", "on_signal", "count_up"]


@one_version
def test_a_thread_with_no_python_state_shows_its_native_stack(profile):
    [path] = paths_to(profile("call", "run_thread").stacks, "count_up")
    assert path[-2:] == ["pool_worker", "count_up"]
    assert not {MISSING, LIMIT, "<module>"} & set(path)


@one_version
def test_gil_mode(profile):
    assert paths_to(profile("call", "spin", options=["--native", "--mode", "gil"]).stacks, "count_up") == [SPINNING]


@one_version
@pytest.mark.parametrize("mode", ["wall", "off-cpu"])
def test_a_thread_that_was_already_asleep(tmp_path, blocked, mode):
    stacks = record(tmp_path, "--native", "--kernel", "--mode", mode, "-d", "0.2", "-p", blocked().pid).stacks
    assert paths_to(stacks, "wait_for_input") == [WAITING]
    assert all(any("pipe_read_[k]" in name for name in names(stack)) for stack in stacks)


@each_way_of_merging
def test_dump(blocked):
    [process] = json.loads(run("dump", "--native", "--kernel", "--json", "-p", blocked().pid).stdout)["processes"]
    [stack] = process["stacks"]
    frames = stack["frames"]
    assert [frame["name"] for frame in frames[: len(WAITING)]] == WAITING
    assert frames[len(WAITING) - 1]["library"].endswith("/nested.so")
    assert frames[-1]["kind"] == "kernel"


@one_version
def test_a_thread_that_falls_asleep_has_no_frames_of_ours(tmp_path, python):
    code = "import time\ndef nap(): time.sleep(0.01)\nfor _ in range(20): nap()"
    stacks = record(tmp_path, "--native", "--kernel", "--mode", "off-cpu", "--", python, "-c", code).stacks.under("nap")
    asleep = stacks.under("clock_nanosleep").under("hrtimer_nanosleep_[k]")
    assert asleep.total() >= 150
    assert not [name for stack in stacks for name in names(stack) if re.search("bpf|traceiter|\\[kernel", name)]


@one_version
def test_kernel_frames_without_native_ones(tmp_path, python):
    code = "import os\ndef draw(): os.urandom(1 << 20)\nfor _ in range(100): draw()"
    stacks = record(tmp_path, "--kernel", "--", python, "-c", code).stacks.under("draw")
    in_call = stacks.where(lambda stack: any(name.endswith("sys_getrandom_[k]") for name in names(stack)))
    assert in_call.total() > stacks.total() / 2
    assert all(name.endswith("_[k]") for stack in in_call for name in names(stack)[2:])


@one_version
def test_pprof_has_the_library_and_its_build_id(tmp_path, profile, extension):
    profile("call", "spin")
    with (extension / "nested.so").open("rb") as file:
        [note] = ELFFile(file).get_section_by_name(".note.gnu.build-id").iter_notes()
    stored = gzip.decompress((tmp_path / "out.pb.gz").read_bytes())
    assert note["n_desc"].encode() in stored
    assert bytes(extension / "nested.so") in stored


@one_version
def test_a_replaced_library_has_its_old_names(tmp_path, blocked, extension):
    shutil.copy(extension / "nested.so", tmp_path)
    process = blocked(tmp_path)
    (tmp_path / "nested.so").unlink()
    shutil.copy("/bin/sh", tmp_path / "nested.so")
    stacks = record(tmp_path, "--native", "--mode", "wall", "-d", "0.1", "-p", process.pid).stacks
    assert paths_to(stacks, "wait_for_input") == [WAITING]


@one_version
def test_a_library_that_only_an_ended_container_had(tmp_path, python, extension):
    inside = tmp_path / "inside"
    inside.mkdir()
    script = 'mount -t tmpfs none "$1" && cp "$2"/nested.so "$1" && exec "$3" "$4" "$1" call spin'
    command = ["unshare", "--mount", "sh", "-c", script, "sh", inside, extension, python, INTERLEAVED]
    assert paths_to(record(tmp_path, "--native", "--", *command).stacks, "count_up") == [SPINNING]


@one_version
def test_a_library_whose_tables_are_garbage(tmp_path, python, extension):
    library = shutil.copy(extension / "nested.so", tmp_path)
    with open(library, "r+b") as file:
        elf = ELFFile(file)
        for section in [elf.get_section_by_name(name) for name in (".eh_frame", ".eh_frame_hdr", ".symtab")]:
            file.seek(section["sh_offset"])
            file.write(b"\xa5" * section["sh_size"])
    stacks = record(tmp_path, "--native", "--", python, INTERLEAVED, tmp_path, "call", "spin").stacks
    working = stacks.under("innermost").where(lambda stack: stack[-1].file == "nested.so")
    assert working.total() >= 20
    for stack in working:
        assert names(stack)[:6] == ["<module>", "main", "callback", "helper", "innermost", MISSING]
        assert stack[-1].name.startswith("0x")


@one_version
def test_the_frames_of_a_blocked_process_agree_with_eu_stack(tmp_path, blocked):
    pid = blocked().pid
    [stack] = record(tmp_path, "--native-all", "--mode", "wall", "-d", "0.1", "-p", pid).stacks
    ours = [frame.name for frame in stack if frame.file and not frame.line]
    listing = subprocess.check_output(["eu-stack", "--inlines", "-p", str(pid)], text=True, env={"PATH": os.defpath})
    theirs = re.findall(r"^#\d+ +0x\w+ ?(\w*)", listing, re.MULTILINE)[::-1]
    assert len(ours) == len(theirs)
    # The C library's functions have several names each.
    in_libc = [frame.file.startswith("libc.") for frame in stack if frame.file and not frame.line]
    assert [(a, b) for a, b, skip in zip(ours, theirs, in_libc, strict=True) if a != b and not skip] == []


@pytest.fixture(scope="module")
def kernels(built):
    subprocess.run([sys.executable, "-m", "cython", SOURCES / "kernels.pyx", "-o", built / "kernels.c"], check=True)
    compile_extension(sys.executable, built / "kernels.c", built / "kernels.so", "-O1", "-g")
    return built


# OpenBLAS's kernels for older x86 processors are assembly with no unwind information.
@pytest.mark.parametrize("blas", [[], ["OPENBLAS_CORETYPE=Nehalem"]])
def test_real_libraries(tmp_path, kernels, blas):
    command = ["env", *blas, "OPENBLAS_NUM_THREADS=1", sys.executable, SOURCES / "numeric.py", kernels]
    stacks = record(tmp_path, "--native", "--", *command).stacks
    assert stacks.under(MISSING).total() <= 0.01 * stacks.total()

    def share(function, pattern):
        under = stacks.under(function)
        return under.where(lambda stack: re.search(pattern, ";".join(names(stack)))).total() / under.total()

    assert share("product", r";product;.*matmul.*;[^;]*gemm[^;]*$") > 0.9
    assert share("group", r";GroupBy\.median;.*;0x\w+$") > 0.5  # Its wheels are stripped.
    assert share("compress", r";compress;.*deflate") > 0.9
    assert share("cython", r";cython;kernels\.apply_each;sum_series;kernels\.Series\.total;kernels\.harmonic$") > 0.9
