"""Records a Django site and saves a picture of its report as docs/report.png. Run it as root, after tools/test."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from browser import open_report, start_browser

ROOT = Path(__file__).resolve().parents[1]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        # Compiled under a relative name, so that the picture shows no folder of this machine.
        shutil.copy(ROOT / "tests" / "targets" / "django_shop.py", Path(name, "shop.py"))
        code = "exec(compile(open('shop.py').read(), 'shop.py', 'exec'))"
        record: list[str | Path] = [ROOT / "build" / "pybpfprof", "record", "-o", "shop.html"]
        subprocess.run([*record, "--", sys.executable, "-c", code, "10"], cwd=name, check=True)
        with start_browser(1300, 900) as browser:
            open_report(browser, Path(name, "shop.html"), "theme=light")
            browser.find_element("xpath", "//tr[contains(., 'edit_distance')]").click()
            browser.save_screenshot(str(ROOT / "docs" / "report.png"))


if __name__ == "__main__":
    main()
