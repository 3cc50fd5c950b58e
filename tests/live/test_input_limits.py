"""Inputs over each limit, and large ones within them, under a cap on memory and CPU time."""

import gzip
import zlib

import pytest
from harness import run

pytestmark = pytest.mark.timing

MIB = 1 << 20


def capped(*arguments, **options):
    return run(*arguments, prefix=["prlimit", f"--as={1536 * MIB}", "--cpu=30"], **options)


def bomb(piece, times):
    packer = zlib.compressobj(wbits=31)
    first, repeated = (packer.compress(piece) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + repeated * times


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(tag, value):
    if isinstance(value, int):
        return varint(tag << 3) + varint(value)
    return varint(tag << 3 | 2) + varint(len(value)) + value


def location(number, inlined=1):
    return field(4, field(1, number) + field(4, field(1, 1) + field(2, number)) * inlined)


def sample(locations):
    return field(2, field(1, locations) + field(2, 1))


def pprof(*fields, name=b"f"):
    """With one sample type, and one function of that name."""
    start = field(6, b"") + field(6, name) + field(1, field(1, 0)) + field(5, field(1, 1) + field(2, 1))
    return gzip.compress(start + b"".join(fields), 1)


def two_deep_stacks():
    """Samples 0 and 1, which differ only in a line of their root."""
    return location(1, 19_999) + location(2) + location(3) + sample(b"\1\2") + sample(b"\1\3")


OVER_LIMIT = {
    "268435456 bytes when unpacked": lambda: bomb(bytes(MIB), 10_000),
    "5000000 lines": lambda: bomb(b"\n" * MIB, 10_000),
    "4194304 bytes in one line": lambda: bomb(b"x" * MIB, 10_000),
    "65536 bytes in one name": lambda: pprof(name=b"x" * 65_537),
    "536870912 bytes in the names": lambda: pprof(location(1, 9_000), name=b"x" * 65_536),
    "20000 frames in one stack": lambda: pprof(location(1), sample(b"\1" * 20_001)),
    "100000000 frames in all stacks": lambda: pprof(location(1, 20_000), sample(b"\1") * 5_001),
    "5000000 entries in one table": lambda: pprof(field(6, b"") * 5_000_000),
    "20000000 spans": lambda: pprof(location(1), sample(b"\1"), field(2002, bytes(3 * 20_000_001))),
    "100000 notes": lambda: pprof(field(2000, field(8, b"") * 100_001)),
}


@pytest.mark.parametrize("limit", OVER_LIMIT)
def test_an_input_over_a_limit_is_refused_by_its_name(tmp_path, limit):
    (tmp_path / "input").write_bytes(OVER_LIMIT[limit]())
    assert f"more than {limit}" in capped("report", tmp_path / "input", status=2).stderr


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "input").open("wb") as file:
        file.truncate(2048 * MIB + 1)
    assert "more than 2147483648 bytes" in capped("report", tmp_path / "input", status=2).stderr


def test_a_table_for_each_of_many_processes():
    stacks = "".join(f"[process {pid} p];main;f{pid} 1\n" for pid in range(1, 50_001))
    assert capped("report", "-", "--by", "process", input=stacks).stdout.count("[process ") == 50_000


def test_merging_many_files_with_threads_of_their_own(tmp_path):
    for number in range(12_000):
        stacks = "".join(f"[process {number} p];[thread {tid} t];main 1\n" for tid in range(25))
        (tmp_path / f"{number}.folded").write_text(stacks)
    assert "Total samples: 300000" in capped("report", tmp_path).stdout


def test_a_long_timeline_of_deep_stacks(tmp_path):
    spans = b"\0\2\2\2\2\2" * 500_000  # The two samples take turns, a nanosecond each.
    (tmp_path / "input").write_bytes(pprof(two_deep_stacks(), field(2002, spans)))
    assert capped("report", tmp_path / "input", "-f", "trace").stdout.count('"ph":"B"') == 20_000
