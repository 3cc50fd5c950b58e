"""`report` as a user runs it: reading, merging, filtering, writing, and what goes wrong with each."""

import gzip
import os
import shutil
import subprocess

import pytest
from harness import PROGRAM, TARGETS, Stacks, run
from interpreters import find_python
from stored import DOZE, GIL_BLAME, GO_CPU, SPIN, THREADS, TOTAL

ENDINGS = ["folded", "html", "svg", "speedscope.json", "trace.json", "pftrace", "pstats", "txt", "tree.txt", "pprof"]
SUDO = {**os.environ, "SUDO_UID": "4321", "SUDO_GID": "4322", "SUDO_USER": "someone"}


@pytest.fixture
def folded(tmp_path):
    def convert(*arguments, **options):
        run("report", *arguments, "-o", tmp_path / "converted.collapsed", **options)
        return Stacks.read(tmp_path / "converted.collapsed")

    return convert


def squeezed(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_a_stored_recording_reads_as_it_always_did():
    lines = squeezed(run("report", THREADS, "-n", "2").stdout)
    assert lines[0] == "sh, wall mode at 200 Hz for 1.14 s, 2 processes"
    assert lines[1].startswith("Lost: 1 of 915 samples")
    assert lines[3].startswith("Total wall time: 4.57 s (run-queue 44.9%, sleep 30.6%, gil-wait 12.4%, cpu 10.8%")
    assert lines[6:8] == [
        "2.85 s 62.4% 2.85 s 62.4% spin (/srv/three_threads.py:10)",
        "1.41 s 30.9% 1.41 s 30.9% doze (/srv/three_threads.py:20)",
    ]


def test_tree_closes_waiting_stacks_with_their_state():
    lines = run("report", THREADS, "--tree", "--by", "none", "--focus", "^doze$").stdout.splitlines()
    assert [line[35:] for line in lines[-3:]] == ["doze (/srv/three_threads.py:20)", " [sleep]", " [run-queue]"]


def test_by_prints_a_table_for_each_group():
    lines = squeezed(run("report", THREADS, "--by", "process", "--focus", "doze", "-n", 1).stdout)
    assert lines[-7:][::2] == [
        "[process 21827 python3.13]: 945 ms, 67.0%",
        "945 ms 100.0% 945 ms 100.0% doze (/srv/three_threads.py:20)",
        "[process 21828 python3.13]: 465 ms, 33.0%",
        "465 ms 100.0% 465 ms 100.0% doze (/srv/three_threads.py:20)",
    ]


def test_reads_go_with_its_inlined_calls(folded):
    assert "Total CPU time: 260 ms" in run("report", GO_CPU).stdout
    stacks = folded(GO_CPU)
    assert (stacks.total(), stacks.under("main.sum").under("main.square").total()) == (26, 17)


def test_recording_straight_and_converting_later_give_the_same_files(tmp_path):
    def outputs(stem):
        return [word for ending in ENDINGS for word in ("-o", tmp_path / f"{stem}.{ending}")]

    target = [find_python("3.13"), TARGETS / "three_threads.py", 0.3]
    run("record", "--mode", "wall", *outputs("straight"), "--", *target)
    run("report", tmp_path / "straight.pprof", *outputs("later"))
    assert Stacks.read(tmp_path / "later.folded").under("doze")
    for ending in ENDINGS:
        assert (tmp_path / f"straight.{ending}").read_bytes() == (tmp_path / f"later.{ending}").read_bytes(), ending


@pytest.mark.parametrize(
    ("options", "total"),
    [
        ([], TOTAL),
        (["--focus", "^spin$"], SPIN),
        (["--ignore", r"three_threads\.py:21\b"], TOTAL - DOZE),
        (["--hide", "."], TOTAL),
        (["--state", "sleep"], 280),
        (["--thread", 21831], 93),
        (["-p", 21827, "--focus", "doze", "--state", "waiting"], 189),
        (["--weight", "gil-blame"], GIL_BLAME),
    ],
)
def test_filters(folded, options, total):
    assert folded(THREADS, *options).total() == total


def test_granularity_and_groups(folded):
    stacks = folded(THREADS, "--focus", "compete", "--state", "cpu", "--granularity", "function", "--by", "state")
    assert {tuple((frame.name, frame.line) for frame in stack) for stack in stacks} == {
        (("[state cpu]", 0), ("compete", 16), ("spin", 10))
    }


def test_a_filter_that_matches_nothing_lists_what_there_is():
    assert "Processes: 21827 python3.13, 21828 python3.13" in run("report", THREADS, "-p", 1, status=2).stderr


def test_merges_files_folders_and_standard_input(tmp_path, folded):
    runs = tmp_path / "runs"
    runs.mkdir()
    shutil.copy(THREADS, runs / "first.pb.gz")
    run("report", THREADS, "-o", runs / "first.folded", "-o", runs / "first.html", "-o", runs / "second.folded")
    assert folded(runs).total() == 2 * TOTAL  # first.folded is first.pb.gz again.
    assert folded(runs, THREADS, "-", input="\ufeffmain;work 5\r\n").total() == 3 * TOTAL + 5
    assert "cannot be merged" in run("report", THREADS, GO_CPU, status=2).stderr


def test_folded_stacks_among_the_inputs_hide_no_difference_of_rate_or_mode(tmp_path, folded):
    (plain := tmp_path / "plain.folded").write_text("main 1\n")
    slow = tmp_path / "slow.pb.gz"
    run("--mode", "wall", "-r", 50, "-o", slow, "--", find_python("3.13"), "-c", "import time; time.sleep(0.2)")
    assert folded(plain, slow, THREADS) == folded(slow, THREADS, plain)
    assert folded(plain, slow, THREADS).total() == 1 + 4 * folded(slow).total() + TOTAL
    assert "cannot be merged" in run("report", plain, THREADS, GO_CPU, status=2).stderr


def test_a_folder_counts_gzipped_folded_stacks(tmp_path, folded):
    (runs := tmp_path / "runs").mkdir()
    (runs / "a.folded").write_text("main 1\n")
    (runs / "b.folded.gz").write_bytes(gzip.compress(b"main 2\n"))
    assert folded(runs).total() == 3


def test_task_time_stays_apart_from_thread_time():
    lines = squeezed(run("report", "-", input="main;work 5\n[asyncio tasks];main;fetch;[task] 100\n").stdout)
    assert [line for line in lines if line.startswith("Total")] == [
        "Total samples: 5",
        "Total time of waiting tasks: 100",
    ]


def test_needs_no_privilege():
    with THREADS.open("rb") as recording, PROGRAM.open("rb") as program:
        options = {"stdin": recording, "user": 65534, "cwd": "/", "pass_fds": [program.fileno()]}
        output = subprocess.check_output([f"/proc/self/fd/{program.fileno()}", "report", "-"], **options)
    assert b"spin" in output


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("cut.pb.gz", lambda: THREADS.read_bytes()[:1000], "cut.pb.gz: its gzip data is cut short near byte 1000"),
        ("cut.pprof", lambda: gzip.decompress(THREADS.read_bytes())[:1000], "of the unpacked pprof data"),
        ("joined.pb.gz", lambda: THREADS.read_bytes() * 2, "a second profile starts here"),
        ("empty.pb.gz", lambda: b"", "it is empty"),
        ("bad.folded", lambda: b"a 1\r\nb two\r\n", "bad.folded: line 2: it ends in 'b two'"),
        ("escape.folded", lambda: b"\x1b[2J", r"'\x1b[2J'"),
        ("wide.folded", lambda: "a 1\n".encode("utf-16"), "UTF-16"),
        ("page.html", lambda: b"<html>", "only written, not read"),
    ],
)
def test_bad_input_is_named_and_leaves_the_output_alone(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content())
    (tmp_path / "older.svg").write_text("older")
    assert message in run("report", name, "-o", "older.svg", status=2, cwd=tmp_path).stderr
    assert (tmp_path / "older.svg").read_text() == "older"


