import gzip
import itertools
import json
import os
import signal
import ssl
import subprocess
import sys
import time
from datetime import UTC, datetime

import pytest
from harness import OWN_PID_NAMESPACE, PROGRAM, TARGETS, Stacks, run
from opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2 import ExportProfilesServiceResponse
from profile_server import ProfileServer, all_stacks, answer, drip, hang_up, never, slowly, stored_windows, under

JOBS = [sys.executable, TARGETS / "two_jobs.py"]
FAST = ["--interval", "200ms", "--rate", "499"]
PROTOCOLS = ["pyroscope", "otlp"]


@pytest.fixture
def server():
    with ProfileServer() as server:
        yield server


@pytest.fixture
def agent(tmp_path):
    """Runs the agent over a short job. Returns its statistics and its log."""

    def run_agent(*options, seconds=0.1, target=None, pace=FAST, **more):
        target = target or ["--", *JOBS, seconds]
        if "--flush-timeout" not in options:
            options = [*options, "--flush-timeout", "60s"]  # A busy machine must not cost the last window.
        log = run("agent", *pace, "--stats", tmp_path / "stats.json", *options, *target, **more).stderr
        stats = json.loads((tmp_path / "stats.json").read_text())
        assert stats["samples_written"] > 0
        return stats, log

    return run_agent


@pytest.fixture
def running_agent(spawn, tmp_path):
    """Starts the agent on an endless job. Returns a function that stops it, and gives its statistics and log."""

    def start(*options):
        job = spawn(*JOBS)
        job.stdout.readline()
        stats = tmp_path / "stats.json"
        process = spawn(PROGRAM, "agent", "-p", job.pid, *FAST, "--stats", stats, *options, stderr=subprocess.PIPE)

        def stop(how=signal.SIGTERM):
            process.send_signal(how)
            log = process.communicate()[1]
            job.kill()
            assert process.returncode == (0 if how == signal.SIGTERM else -how), log
            return json.loads(stats.read_text()) if stats.exists() else None, log

        return stop

    return start


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def stats_so_far(folder):
    path = folder / "stats.json"
    return json.loads(path.read_text()) if path.exists() else {"windows": 0, "samples_written": 0}


def both(server):
    return ["--pyroscope", server.url, "--otlp", server.url]


def test_each_destination_gets_every_sample_once(agent, server, tmp_path):
    environment = {**os.environ, "OTEL_SERVICE_NAME": "shöp", "DATABASE_PASSWORD": "hunter2"}
    labels = ["--host", "web-1", "--label", "deploy.env=prod"]
    target = ["--", *JOBS, 1, "--password=hunter2"]
    stats, _ = agent(*both(server.listen()), *labels, "--output-dir", tmp_path / "w", target=target, env=environment)

    windows = stored_windows(tmp_path / "w")
    assert len(windows) == stats["windows"] >= 5
    assert all(one.start + one.duration == two.start for one, two in itertools.pairwise(windows))
    stacks = all_stacks(windows)
    assert stacks.total() == stats["samples_written"] == stats["samples_taken"] - sum(stats["lost"].values())
    assert under(stacks, "heavy") == pytest.approx(0.75 * 499, rel=0.2)
    assert under(stacks, "light") == pytest.approx(0.25 * 499, rel=0.3)

    version = "{}.{}.{}".format(*sys.version_info)
    expected = {
        "pyroscope": {"__name__": "process_cpu", "service_name": "shöp", "host": "web-1", "deploy_env": "prod"},
        "otlp": {"service.name": "shöp", "host.name": "web-1", "deploy.env": "prod"},
    }
    expected["pyroscope"]["python_version"] = expected["otlp"]["process.runtime.version"] = version
    for protocol in PROTOCOLS:
        profiles = server.profiles(protocol)
        assert [(p.start, p.stacks) for p in profiles] == [(w.start, w.stacks) for w in windows if w.stacks]
        assert all(profile.labels.items() >= expected[protocol].items() for profile in profiles)
        assert stats[protocol] == {"sent": stats["samples_written"], "queued": 0, "dropped": {}, "failed_attempts": 0}
    assert server.profiles("pyroscope")[0].sample_labels == {"state"}  # Each value would be a series.
    assert {"process.pid", "thread.id"} <= server.profiles("otlp")[0].sample_labels

    stored = b"".join(gzip.decompress(path.read_bytes()) for path in (tmp_path / "w").glob("*.pb.gz"))
    assert b"on web-1, deploy.env=prod" in stored
    assert b"hunter2" not in stored + b"".join(post.body for post in server.posts)


