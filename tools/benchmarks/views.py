"""The table and the page for 1,000,000 samples over 100,000 stacks; a usual page's size; the cost of `top`."""

import os
import pty
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from browser import open_report, start_browser
from common import PROGRAM, ROOT, cpu_seconds
from toolchain import go_pprof

DJANGO: list[str | Path] = [sys.executable, ROOT / "tests" / "targets" / "django_shop.py"]

# Zooms to a box that is drawn now, as a click would, and times it until the pixels are there.
TIMED_ZOOM = """
const [depth, across] = arguments;
report.change({zoom: ""});
const row = report.flame.row(depth), node = row[Math.floor(across * row.length)], start = performance.now();
report.zoomTo(node);
document.getElementById("flame").getContext("2d").getImageData(0, 0, 1, 1);
return performance.now() - start;
"""


def write_stacks(path: Path, stacks: int) -> None:
    """Random walks of 10 to 50 calls over 5,000 functions. They share fewer frames than a real program's stacks do."""
    rng = random.Random(1)
    folders = ["/srv/app", "/srv/venv/lib/python3.13/site-packages/package", "/usr/lib/python3.13"]
    calls = [
        [
            (f"Class{n // 8}.method_{n} ({folders[n // 20 % 3]}/module_{n // 20}.py:{n % 20 * 30 + line})", callee)
            for line, callee in enumerate(rng.sample(range(5000), 4), 1)
        ]
        for n in range(5000)
    ]
    seen: set[int] = set()
    with path.open("w") as file:
        while len(seen) < stacks:
            frames, function = [], 0
            for choice in rng.choices(range(4), [8, 4, 2, 1], k=rng.randint(10, 50)):
                frame, function = calls[function][choice]
                frames.append(frame)
            if hash(line := ";".join(frames)) not in seen:
                seen.add(hash(line))
                file.write(f"{line} {91 if len(seen) % 10 == 0 else 1}\n")


def measure(*command: str | Path) -> tuple[float, float]:
    """Seconds, and peak megabytes. A child of this process would start with its peak, so GNU time goes between."""
    with tempfile.NamedTemporaryFile() as peak:
        start = time.perf_counter()
        subprocess.run(["time", "-f", "%M", "-o", peak.name, *command], check=True, capture_output=True)
        return time.perf_counter() - start, int(peak.read()) * 1024 / 1e6


def table_beside_go(folder: Path, stacks: int) -> None:
    write_stacks(folder / "in.folded", stacks)
    print(f"{10 * stacks:,} samples over {stacks:,} stacks")
    measure(PROGRAM, "report", folder / "in.folded", "-o", folder / "in.pb.gz", "-o", folder / "out.html")
    ours = min(measure(PROGRAM, "report", folder / "in.pb.gz")[0] for _ in range(3))
    theirs = min(measure(*go_pprof(), "-top", folder / "in.pb.gz")[0] for _ in range(2))
    print(f"  table: {ours:.2f} s; go tool pprof -top: {theirs:.2f} s; {theirs / ours:.1f} times as fast")


def page(path: Path) -> None:
    with start_browser() as browser:
        browser.get("about:blank")
        start = time.perf_counter()
        open_report(browser, path)
        loaded = time.perf_counter() - start
        zooms = [browser.execute_script(TIMED_ZOOM, depth, across) for depth in range(1, 9) for across in (0, 0.5)]
    print(
        f"  page: usable after {loaded:.2f} s; a zoom takes {statistics.median(zooms):.0f} ms, at most {max(zooms):.0f}"
    )


def usual_page(folder: Path, seconds: float) -> None:
    measure(PROGRAM, "record", "-o", folder / "django.html", "--", *DJANGO, str(seconds))
    print(f"The page of {seconds} s of Django, with source: {(folder / 'django.html').stat().st_size / 1e3:.0f} KB")


def top(seconds: float) -> None:
    """On a terminal, once its window is full."""
    screen, terminal = pty.openpty()

    def drain() -> None:
        with suppress(OSError):
            while os.read(screen, 1 << 16):
                pass

    threading.Thread(target=drain, daemon=True).start()
    with subprocess.Popen([*DJANGO, str(3 * seconds)]) as target:
        command: list[str | Path] = [PROGRAM, "top", "-p", str(target.pid)]
        with subprocess.Popen(command, stdin=terminal, stdout=terminal, env={**os.environ, "TERM": "xterm"}) as viewer:
            time.sleep(1.2 * seconds)
            before = cpu_seconds(viewer.pid)
            time.sleep(seconds)
            used = cpu_seconds(viewer.pid) - before
            os.write(screen, b"q")
        target.kill()
    os.close(terminal)
    print(f"top on a busy Django: {100 * used / seconds:.2f}% of a core")


def run(stacks: int = 100_000, seconds: float = 10) -> None:
    with tempfile.TemporaryDirectory() as name:
        table_beside_go(Path(name), stacks)
        page(Path(name, "out.html"))
        usual_page(Path(name), seconds)
    top(seconds)
