"""The includes of userspace/ keep to the table of modules in docs/architecture.md."""

import re

from harness import ROOT

ONLY_USERS = {"bpf": "capture", "CLI": "cli"}  # By the folder of a library's headers.


def includes(pattern):
    """(file, its module, the included folder)"""
    found = [
        (str(file.relative_to(ROOT)), file.parent.name, folder)
        for file in (ROOT / "userspace").glob("*/*")
        if file.is_file()
        for folder in re.findall(rf"^\s*#\s*include {pattern}", file.read_text(), re.MULTILINE)
    ]
    assert found
    return found


def test_a_module_includes_only_those_of_lower_rows():
    table = re.findall(r"^\| (\d) \| (.*) \|$", (ROOT / "docs" / "architecture.md").read_text(), re.MULTILINE)
    rows = {module: int(row) for row, modules in table for module in re.findall(r"`(\w+)`", modules)}
    assert set(rows) == {folder.name for folder in (ROOT / "userspace").iterdir() if folder.is_dir()}
    upward = [
        (file, folder)
        for file, module, folder in includes(r'["<](?:\.\./|userspace/)*(\w+)/')
        if folder in rows and folder != module and rows[folder] >= rows[module]
    ]
    assert upward == []


def test_libbpf_and_cli11_have_one_user_each():
    assert [file for file, module, folder in includes(r"<(\w+)/") if ONLY_USERS.get(folder, module) != module] == []
