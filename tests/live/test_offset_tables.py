"""The compiler checks offsets/ against each interpreter's headers, in another way than the generator read them.

PYBPFPROF_RELEASES="3.12.3 3.14.2t" installs those releases and checks them instead.
"""

import os
import re
import subprocess

import pytest
import test_truth
from generate_offsets import ARCHITECTURES, OFFSETS, Build, header_command, header_source
from interpreters import VERSIONS, find_python, find_release
from known_stack import DEBIAN_PYTHON

RELEASES = os.environ.get("PYBPFPROF_RELEASES", "").split()
# Bit fields have no offsetof(), and no header has these structs. The tests on live interpreters depend on both.
UNCHECKED = ("bit ", "jit ", "TaskObj.", "sizeof TaskObj", "_dictkeysobject.", "sizeof _dictkeysobject")


def number_of(release):
    return tuple(map(int, release.removesuffix("t").split(".")))


def tables_for(release):
    """Those that the program can choose for it."""
    number = number_of(release)
    stems = [path.stem for path in OFFSETS.glob(f"{number[0]}.{number[1]}.*.inc")]
    series = sorted((stem for stem in stems if stem.endswith("t") == release.endswith("t")), key=number_of)
    if number >= (3, 13):
        return series  # By the runtime's description of itself.
    if number < (3, 11):
        return series[-1:]  # The file does not tell its patch release.
    return [stem for stem in series if number_of(stem) <= number][-1:] or series[:1]


def expressions_for(field):
    """With the type's name taken as a typedef, and as a tag."""
    if field.isidentifier():
        return [field, field]
    name, _, member = field.removeprefix("sizeof ").partition(".")
    shape = "__builtin_offsetof({}, {})"
    if field.startswith("sizeof "):
        shape = "sizeof((({}*)0)->{})" if member else "sizeof({})"
    return [shape.format(name, member), shape.format(f"struct {name}", member)]


def wrong_rows(table, build, architecture):
    rows = re.findall(r'\{"(.*?)", (\d+), (\d+)\}', (OFFSETS / f"{table}.inc").read_text())
    values = {row[0]: row[1 + ARCHITECTURES.index(architecture)] for row in rows if not row[0].startswith(UNCHECKED)}
    if number_of(table) < (3, 13):
        del values["sizeof PyInterpreterState"]  # Only compared with a runtime's description of itself.
    assert len(values) > 15
    checks = [
        f'_Static_assert((unsigned)({text}) == {values[field]}, "");'
        for field in values
        for text in expressions_for(field)
    ]
    source = "\n".join([header_source(build), '#line 1 "rows"', *checks])
    command = [*header_command(build, architecture), "-fsyntax-only", "-ferror-limit=0", "-xc", "-"]
    errors = subprocess.run(command, input=source, capture_output=True, text=True, check=False).stderr
    assert "fatal error" not in errors
    failed = {int(line) for line in re.findall(r"^rows:(\d+):\d+: error", errors, re.MULTILINE)}
    return [field for index, field in enumerate(values) if {2 * index + 1, 2 * index + 2} <= failed]


@pytest.mark.parametrize("release", RELEASES or VERSIONS)
def test_a_table_fits_the_headers(release):
    build = Build.of(find_release(release) if RELEASES else find_python(release))
    wrong = {}
    for table in sorted(tables_for(build.release), key=lambda table: table != build.release):
        wrong[table] = wrong_rows(table, build, os.uname().machine)
        if not wrong[table]:
            return
    pytest.fail(f"no table fits {build.release}: {wrong}")


@pytest.mark.parametrize("release", RELEASES or ["debian"])
def test_stacks_and_names_are_right(tmp_path, release):
    python = find_release(release) if RELEASES else DEBIAN_PYTHON
    test_truth.test_no_stack_that_never_existed(tmp_path, release, python)
    test_truth.test_no_stale_name(tmp_path, python)


def test_the_table_of_another_version_does_not():
    assert "PyThreadState.thread_id" in wrong_rows("3.11.7", Build.of(find_python("3.10")), os.uname().machine)


def test_free_threaded_layouts_follow_from_the_other_builds_headers():
    """That is how the table of a version is made that has no free-threaded package yet."""
    derived = Build.of(find_python("3.14")).free_threaded()
    assert any(not wrong_rows(table, derived, os.uname().machine) for table in tables_for(derived.release))