def test_refuses_to_replace_an_input(tmp_path):
    shutil.copy(THREADS, tmp_path / "only.pb.gz")
    result = run("report", "only.pb.gz", "--focus", "doze", "-o", "./only.pb.gz", status=2, cwd=tmp_path)
    assert "both an input and an output" in result.stderr


def test_one_failed_output_does_not_cost_the_others(tmp_path):
    result = run("report", GO_CPU, "-o", "a.trace.json", "-o", "b.svg", status=2, cwd=tmp_path)
    assert "--timeline" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["b.svg"]


def test_a_full_disk_leaves_the_older_file(tmp_path):
    script = 'mount -t tmpfs -o size=16k none "$0" && cd "$0" && echo older > a.html && "$@"; cat a.html; ls -A'
    result = run("report", THREADS, "-o", "a.html", prefix=["unshare", "--mount", "sh", "-c", script, tmp_path])
    assert "No space left on device" in result.stderr
    assert result.stdout == "older\na.html\n"


def test_a_closed_pipe_is_an_error():
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([PROGRAM, "report", THREADS], stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (result.returncode, b"Broken pipe" in result.stderr) == (2, True)


def test_under_sudo_files_belong_to_the_invoking_user(tmp_path):
    run("report", THREADS, "-o", tmp_path / "a.svg", env=SUDO, umask=0o027)
    status = (tmp_path / "a.svg").stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (4321, 4322, 0o640)


@pytest.mark.parametrize(("output", "link_target"), [("link.svg", "private/a.svg"), ("link.svg/a.svg", "private")])
def test_never_follows_another_users_link(tmp_path, output, link_target):
    (tmp_path / "private").mkdir()
    (tmp_path / "link.svg").symlink_to(link_target)
    os.lchown(tmp_path / "link.svg", 999, 999)
    assert "of another user" in run("report", THREADS, "-o", output, status=2, cwd=tmp_path, env=SUDO).stderr
    assert not any((tmp_path / "private").iterdir())
    os.lchown(tmp_path / "link.svg", 4321, 4322)
    run("report", THREADS, "-o", output, cwd=tmp_path, env=SUDO)
    assert (tmp_path / "private" / "a.svg").exists()