def test_services_of_a_whole_namespace_are_told_apart(server, tmp_path):
    script = """
        "$@" --all-python --stats stats.json & agent=$!
        until [ -e stats.json ]; do sleep 0.02; done
        OTEL_SERVICE_NAME=shop "$PYTHON" "$JOB" 0.2
        OTEL_RESOURCE_ATTRIBUTES=service.name=blog "$PYTHON" "$JOB" 0.2
        kill $agent; wait $agent"""
    environment = {"PYTHON": sys.executable, "JOB": JOBS[1], "PATH": os.environ["PATH"]}
    prefix = [*OWN_PID_NAMESPACE, "sh", "-c", script, "sh"]
    run("agent", *FAST, *both(server.listen()), prefix=prefix, env=environment, cwd=tmp_path)
    for protocol, key in [("pyroscope", "service_name"), ("otlp", "service.name")]:
        assert {p.labels[key] for p in server.profiles(protocol) if under(p.stacks, "spin")} == {"shop", "blog"}


def test_waiting_time_is_not_passed_off_as_cpu_time(agent, server):
    target = ["--", sys.executable, "-c", "import time; time.sleep(0.3)"]
    stats, _ = agent(*both(server.listen()), "--mode", "off-cpu", target=target)
    assert {(p.labels["__name__"], p.types[1]) for p in server.profiles("pyroscope")} == {
        ("off_cpu", "off_cpu:nanoseconds")
    }
    assert {p.types for p in server.profiles("otlp")} == {("off_cpu:nanoseconds",)}
    assert all_stacks(server.profiles("otlp")).total() == stats["samples_written"] >= 0.25 * 499


