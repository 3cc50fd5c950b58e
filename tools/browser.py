"""Debian's headless Chromium, for the tests, the benchmark and the README's picture."""

import shutil
from pathlib import Path

from selenium.webdriver import Chrome, ChromeOptions, ChromeService
from selenium.webdriver.support.wait import WebDriverWait


def start_browser(width: int = 1400, height: int = 900, webgl: bool = False) -> Chrome:
    """It resolves no host names, so a page that needs the network fails."""
    driver = shutil.which("chromedriver")
    if not driver:
        raise FileNotFoundError("chromedriver is not installed. Run tools/test, which installs it.")
    options = ChromeOptions()
    graphics = "--enable-unsafe-swiftshader" if webgl else "--disable-gpu"
    for argument in ("--headless", "--no-sandbox", graphics, "--host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    browser = Chrome(options, ChromeService(driver))
    size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    return browser


def open_report(browser: Chrome, page: Path, fragment: str = "") -> None:
    """Returns once the report has drawn itself."""
    browser.get("about:blank")
    browser.get(f"{page.resolve().as_uri()}#{fragment}")
    WebDriverWait(browser, 60, 0.02).until(lambda _: browser.execute_script("return Boolean(window.report)"))
