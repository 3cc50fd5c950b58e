"""--tasks, dump --tasks and the list of what blocked a loop."""

import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from itertools import pairwise

import pytest
from dumps import dump, line_of
from harness import TARGETS, record, run
from interpreters import VERSIONS, find_python

AWAITS = TARGETS / "awaits.py"
TREE = TARGETS / "task_tree.py"
WITH_TASKS = pytest.mark.parametrize("version", VERSIONS[VERSIONS.index("3.11") :])
BOTH_KINDS_OF_LIST = pytest.mark.parametrize("version", ["3.12", "3.14"])


def start(spawn, *command):
    process = spawn(*command)
    assert process.stdout.readline()
    return process


def record_tasks(folder, process, *options, seconds=0.5):
    return record(folder, "--mode", "wall", "--tasks", "--weight", "tasks", "-d", seconds, "-p", process.pid, *options)


def walk(groups, parents=()):
    """Each group of a dump's tree, with the groups above it."""
    for group in groups:
        yield group, parents
        yield from walk(group["children"], (*parents, group))


def functions_of(group):
    return [frame["name"] for frame in group["frames"]]


def assert_91_to_9(stacks):
    slow, quick = stacks.under("slow").total(), stacks.under("quick").total()
    assert 100 * slow / (slow + quick) == pytest.approx(91, abs=3)


@WITH_TASKS
def test_awaits_of_200_and_20_ms_read_91_to_9(spawn, python, tmp_path):
    recording = record_tasks(tmp_path, start(spawn, python, AWAITS, "slow_and_quick"), seconds=0.44)
    assert_91_to_9(recording.stacks)
    (stack,) = recording.stacks.under("slow")
    names = ["[asyncio tasks]", "main", "slow_and_quick", "[child task]", "alternate", "slow", "sleep", "[task]"]
    assert [frame.name for frame in stack] == names

    # 12 tasks waited all the time, and none of that is counted as the thread's.
    stats = recording.stats
    periods = stats["duration_seconds"] / stats["period_seconds"]
    assert recording.stacks.total() == stats["tasks"]["periods"] == pytest.approx(12 * periods, rel=0.1)
    assert stats["samples_taken"] == stats["samples_written"] + sum(stats["lost"].values())
    assert stats["samples_taken"] == pytest.approx(periods, rel=0.1)
    assert re.search(r"Tasks waited .*\n.*%  slow \(", recording.stderr)


@pytest.mark.parametrize("options", [["--native"], ["--mode", "off-cpu"]], ids=["native", "off-cpu"])
def test_uvloop(spawn, tmp_path, options):
    process = start(spawn, sys.executable, AWAITS, "slow_and_quick", "uvloop")
    mode = [] if "--mode" in options else ["--mode", "wall"]
    assert_91_to_9(record(tmp_path, *mode, *options, "--tasks", "-d", 0.44, "-p", process.pid).stacks)


@WITH_TASKS
def test_a_child_hangs_below_its_parent_however_it_is_awaited(spawn, python):
    dumped = dump(start(spawn, python, TREE), "--tasks")
    groups = {name: group for group, _ in walk(dumped["tasks"]) for name in group["names"]}
    parents = {name: [above["names"][0] for above in path] for g, path in walk(dumped["tasks"]) for name in g["names"]}
    children = {
        "awaited": "by_await",
        "member": "by_group",
        "waited": "by_wait",
        "timed": "by_wait_for",
        "shielded": "by_shield",
        **{f"gathered-{number}": "by_gather" for number in range(12)},
    }
    assert parents == {
        "Task-1": [],
        "elsewhere": [],
        **{name: ["Task-1"] for name in [*children.values(), "through_wrappers", "at_plain_yield"]},
        **{child: ["Task-1", parent] for child, parent in children.items()},
    }
    assert len(groups["gathered-0"]["names"]) == 12
    assert groups["elsewhere"]["frames"][1] == {
        "kind": "python",
        "name": "leaf",
        "file": str(TREE),
        "line": line_of(TREE, "leaf"),
    }
    through_wrappers = ["through_wrappers", "legacy", "consume", "stream", "leaf", "sleep"]
    assert functions_of(groups["through_wrappers"]) == through_wrappers
    assert functions_of(groups["at_plain_yield"]) == ["at_plain_yield", "plain_yield"]


