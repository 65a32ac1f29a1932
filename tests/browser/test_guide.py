import re
import shlex
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from tests.browser.ui import Ui

pytestmark = pytest.mark.browser

GUIDE = (Path(__file__).parents[2] / "docs/guides/workbench.md").read_text()


def test_the_guides_first_incident_goes_as_it_says(page, backtrail):
    _, *arguments = shlex.split(re.search(r"```sh\n(backtrail .*)\n", GUIDE)[1])
    with backtrail.running(*arguments, "--no-browser", "--listen", "127.0.0.1:0") as demo:
        link = next(found[0] for line in demo.stdout if (found := re.search(r"http://\S+", line)))
        page.goto(link)
        with httpx.Client(base_url=httpx.URL(link).join("/api/v1/")) as client:
            ui = Ui(page, client)
            expect(ui.region("Entry points").get_by_role("button").first).to_contain_text("203.0.113.66")
            ui.item("grep 1042", ui.region("What happened")).first.click()
            expect(ui.nodes.and_(page.locator("[aria-pressed=true]"))).to_contain_text("Detected")
            expect(ui.fact("Command")).to_contain_text("curl -so /tmp/.update.sh")
            expect(ui.region("Secrets read")).to_contain_text("/etc/shop/payments.key")
            expect(ui.region("Where data may have gone")).to_contain_text("198.51.100.23")
            assert ui.serious_faults() == []
            ui.button("Open a case").click()
            ui.region("Write-up").get_by_text("Drafted from the evidence").first.wait_for()
            ui.button("Edit root cause").click()
            expect(page.get_by_role("textbox", name="Root cause")).to_have_value(re.compile("203.*113"))
            ui.button("Export").click()
            assert "payments.key" in ui.download(ui.button("Download"))[1]
