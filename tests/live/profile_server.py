"""A server on loopback that takes both push protocols, decodes them with protobuf's own library, and misbehaves."""

import functools
import gzip
import socket
import subprocess
import threading
import time
from collections import Counter
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from google.protobuf import descriptor_pb2, message_factory
from opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2 import ExportProfilesServiceRequest

PPROF_DEFINITION = Path("/usr/share/gocode/src/github.com/google/pprof/proto")
ROUTES = {"/push.v1.PusherService/Push": "pyroscope", "/v1development/profiles": "otlp"}


@functools.cache
def messages():
    command = ["protoc", f"-I{PPROF_DEFINITION}", f"-I{Path(__file__).parent}", "-o/dev/stdout"]
    compiled = subprocess.check_output([*command, "profile.proto", "pyroscope.proto"])
    return message_factory.GetMessages(descriptor_pb2.FileDescriptorSet.FromString(compiled).file)


@dataclass
class Received:
    """One profile. A stack is a tuple of (function, file, line), root first; its weight is in periods."""

    labels: dict
    types: tuple
    start: int
    duration: int
    stacks: Counter
    sample_labels: set


def decode_pprof(data, labels=None, period=None):
    profile = messages()["perftools.profiles.Profile"].FromString(data)
    text = profile.string_table
    functions = {f.id: (text[f.name], text[f.filename]) for f in profile.function}
    frames = {at.id: (*functions[at.line[0].function_id], at.line[0].line) for at in profile.location}
    types = tuple(f"{text[t.type]}:{text[t.unit]}" for t in profile.sample_type)
    stacks = Counter()
    for sample in profile.sample:
        stack = tuple(frames[i] for i in reversed(sample.location_id))
        stacks[stack] += sample.value[0] / (1 if types[0] == "samples:count" else period or profile.period)
    keys = {text[label.key] for sample in profile.sample for label in sample.label}
    return Received(labels or {}, types, profile.time_nanos, profile.duration_nanos, stacks, keys)


def decode_push(body):
    for series in messages()["pyroscope.Push"].FromString(body).series:
        labels = {label.name: label.value for label in series.labels}
        assert len(labels) == len(series.labels)
        yield from (decode_pprof(gzip.decompress(sample.pprof), labels) for sample in series.samples)


def check_dictionary(request):
    """The rules that profiles.proto states, and no field that it does not know."""
    known = ExportProfilesServiceRequest()
    known.CopyFrom(request)
    known.DiscardUnknownFields()
    assert known.ByteSize() == request.ByteSize()
    tables = request.dictionary
    assert tables.string_table[0] == "" and len(set(tables.string_table)) == len(tables.string_table)
    assert not any(tables.link_table[0].trace_id + tables.link_table[0].span_id)
    for name in ["mapping", "location", "function", "attribute", "stack"]:
        entries = [entry.SerializeToString() for entry in getattr(tables, f"{name}_table")]
        assert entries[0] == b"" and len(set(entries)) == len(entries), name


def decode_otlp(body):
    request = ExportProfilesServiceRequest.FromString(body)
    tables = request.dictionary
    text = tables.string_table

    def frame(index):
        line = tables.location_table[index].lines[0]
        function = tables.function_table[line.function_index]
        return text[function.name_strindex], text[function.filename_strindex], line.line

    for resource in request.resource_profiles:
        labels = {  # The Collector moves these strings into the dictionary.
            pair.key or text[pair.key_strindex]: pair.value.string_value or text[pair.value.string_value_strindex]
            for pair in resource.resource.attributes
        }
        for profile in (profile for scope in resource.scope_profiles for profile in scope.profiles):
            assert profile.period > 0 and len(profile.profile_id) == 16
            kind = f"{text[profile.sample_type.type_strindex]}:{text[profile.sample_type.unit_strindex]}"
            stacks, keys = Counter(), set()
            for sample in profile.samples:
                stack = tuple(map(frame, reversed(tables.stack_table[sample.stack_index].location_indices)))
                stacks[stack] += sum(sample.values) / (1 if kind == "samples:count" else profile.period)
                keys |= {text[tables.attribute_table[i].key_strindex] for i in sample.attribute_indices}
            yield Received(labels, (kind,), profile.time_unix_nano, profile.duration_nano, stacks, keys)


def stored_windows(folder):
    return [decode_pprof(gzip.decompress(path.read_bytes())) for path in sorted(folder.glob("*.pb.gz"))]


def all_stacks(profiles):
    return sum((profile.stacks for profile in profiles), Counter())


def under(stacks, function):
    return sum(weight for stack, weight in stacks.items() if any(frame[0] == function for frame in stack))


@dataclass
class Post:
    protocol: str
    headers: dict
    body: bytes
    time: float
    accepted: bool = False


def answer(status, body=b"", **headers):
    def send(handler):
        handler.send_response(status)
        for name, value in {**headers, "Content_Length": len(body)}.items():
            handler.send_header(name.replace("_", "-"), str(value))
        handler.end_headers()
        handler.post.accepted = status == 200
        handler.wfile.write(body)

    return send


def slowly(handler):
    time.sleep(0.4)
    answer(200)(handler)


def never(handler):
    handler.server.closing.wait()


def hang_up(handler):
    handler.connection.shutdown(socket.SHUT_RDWR)


def drip(handler):
    """Keeps the connection busy, and never finishes its headers."""
    handler.wfile.write(b"HTTP/1.1 200 OK\r\n")
    while not handler.server.closing.wait(0.05):
        handler.wfile.write(b"Wait: 1\r\n")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.post = Post(ROUTES.get(self.path, self.path), headers, body, time.monotonic())
        self.server.posts.append(self.post)
        (self.server.script.pop(0) if self.server.script else self.server.then)(self)

    def log_message(self, *_):
        pass


class ProfileServer(ThreadingHTTPServer):
    """Gives the answers in `script` in turn, and after those `then`. Refuses connections until listen()."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.then, self.posts = [], answer(200), []
        self.closing = threading.Event()
        self.thread = threading.Thread(target=self.serve_forever, args=[0.02], daemon=True)

    def listen(self, tls=None):
        self.server_activate()
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.thread.start()
        return self

    def server_close(self):
        self.closing.set()
        if self.thread.is_alive():
            self.shutdown()
        super().server_close()

    def handle_error(self, *_):
        pass  # The agent hangs up on answers that take too long.

    def profiles(self, protocol):
        posts = [post for post in self.posts if post.accepted and post.protocol == protocol]
        for post in posts if protocol == "otlp" else []:
            check_dictionary(ExportProfilesServiceRequest.FromString(post.body))
        decode = decode_push if protocol == "pyroscope" else decode_otlp
        return [profile for post in posts for profile in decode(post.body)]