@pytest.mark.parametrize("version", ["3.14"])
def test_the_tree_agrees_with_pstree(spawn, python):
    process = start(spawn, python, TREE)
    theirs, path = set(), []
    for line in subprocess.check_output([python, "-m", "asyncio", "pstree", str(process.pid)], text=True).splitlines():
        if match := re.fullmatch(r"(.*)── +(?:\(T\) (\S+)|(\S+) (\S+):(\d+))", line):
            path[len(match[1]) // 4 :] = [match[2] or (match[3], int(match[5]))]
            if match[2]:
                theirs.add(tuple(path))

    # For each task, pstree gives the names and the frames of the tasks above it.
    ours = set()
    for group, parents in walk(dump(process, "--tasks")["tasks"]):
        above = [part for p in parents for part in [*p["names"], *((f["name"], f["line"]) for f in p["frames"])]]
        ours.update((*above, name) for name in group["names"])
    assert len(ours) > 20
    assert ours - {("elsewhere",)} == theirs - {("elsewhere",)}  # pstree misses this task of another thread.

    text = run("dump", "--tasks", "-p", process.pid).stdout
    assert re.search(r'\n      Task "by_gather"\n        by_gather .*\n          12 tasks "gathered-0", ', text)


@pytest.mark.parametrize("version", ["3.11", "3.12", "3.13", "3.14t"])
def test_a_task_belongs_to_the_thread_of_its_loop(spawn, python, tmp_path):
    stacks = record_tasks(tmp_path, start(spawn, python, TREE), "--by", "thread", seconds=0.1).stacks
    assert {stack[1].name.split()[-1] for stack in stacks.under("elsewhere")} == {"second-loop]"}
    assert {stack[1].name.split()[-1] for stack in stacks.under("main")} == {"MainThread]"}


@BOTH_KINDS_OF_LIST
def test_ten_thousand_tasks_are_sampled_without_bias(spawn, python, tmp_path):
    process = start(spawn, python, AWAITS, "crowd")
    recording = record_tasks(tmp_path, process, seconds=1)
    periods = recording.stats["duration_seconds"] / recording.stats["period_seconds"]
    assert recording.stacks.total() == pytest.approx(10_000 * periods, rel=0.1)
    # At least 256 tasks are read, so this is over 5 standard deviations.
    assert recording.stacks.under("few").total() / recording.stacks.total() == pytest.approx(0.25, abs=0.14)
    (root,) = dump(process, "--tasks")["tasks"]
    assert {functions_of(group)[0]: len(group["names"]) for group in root["children"]} == {"few": 2500, "many": 7500}


@BOTH_KINDS_OF_LIST
def test_tasks_that_never_rest_give_no_chain_that_did_not_exist(spawn, python, tmp_path):
    recording = record_tasks(tmp_path, start(spawn, python, AWAITS, "whirling"), seconds=1)
    callers = {"inner_a": {"outer_a"}, "inner_b": {"outer_b"}, "sleep": {"inner_a", "inner_b", "many"}}
    source = AWAITS.read_text().splitlines()
    for stack in recording.stacks:
        # Neither cut short, nor put together from two.
        assert stack[-2].name not in ("whirl", "inner_a", "inner_b", "sleep") or stack[-3].name == "many", stack
        for caller, callee in pairwise(stack):
            assert caller.name in callers.get(callee.name, [caller.name]), stack
            if caller.name == "whirl" and callee.name != "[task]":
                assert f"await {callee.name}()" in source[caller.line - 1], stack
    # Those that stand still lose nothing by it.
    periods = recording.stats["duration_seconds"] / recording.stats["period_seconds"]
    assert recording.stacks.under("many").total() == pytest.approx(2 * periods, rel=0.1)


@pytest.mark.parametrize(
    "command",
    [[find_python("3.11"), "asyncio"], [find_python("3.15"), "asyncio"], [sys.executable, "uvloop"]],
    ids=["3.11", "3.15", "uvloop"],
)
def test_long_callbacks_are_listed_and_a_busy_or_idle_loop_is_not(tmp_path, command):
    python, loop = command
    recording = record(tmp_path, "--mode", "wall", "--tasks", "--", python, AWAITS, "blocking", loop)
    # On a crowded machine any callback can be kept waiting for a CPU.
    found = [loop for loop in recording.stats["tasks"]["blocked_loops"] if loop["longest_seconds"] > 0.14]
    counts = {loop["frames"][2].split()[0]: loop["count"] for loop in found}
    assert counts == {"blocking_call": 2, "long_computation": 1}
    place = re.escape(f"blocking_call ({AWAITS}:{line_of(AWAITS, 'blocks')})")
    assert re.search(rf"2 times, .*: sleep, in thread \d+ MainThread\n.*\n.*\n    {place}", recording.stderr)


def test_fastapi_under_uvicorn_shows_its_slow_await_and_its_blocking_call(spawn, tmp_path):
    server = spawn(sys.executable, TARGETS / "fastapi_shop.py")
    port = int(server.stdout.readline())
    finished = threading.Event()

    def get(path):
        connection = HTTPConnection("127.0.0.1", port)
        connection.request("GET", path)
        assert connection.getresponse().status == 200
        connection.close()

    def load(path, pause):
        while not finished.wait(pause):
            get(path)

    get("/orders")
    with ThreadPoolExecutor(9) as pool:
        clients = [pool.submit(load, "/invoice", 0.4), *(pool.submit(load, "/orders", 0) for _ in range(8))]
        try:
            recording = record_tasks(tmp_path, server, seconds=1.5)
        finally:
            finished.set()
    for client in clients:
        client.result()

    assert recording.stacks.under("query_database").total() > 0.6 * recording.stacks.under("orders").total()
    assert re.search(r"Tasks waited .*\n.*%  query_database \(", recording.stderr)
    worst = recording.stats["tasks"]["blocked_loops"][0]
    assert [frame.split()[0] for frame in worst["frames"][-2:]] == ["invoice", "call_legacy_service"]
    listed = re.search(r"These kept an event loop from running.*?\n\n", recording.stderr, re.S)[0]
    assert "call_legacy_service" in listed
    assert listed in run("report", tmp_path / "out.pb.gz").stdout
    assert f"{2 * worst['count']} times" in run("report", tmp_path / "out.pb.gz", tmp_path / "out.pb.gz").stdout


def test_what_cannot_be_read_is_said(spawn, tmp_path):
    script = "import asyncio; asyncio.get_event_loop().call_soon(lambda: print(flush=True)).{}"
    old = start(spawn, find_python("3.9"), "-c", script.format("_loop.run_forever()"))
    assert "from Python 3.11 on" in record_tasks(tmp_path, old, seconds=0.1).stderr
    assert "from Python 3.11 on" in run("dump", "--tasks", "-p", old.pid).stderr

    script = """if 1:
        import asyncio
        loop = asyncio.new_event_loop()
        loop.call_later(0.01, lambda: print(flush=True))
        loop.run_until_complete(asyncio.tasks._PyTask(asyncio.sleep(1000), loop=loop))"""
    pure = start(spawn, find_python("3.12"), "-c", script)
    assert "pure-Python" in run("dump", "--tasks", "-p", pure.pid).stderr
    assert "--mode wall" in run("--tasks", "-p", pure.pid, status=2).stderr