def test_large_windows_are_split(agent, server):
    target = ["--", sys.executable, TARGETS / "endless_code.py", 0.5]
    stats, _ = agent(*both(server.listen()), "--request-size", "4KB", target=target, pace=["--interval", "30m"])
    assert all(len(post.body) <= 4096 for post in server.posts)
    for protocol in PROTOCOLS:
        starts = [profile.start // 10**6 for profile in server.profiles(protocol)]
        assert len(set(starts)) == len(starts) > 1  # Pyroscope would take equal ones for replicas.
        assert all_stacks(server.profiles(protocol)).total() == stats["samples_written"]


@pytest.mark.parametrize("trouble", [answer(500), answer(401), hang_up, never, drip])
def test_a_request_is_sent_again(agent, server, trouble):
    server.script = [trouble]
    stats, log = agent("--otlp", server.listen().url, "--timeout", "500ms", "--flush-timeout", "60s")
    assert server.posts[0].body == server.posts[1].body
    assert stats["otlp"]["sent"] == stats["samples_written"] and stats["otlp"]["failed_attempts"] >= 1
    assert "will try again" in log and "accepts profiles again" in log


def test_retry_after_is_obeyed_and_a_slow_answer_awaited(agent, server):
    server.script = [answer(429, Retry_After=1), slowly]
    stats, _ = agent("--pyroscope", server.listen().url, "--flush-timeout", "60s")
    assert server.posts[1].time - server.posts[0].time >= 1
    assert all_stacks(server.profiles("pyroscope")).total() == stats["samples_written"]


def test_a_refusal_costs_one_request_and_is_quoted_safely(agent, server):
    partial = ExportProfilesServiceResponse(partial_success={"rejected_profiles": 1, "error_message": "too old"})
    server.script = [answer(400, b"bad \x1b[2J\nprofile"), answer(200, partial.SerializeToString())]
    server.then = answer(200, b"x" * 200_000)
    stats, log = agent("--otlp", server.listen().url, seconds=0.6)
    refused = stats["otlp"]["dropped"]["refused"]
    assert all_stacks(server.profiles("otlp")).total() == stats["otlp"]["sent"] == stats["samples_written"] - refused
    assert f"dropped {refused} samples" in log and "\x1b" not in log and "\nprofile" not in log
    assert "rejected 1 profiles: too old" in log


def test_no_other_url_is_contacted(agent, server):
    with ProfileServer().listen() as other:
        server.then = answer(307, Location=other.url)
        environment = {**os.environ, "http_proxy": other.url, "OTEL_EXPORTER_OTLP_ENDPOINT": other.url}
        stats, log = agent("--otlp", server.listen().url, "--flush-timeout", "200ms", env=environment)
    assert not other.posts and "redirects are not followed" in log
    assert stats["otlp"]["dropped"] == {"not sent before the end": stats["samples_written"]}


def test_a_silent_server_stalls_nothing_and_the_queue_is_bounded(running_agent, server, tmp_path):
    server.then = never
    with ProfileServer().listen() as healthy:
        limits = ["--queue-size", "4KB", "--timeout", "10m", "--flush-timeout", "500ms"]
        stop = running_agent("--otlp", server.listen().url, "--pyroscope", healthy.url, *limits)
        wait_for(lambda: stats_so_far(tmp_path).get("otlp", {}).get("dropped"))
        stats, log = stop()
    assert len(server.posts) == 1 and "(queue full" in log
    assert sum(stats["otlp"]["dropped"].values()) == stats["samples_written"] == stats["samples_taken"]
    assert all_stacks(healthy.profiles("pyroscope")).total() == stats["samples_written"]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_the_queue_outlasts_a_restart(running_agent, agent, server, tmp_path, how):
    options = [*both(server), "--output-dir", tmp_path / "w"]
    stop = running_agent(*options)
    wait_for(lambda: stats_so_far(tmp_path)["windows"] >= 2)
    before, log = stop(how)
    assert "cannot connect" in log and before["otlp"]["queued"] == before["samples_written"] > 0

    server.listen()
    after, _ = agent(*options)
    for protocol in PROTOCOLS:
        starts = [profile.start for profile in server.profiles(protocol)]
        assert starts == sorted(set(starts))
        assert all_stacks(server.profiles(protocol)).total() >= before["samples_written"] + after["samples_written"]
    assert not list((tmp_path / "w").glob("queue-*/*"))


def test_sigterm_flushes_an_open_window(spawn, server):
    options = ["--interval", "30m", "--pyroscope", server.listen().url]
    code = f"import runpy, sys; runpy.run_path({str(JOBS[1])!r}); print(flush=True); sys.stdin.read()"
    process = spawn(PROGRAM, "agent", *options, "--", sys.executable, "-c", code, 0.2)
    process.stdout.readline()
    process.terminate()
    wait_for(lambda: server.profiles("pyroscope"))
    assert under(all_stacks(server.profiles("pyroscope")), "heavy") > 0


def test_report_answers_what_ran_then(agent, tmp_path):
    agent("--output-dir", tmp_path / "w", seconds=0.8)
    windows = stored_windows(tmp_path / "w")

    def report(*options):
        run("report", tmp_path / "w", *options, "-o", tmp_path / "out.folded")
        return Stacks.read(tmp_path / "out.folded").total()

    moment = datetime.fromtimestamp((windows[2].start + windows[2].duration / 2) / 1e9, UTC).isoformat()
    assert report("--since", "10m") == all_stacks(windows).total()
    assert report("--since", moment) == all_stacks(windows[2:]).total()
    assert report("--until", moment) == all_stacks(windows[:3]).total()
    assert "Its windows run from" in run("report", tmp_path / "w", "--until", "1h", status=2).stderr


def test_secrets_come_from_files_or_the_environment(running_agent, agent, server, tmp_path):
    token = tmp_path / "token"
    token.write_text("first\n")
    stop = running_agent("--pyroscope", server.listen().url, "--pyroscope-token-file", token)
    wait_for(lambda: server.posts)
    (tmp_path / "new").write_bytes(b"\xef\xbb\xbfsecond\r\n")
    (tmp_path / "new").replace(token)
    wait_for(lambda: server.posts[-1].headers["authorization"] == "Bearer second")
    assert server.posts[0].headers["authorization"] == "Bearer first" and "first" not in stop()[1]

    server.posts.clear()
    variables = {"PYBPFPROF_OTLP_TOKEN": "pass", "PYBPFPROF_OTLP_USER": "me", "PYBPFPROF_OTLP_TENANT": "team"}
    target = ["--", sys.executable, "-c", "import os; sum(range(10**6)); assert 'pass' not in os.environ.values()"]
    agent(*both(server), target=target, env={**os.environ, **variables})
    seen = {(p.protocol, p.headers.get("authorization"), p.headers.get("x-scope-orgid")) for p in server.posts}
    assert seen == {("otlp", "Basic bWU6cGFzcw==", "team"), ("pyroscope", None, None)}


def make_certificate(path, name):
    subject = ["-subj", f"/CN={path.stem}", "-addext", f"subjectAltName={name}"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", path.with_suffix(".key")]
    subprocess.run(["openssl", "req", "-x509", *subject, *key, "-out", path], check=True, capture_output=True)
    return path, path.with_suffix(".key")


@pytest.mark.parametrize(
    ("name", "host", "trusted", "complaint"),
    [
        ("DNS:localhost", "localhost", "server", None),
        ("IP:127.0.0.1", "127.0.0.1", "server", None),
        ("DNS:localhost", "localhost", "client", "self-signed certificate"),
        ("DNS:other.example", "localhost", "server", "hostname mismatch"),
        ("DNS:localhost", "127.0.0.1", "server", "IP address mismatch"),
    ],
)
def test_tls_is_verified_both_ways(agent, server, tmp_path, name, host, trusted, complaint):
    certificate, key = make_certificate(tmp_path / "client.pem", "DNS:client")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_cert_chain(*make_certificate(tmp_path / "server.pem", name))
    url = f"https://{host}:{server.listen(tls).server_port}"
    files = ["--ca-file", tmp_path / f"{trusted}.pem", "--client-cert", certificate, "--client-key", key]
    stats, log = agent("--otlp", url, *files, "--output-dir", tmp_path / "w")
    if complaint:
        assert complaint in log and not server.posts
    else:
        assert all_stacks(server.profiles("otlp")).total() == stats["samples_written"], log


def test_the_command_line_comes_before_the_config_file(agent, server, tmp_path):
    text = f"""\ufeffpid = [{2**22 + 1}]
        pyroscope = "{server.listen().url}"  # A comment.
        host = "from-file"
        pyroscope_tenant = 7
        interval = "20m"
        max-size = "1GB"
        [label]
        env = "a # b"
        service.version = "1.10"
        zone = "from-file"
        """
    (tmp_path / "agent.toml").write_bytes(text.replace("\n", "\r\n").encode())
    stats, _ = agent("--config", tmp_path / "agent.toml", "--host", "mine", "--label", "zone=mine", seconds=0.3)
    expected = {"host": "mine", "env": "a # b", "service_version": "1.10", "zone": "mine"}
    assert server.profiles("pyroscope")[0].labels.items() >= expected.items()
    assert server.posts[0].headers["x-scope-orgid"] == "7" and stats["windows"] > 1


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ("", "nowhere to put profiles"),
        ("\nintervall = 1", "line 2 of agent.toml: intervall: there is no such setting"),
        ("interval = 10s", "line 1 of agent.toml"),
        ('interval = "soon"', "'soon' is not a duration"),
        ('native = "no"', "it is a switch"),
        ('mode = "fast"', "mode"),
        ('max-size = "-1"', "max-size"),
        ('config = "agent.toml"', "no such setting"),
        ('host = ["a", "b"]', "host"),
        ("[otlp]\nurl = 1", "cannot be a table"),
        ("[label]\nversion = 1.10", "would become 1.1"),
        ("a." * 50_000 + "a = 1", "too complex"),
        ('output-dir = "w"\ninterval = "1ms"', "out of range"),
        ('output-dir = "agent.toml"', "Not a directory"),
        ('otlp = "127.0.0.1:1"', "--otlp: the server's address is not"),
        ('otlp = "http://127.0.0.1:1"\notlp-token-file = "none"', "cannot read none"),
        ('otlp = "https://127.0.0.1:1"\nca-file = "agent.toml"', "cannot use the certificates"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_setting_stops_the_agent_before_it_starts(tmp_path, config, complaint):
    (tmp_path / "agent.toml").write_text(config)
    assert complaint in run("agent", "--config", "agent.toml", "--", "touch", "ran", status=2, cwd=tmp_path).stderr
    assert not (tmp_path / "ran").exists()
