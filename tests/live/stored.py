"""The recordings in tests/data, and what is known about them.

three_threads.pb.gz is two runs of targets/three_threads.py, for 1 s and 0.5 s, in wall mode with a timeline. It stays
as it is, so that files from earlier versions stay readable. go_cpu.pb.gz is from Go 1.19's runtime/pprof.
"""

from harness import ROOT

THREADS = ROOT / "tests" / "data" / "three_threads.pb.gz"
GO_CPU = ROOT / "tests" / "data" / "go_cpu.pb.gz"

# In periods, as `go tool pprof` reads them.
PERIOD_MS = 5
TOTAL = 914
SPIN = 570
DOZE = 282
GIL_BLAME = 111

# Names that mean something in HTML, XML, JSON, a terminal or JavaScript.
HOSTILE_NAMES = [
    "</script><script>window.hacked=1</script>",
    "<img src=x onerror=window.hacked=1>",
    '"}]]>&amp\\',
    "__proto__",
    "{script}größe関数😀",
]


def hostile_folded(folder):
    """Each name is a process, a function and a file, and weighs its position in the list plus one."""
    path = folder / "hostile.folded"
    lines = [f"[process {n} {name}];{name} ({name}:{n}) {n}\n" for n, name in enumerate(HOSTILE_NAMES, 1)]
    path.write_text("".join(lines))
    return path
