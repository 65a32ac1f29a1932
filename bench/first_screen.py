"""Measures how long the demo's pages take to appear in a browser with an empty cache.

Usage: python -m bench.first_screen

The time runs from the start of the navigation, and includes signing in. Each figure is the median of five.
"""

import re
import shutil
import subprocess
import sys
from statistics import median

from playwright.sync_api import Browser, sync_playwright

_ROUNDS = 5
_FLAGS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
_WHEN_PRESENT = "selector => document.querySelector(selector) && performance.now()"


def milliseconds(browser: Browser, link: str, selector: str) -> float:
    with browser.new_page(viewport={"width": 1440, "height": 900}, bypass_csp=True) as page:
        page.goto(link, wait_until="commit")
        return float(page.wait_for_function(_WHEN_PRESENT, arg=selector).json_value())


def main() -> None:
    command = [sys.executable, "-m", "backtrail_cli", "demo", "--no-browser", "--listen", "127.0.0.1:0"]
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo, sync_playwright() as playwright:
        try:
            assert demo.stdout
            incident = next(found[0] for line in demo.stdout if (found := re.search(r"http://\S+", line)))
            screens = {
                "the overview": (re.sub(r"/incidents/\w+", "/", incident), "table[aria-label=Incidents]"),
                "the incident's account": (incident, "[aria-label='What happened']"),
                "the incident's graph": (incident, ".graph-card"),
            }
            with playwright.chromium.launch(executable_path=chromium, args=_FLAGS) as browser:
                for name, screen in screens.items():
                    print(f"{name:24}{median(milliseconds(browser, *screen) for _ in range(_ROUNDS)):6.0f} ms")
        finally:
            demo.terminate()


if __name__ == "__main__":
    main()
