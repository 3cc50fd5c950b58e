"""Pushes to a real Pyroscope and a real OpenTelemetry Collector on loopback, and reads the profiles back.

PYROSCOPE=/path/to/pyroscope OTELCOL=/path/to/otelcol-contrib pytest tests/real_servers
"""

import contextlib
import json
import os
import socket
import struct
import subprocess
import sys
import time
import urllib.request

import pytest
from harness import TARGETS, run
from profile_server import all_stacks, decode_otlp, decode_pprof, messages, stored_windows, under

JOB = [sys.executable, TARGETS / "two_jobs.py", 2]
NEW_CODE = [sys.executable, TARGETS / "endless_code.py", 2]
CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextlib.contextmanager
def serving(variable, arguments, folder):
    assert variable in os.environ, f"Set {variable} to the server's program."
    with (folder / "server.log").open("w") as log:
        process = subprocess.Popen([os.environ[variable], *arguments], cwd=folder, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def eventually(read, expected, seconds=20):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if read() == expected:
                return
        time.sleep(0.5)
    assert read() == expected


@pytest.fixture(scope="module", params=["v2", "v1"])
def pyroscope(request, tmp_path_factory):
    """Pyroscope 2, with each of its storage layers in turn."""
    http, grpc, gossip, raft, admin = free_ports(5)
    flags = {
        "architecture.storage": request.param,
        "write-path": "segment-writer" if request.param == "v2" else "ingester",
        "auth.multitenancy-enabled": "true",
        "usage-stats.enabled": "false",
        "self-profiling.disable-push": "true",
        "tracing.enabled": "false",
        "server.http-listen-port": http,
        "server.grpc-listen-port": grpc,
        "admin-server.http-listen-port": admin,
        "memberlist.bind-port": gossip,
        "memberlist.advertise-port": gossip,
        **dict.fromkeys(["metastore.address", "query-backend.address"], f"127.0.0.1:{grpc}"),
        **{f"metastore.raft.{name}": f"127.0.0.1:{raft}" for name in ["bind-address", "advertise-address"]},
        **{f"{part}.min-ready-duration": "0s" for part in ["ingester", "metastore", "segment-writer"]},
    }
    rings = ["compactor.ring", "distributor.ring", "overrides-exporter.ring", "query-scheduler.ring"]
    addresses = [f"{ring}.instance-addr" for ring in [*rings, "store-gateway.sharding-ring", "query-frontend"]]
    addresses += ["server.http-listen-address", "server.grpc-listen-address", "admin-server.http-listen-address"]
    addresses += ["memberlist.bind-addr", "memberlist.advertise-addr"]
    addresses += ["ingester.lifecycler.addr", "segment-writer.lifecycler.addr"]
    flags |= dict.fromkeys(addresses, "127.0.0.1")
    with serving("PYROSCOPE", [f"-{name}={value}" for name, value in flags.items()], tmp_path_factory.mktemp("server")):
        eventually(lambda: DIRECT.open(f"http://127.0.0.1:{http}/ready").status, 200, seconds=120)
        yield f"http://127.0.0.1:{http}"


def query(url, profile_type, selector):
    now = int(time.time() * 1000)
    body = messages()["pyroscope.Query"](profile_type=profile_type, selector=selector, start_ms=now - 10**6, end_ms=now)
    headers = {"Content-Type": "application/proto", "X-Scope-OrgID": "team"}
    route = f"{url}/querier.v1.QuerierService/SelectMergeProfile"
    with DIRECT.open(urllib.request.Request(route, body.SerializeToString(), headers)) as response:
        return decode_pprof(response.read(), period=10**9 // 499).stacks  # Its answers have a period of their own.


def push(folder, command, *options):
    """Returns the stacks that the agent recorded. The service is named after the folder."""
    common = ["--interval", "500ms", "--rate", "499", "--host", "web-1", "--label", "env=test", "--flush-timeout", "1m"]
    files = ["--output-dir", folder / "windows", "--stats", folder / "stats.json"]
    log = run("agent", *common, *files, *options, "--", *command, env={"OTEL_SERVICE_NAME": folder.name}).stderr
    stats = json.loads((folder / "stats.json").read_text())
    assert stats.get("pyroscope", stats.get("otlp"))["sent"] == stats["samples_written"] > 900, log
    return all_stacks(stored_windows(folder / "windows"))


@pytest.mark.parametrize(
    ("protocol", "command", "options", "profile_type"),
    [
        ("pyroscope", JOB, [], CPU),
        ("pyroscope", NEW_CODE, ["--request-size", "16KB"], CPU),
        ("pyroscope", JOB, ["--mode", "wall"], "wall:wall:nanoseconds:wall:nanoseconds"),
        ("otlp", JOB, [], CPU),
        ("otlp", NEW_CODE, ["--request-size", "16KB"], CPU),
    ],
)
def test_pyroscope_gives_back_the_same_stacks(pyroscope, tmp_path, protocol, command, options, profile_type):
    recorded = push(tmp_path, command, f"--{protocol}", pyroscope, f"--{protocol}-tenant", "team", *options)
    if (command, profile_type) == (JOB, CPU):
        assert under(recorded, "heavy") == pytest.approx(3 * under(recorded, "light"), rel=0.3)
    eventually(lambda: query(pyroscope, profile_type, f'{{service_name="{tmp_path.name}", env="test"}}'), recorded)


def test_the_collector_passes_on_the_same_stacks(tmp_path):
    (port,) = free_ports(1)
    config = {
        "receivers": {"otlp": {"protocols": {"http": {"endpoint": f"127.0.0.1:{port}"}}}},
        "exporters": {"file": {"path": "profiles.bin", "format": "proto", "flush_interval": "100ms"}},
        "service": {
            "telemetry": {"metrics": {"level": "none"}},
            "pipelines": {"profiles": {"receivers": ["otlp"], "exporters": ["file"]}},
        },
    }
    (tmp_path / "config.yaml").write_text(json.dumps(config))

    def exported():
        data, profiles = (tmp_path / "profiles.bin").read_bytes(), []
        while len(data) >= 4 and len(data) >= (end := 4 + struct.unpack_from(">I", data)[0]):
            profiles += decode_otlp(data[4:end])
            data = data[end:]
        return profiles

    with serving("OTELCOL", ["--config=file:config.yaml", "--feature-gates=service.profilesSupport"], tmp_path):
        eventually(lambda: socket.create_connection(("127.0.0.1", port)).close(), None)
        recorded = push(tmp_path, JOB, "--otlp", f"http://127.0.0.1:{port}")
        eventually(lambda: all_stacks(exported()), recorded)
    assert under(recorded, "heavy") == pytest.approx(3 * under(recorded, "light"), rel=0.3)
    assert {(p.labels["service.name"], p.labels["host.name"]) for p in exported()} == {(tmp_path.name, "web-1")}
