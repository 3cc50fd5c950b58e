"""Each format, read back by its own ecosystem's reader."""

import json
import pstats
import re
import subprocess
from collections import Counter, defaultdict
from xml.etree import ElementTree

import pytest
from harness import run
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent
from stored import DOZE, GIL_BLAME, HOSTILE_NAMES, PERIOD_MS, SPIN, THREADS, TOTAL, hostile_folded
from toolchain import go_pprof

PERIOD_NS = PERIOD_MS * 1_000_000


@pytest.fixture
def convert(tmp_path):
    def to(ending, source=THREADS, *options):
        run("report", source, *options, "-o", tmp_path / f"out.{ending}")
        return tmp_path / f"out.{ending}"

    return to


def pprof_top(path, *options):
    """Self and total milliseconds by name."""
    command = [*go_pprof(), "-top", "-unit=ms", "-nodefraction=0", *options, path]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "symboliz" not in result.stderr.lower()
    rows = re.findall(r"^ *(\d+)(?:ms)? +\S+% +\S+% +(\d+)(?:ms)? +\S+% +(.*)$", result.stdout, re.MULTILINE)
    return {name: (int(flat), int(total)) for flat, total, name in rows}


def test_go_tool_pprof(convert):
    path = convert("pb.gz")
    rows = pprof_top(path)
    assert sum(flat for flat, _ in rows.values()) == TOTAL * PERIOD_MS
    assert (rows["spin"], rows["compete"]) == ((SPIN * PERIOD_MS,) * 2, (0, 1465))
    assert "<module>" in rows
    assert pprof_top(path, "-tagfocus=state=sleep") == {"doze": (1400, 1400)}
    assert pprof_top(path, "-sample_index=gil_blame")["spin"][0] == GIL_BLAME * PERIOD_MS


def test_what_go_tool_pprof_rewrote_keeps_its_labels(convert, tmp_path):
    subprocess.run([*go_pprof(), "-proto", f"-output={tmp_path}/go.pb.gz", THREADS], capture_output=True, check=True)
    ours = convert("folded", THREADS, "--by", "process,thread,state").read_text()
    assert convert("folded", tmp_path / "go.pb.gz", "--by", "process,thread,state").read_text() == ours


def test_pstats(convert, capsys):
    stats = pstats.Stats(str(convert("pstats")))
    assert stats.total_tt == pytest.approx(TOTAL * PERIOD_MS / 1000)
    _, samples, own, total, callers = stats.stats["/srv/three_threads.py", 10, "spin"]
    assert (samples, own, total) == (SPIN, pytest.approx(2.85), pytest.approx(2.85))
    assert {name: round(entry[3], 3) for (_, _, name), entry in callers.items()} == {
        "compete": 1.465,
        "<module>": 1.385,
    }
    stats.strip_dirs().sort_stats("tottime").print_stats(1).print_callers(1)
    assert "three_threads.py:10(spin)" in capsys.readouterr().out


def test_pstats_counts_recursion_once(convert, tmp_path):
    (tmp_path / "in.folded").write_text("a (x.py:1);b (x.py:2);b (x.py:2);b (x.py:2) 3\na (x.py:1);b (x.py:2) 4\n")
    *_, own, total, callers = pstats.Stats(str(convert("pstats", tmp_path / "in.folded"))).stats["x.py", 0, "b"]
    assert (own, total, callers) == (7, 7, {("x.py", 0, "a"): (7, 7, 4, 7), ("x.py", 0, "b"): (3, 3, 3, 3)})


def test_speedscope_totals(convert):
    """tests/extended/test_speedscope.py checks it with speedscope's own schema and viewer."""
    data = json.loads(convert("speedscope.json").read_text())
    (profile,) = data["profiles"]
    names = [frame["name"] for frame in data["shared"]["frames"]]
    stacks = [([names[i] for i in stack], n) for stack, n in zip(profile["samples"], profile["weights"], strict=True)]
    assert sum(profile["weights"]) == profile["endValue"] == TOTAL * PERIOD_NS
    assert sum(weight for stack, weight in stacks if "doze" in stack) == DOZE * PERIOD_NS


def slice_times(edges):
    """Nanoseconds by (track, name), from (track, time, name or None for an end). Checks that slices nest."""
    times, open_slices, latest = Counter(), defaultdict(list), Counter()
    for track, time, name in edges:
        assert time >= latest[track]
        latest[track] = time
        if name is None:
            name, start = open_slices[track].pop()
            times[track, name] += time - start
        else:
            open_slices[track].append((name, time))
    assert not any(open_slices.values())
    return times


def perfetto_edges(path):
    names, pids, tracks = {}, {}, {}
    for packet in Trace.FromString(path.read_bytes()).packet:
        names |= {entry.iid: entry.name for entry in packet.interned_data.event_names}
        track, event = packet.track_descriptor, packet.track_event
        if track.HasField("process"):
            pids[track.uuid] = track.process.pid
        elif packet.HasField("track_descriptor"):
            tracks[track.uuid] = track.thread.tid or (pids[track.parent_uuid], track.name)
        elif packet.HasField("track_event"):
            name = {TrackEvent.TYPE_SLICE_BEGIN: names.get(event.name_iid), TrackEvent.TYPE_SLICE_END: None}[event.type]
            yield tracks[event.track_uuid], packet.timestamp, name


def json_edges(path):
    tracks = {}
    for event in json.loads(path.read_text())["traceEvents"]:
        if event["ph"] != "M":
            yield tracks[event["tid"]], round(event["ts"] * 1000), event.get("name")
        elif event["name"] == "thread_name":
            name = event["args"]["name"]
            tracks[event["tid"]] = (event["pid"], name) if name == "GIL holder" else event["tid"]


def test_timelines(convert):
    times = slice_times(perfetto_edges(convert("pftrace")))
    assert slice_times(json_edges(convert("trace.json"))) == times
    # A slice also covers the timer's jitter between its samples.
    assert times[21832, "[sleep]"] == pytest.approx(189 * PERIOD_NS, rel=0.01)
    assert sum(time for (_, name), time in times.items() if name == "spin") == pytest.approx(SPIN * PERIOD_NS, rel=0.05)
    assert times[(21827, "GIL holder"), "21830 python3.13"] == pytest.approx(35 * PERIOD_NS, rel=0.25)
    assert times[21827, "[gc]"] > 0


def test_hostile_names_stay_text(convert, tmp_path):
    source = hostile_folded(tmp_path)
    frames = json.loads(convert("speedscope.json", source).read_text())["shared"]["frames"]
    assert {frame["name"] for frame in frames} >= set(HOSTILE_NAMES)
    assert {name for _, _, name in pstats.Stats(str(convert("pstats", source))).stats} == set(HOSTILE_NAMES)
    svg = ElementTree.parse(convert("svg", source))
    titles = {title.text.rsplit(": ", 1)[0] for title in svg.findall(".//{*}title")}
    assert titles >= {f"{name} ({name})" for name in HOSTILE_NAMES}
    assert len(svg.findall(".//{*}script")) == 1
