"""Containers are found by id, their own files are read, and their processes are labelled."""

import json
from contextlib import closing

import known_stack
import pytest
from containers import VERSION, Crun, Pod, Unshare
from harness import read_recording, record, run, start_recording
from known_stack import IN_GUEST, SECONDS


@pytest.fixture
def engine(tmp_path, spawn):
    with closing((Crun if IN_GUEST else Unshare)(tmp_path, spawn)) as engine:
        yield engine


def labels_in(recording):
    assert all(process["python"].startswith(VERSION) for process in recording.stats["processes"])
    return {(process["container"], process["pod"]) for process in recording.stats["processes"]}


@pytest.mark.parametrize("layout", ["docker/{}", "machine.slice/libpod-{}.scope/container"], ids=["docker", "podman"])
def test_a_container_by_the_start_of_its_id(tmp_path, engine, layout):
    wanted = engine.start_python(layout)
    engine.start_python(layout)
    recording = record(tmp_path, "--container", wanted.id[:12], "-r", 499, "-d", SECONDS, "--by", "container")
    assert labels_in(recording) == {(wanted.id, "")}
    assert [process["pid"] for process in recording.stats["processes"]] == [wanted.pid]
    assert {stack[0].name for stack in recording.stacks} == {f"[container {wanted.id[:12]}]"}
    known_stack.check(recording.stacks)


def test_a_dump_of_a_container(engine):
    wanted = engine.start_python()
    engine.start_python()
    (process,) = json.loads(run("dump", "--json", "--container", wanted.id[:12]).stdout)["processes"]
    assert (process["pid"], process["container"]) == (wanted.pid, wanted.id)
    assert process["python"].startswith(VERSION)
    (stack,) = process["stacks"]
    assert [frame["name"] for frame in stack["frames"]][-3:] == ["outer", "middle", "spin"]


@pytest.mark.parametrize("driver", ["cgroupfs", "systemd"])
def test_a_pod_takes_in_a_container_that_starts_later(tmp_path, spawn, engine, driver):
    pod = Pod()
    early = engine.start_python(pod.layouts[driver])
    engine.start_python(Pod().layouts[driver])
    profiler = start_recording(spawn, tmp_path, "--container", pod.uid, "-r", 499)
    late = engine.start_python(pod.layouts[driver], SECONDS)
    late.launcher.wait()
    profiler.terminate()
    assert profiler.wait() == 0
    recording = read_recording(tmp_path)
    assert labels_in(recording) == {(early.id, pod.uid), (late.id, pod.uid)}
    known_stack.check_each_process(recording)


@pytest.mark.parametrize(
    ("id", "cause"),
    [("", "not a container id"), ("my-shop", "docker inspect"), ("0123456789ab" * 5, "no running container")],
)
def test_an_id_that_names_nothing(tmp_path, id, cause):
    assert cause in run("--container", id, "-d", 1, status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())
