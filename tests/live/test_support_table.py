"""Each row of the support table names a test that exists."""

import re

from harness import ROOT


def test_each_row_has_its_test():
    table = (ROOT / "docs" / "support.md").read_text().split("|---|---|---|\n")[1].split("\n\n")[0]
    for row in table.splitlines():
        file, _, name = re.search(r"`(.*?)`", row.split("|")[-2])[1].partition("::")
        source = (ROOT / ("" if "/" in file else "tests/live") / file).read_text()
        assert not name or f"def {name}(" in source, row
