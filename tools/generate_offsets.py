"""Writes tables into offsets/ from the real headers of the given interpreters.

With no arguments it writes every table again, installing the release that each one names where it is missing.
"""

import argparse
import functools
import io
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from elftools.dwarf.die import DIE
from elftools.elf.elffile import ELFFile
from interpreters import find_release
from toolchain import clang

TOOLS = Path(__file__).resolve().parent
OFFSETS = TOOLS.parent / "offsets"
# A table has a column for each. They differ because glibc's mutex is larger on aarch64.
ARCHITECTURES = ["x86_64", "aarch64"]
# Free-threaded releases that conda-forge does not have.
WITHOUT_PACKAGE = ["3.15.0t"]
HEADERS = [
    "frameobject.h",
    "longintrepr.h",
    "internal/pystate.h",
    "internal/pycore_pystate.h",
    "internal/pycore_runtime.h",
    "internal/pycore_interp.h",
    "internal/pycore_code.h",
    "internal/pycore_frame.h",
    "internal/pycore_interpframe.h",
    "internal/pycore_object.h",
    "internal/pycore_dict.h",
]


@dataclass
class Build:
    release: str  # Such as 3.13.0 or 3.14.7t.
    include: Path
    core: Path  # The file with the interpreter's code.
    asyncio: Path  # And that with the _asyncio module's.
    derived: bool = False  # A free-threaded layout, from the files of a build with the GIL.

    @classmethod
    def of(cls, python: Path) -> "Build":
        script = (
            "import sys, sysconfig; flavour = 't' * bool(sysconfig.get_config_var('Py_GIL_DISABLED'));"
            "print('%d.%d.%d' % sys.version_info[:3] + flavour); print(sysconfig.get_path('include'))"
        )
        release, include = subprocess.check_output([python, "-c", script], text=True).splitlines()
        prefix = Path(include).parents[1]
        name = Path(include).name.removesuffix("m")
        # conda's program does not use the libpython beside it, but that is built from the same source.
        core = next(prefix.glob(f"lib/lib{name}*.so.1.0"), python)
        return cls(release, Path(include), core, next(prefix.glob(f"lib/{name}/lib-dynload/_asyncio.*.so"), core))

    def free_threaded(self) -> "Build":
        return replace(self, release=f"{self.release}t", derived=True)

    @classmethod
    def named(cls, release: str) -> "Build":
        if release in WITHOUT_PACKAGE:
            return cls.named(release.removesuffix("t")).free_threaded()
        return cls.of(find_release(release))


def wanted_fields() -> list[str]:
    lines = (TOOLS / "offset-fields.txt").read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def header_source(build: Build) -> str:
    source = ["#include <pyconfig.h>", "#undef HAVE_GCC_ASM_FOR_X87", "#include <Python.h>"]
    source += [f"#include <{header}>" for header in HEADERS if (build.include / header).exists()]
    # Debug information has enumerators but no macros.
    source += [
        f"#ifdef {name}\nenum {{ macro_{name} = {name} }};\n#endif" for name in wanted_fields() if name.isidentifier()
    ]
    return "\n".join(source)


def header_command(build: Build, architecture: str) -> list[str]:
    command = [clang(), f"--target={architecture}-linux-gnu", "-DPy_BUILD_CORE", "-DNDEBUG", "-w", f"-I{build.include}"]
    return [*command, f"-idirafter/usr/{architecture}-linux-gnu/include", *["-DPy_GIL_DISABLED=1"] * build.derived]


def compile_headers(build: Build, architecture: str, *flags: str) -> ELFFile:
    command = [*header_command(build, architecture), *flags, "-gdwarf-5", "-fno-eliminate-unused-debug-types"]
    result = subprocess.check_output([*command, "-xc", "-c", "-", "-o", "-"], input=header_source(build).encode())
    return ELFFile(io.BytesIO(result))


def name_of(die: DIE) -> str:
    return str(die.attributes["DW_AT_name"].value.decode()) if "DW_AT_name" in die.attributes else ""


def underlying(die: DIE) -> DIE:
    """The type behind a member, and behind any typedefs and qualifiers."""
    while die.tag in ("DW_TAG_member", "DW_TAG_typedef", "DW_TAG_const_type", "DW_TAG_volatile_type"):
        die = die.get_DIE_from_attribute("DW_AT_type")
    return die


def find_member(struct: DIE, name: str) -> tuple[DIE, int] | None:
    """The member and its offset in bits."""
    for member in underlying(struct).iter_children():
        if member.tag != "DW_TAG_member":
            continue
        in_bits = member.attributes.get("DW_AT_data_bit_offset")
        in_bytes = member.attributes.get("DW_AT_data_member_location")
        offset = in_bits.value if in_bits else 8 * in_bytes.value if in_bytes else 0
        if name_of(member) == name:
            return member, offset
        if not name_of(member) and (inner := find_member(member, name)):
            return inner[0], offset + inner[1]
    return None


@functools.cache
def private_struct(binary: Path, source: str, name: str) -> DIE:
    """A struct that no header declares, from a build's debug information. Ours are alike on both architectures."""
    for unit in ELFFile(io.BytesIO(binary.read_bytes())).get_dwarf_info().iter_CUs():
        if name_of(unit.get_top_DIE()).endswith(f"/{source}"):
            for die in unit.get_top_DIE().iter_children():
                if name_of(die) == name and "DW_AT_declaration" not in die.attributes:
                    return die
    raise LookupError(f"{binary} has no debug information for {name}")


class Types:
    """The types and constants of one build's headers on one architecture."""

    def __init__(self, build: Build, architecture: str, *flags: str) -> None:
        self.types: dict[str, DIE] = {}
        self.constants: dict[str, int] = {}
        unit = next(compile_headers(build, architecture, *flags).get_dwarf_info().iter_CUs())
        for die in unit.iter_DIEs():
            if die.tag in ("DW_TAG_typedef", "DW_TAG_structure_type") and "DW_AT_declaration" not in die.attributes:
                self.types[name_of(die)] = die
            elif die.tag == "DW_TAG_enumerator":
                self.constants[name_of(die).removeprefix("macro_")] = die.attributes["DW_AT_const_value"].value
        if "PyDictKeysObject" in self.types and "_dictkeysobject" not in self.types:
            self.types["_dictkeysobject"] = private_struct(build.core, "dictobject.c", "_dictkeysobject")
        if "_PyInterpreterFrame" in self.types and not build.derived:
            self.types["TaskObj"] = private_struct(build.asyncio, "_asynciomodule.c", "TaskObj")

    def look_up(self, field: str) -> int | None:
        if field.isidentifier():
            return self.constants.get(field)
        measure, _, path = field.rpartition(" ")
        type_name, *members = path.split(".")
        if type_name not in self.types:
            return None
        die, bits = self.types[type_name], 0
        for name in members:
            if not (found := find_member(die, name)):
                return None
            die, bits = found[0], bits + found[1]
        if measure == "sizeof":
            return int(underlying(die).attributes["DW_AT_byte_size"].value)
        return bits if measure == "bit" else bits // 8


def measure(build: Build, architecture: str) -> dict[str, int]:
    types = Types(build, architecture)
    values = {field: value % 2**32 for field in wanted_fields() if (value := types.look_up(field)) is not None}
    # A runtime's size picks its table, and from 3.15 a build with the JIT has one more member at the end.
    size = "sizeof PyInterpreterState"
    if "_Py_DebugOffsets.interpreter_state.size" in values:
        with_jit = Types(build, architecture, "-D_Py_TIER2=1").look_up(size)
        if with_jit and with_jit != values[size]:
            values[f"jit {size}"] = with_jit
    return values


def write_table(build: Build) -> None:
    columns = [measure(build, architecture) for architecture in ARCHITECTURES]
    lines = [f"// From CPython {build.release}'s headers, by tools/generate_offsets.py: {', '.join(ARCHITECTURES)}."]
    lines += [f'{{"{field}", {", ".join(str(column[field]) for column in columns)}}},' for field in columns[0]]
    (OFFSETS / f"{build.release}.inc").write_text("\n".join(lines) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="*", type=Path, metavar="PYTHON")
    given = [Build.of(python) for python in parser.parse_args().pythons]
    for build in given or [Build.named(table.stem) for table in OFFSETS.glob("*.inc")]:
        write_table(build)


if __name__ == "__main__":
    main()
