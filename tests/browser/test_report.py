"""The report as Chromium prints it."""

import tarfile

import pytest
from playwright.sync_api import expect

from bench.stories.runs import COMMITTED
from tests.api.exports.ransomware import intrusion
from tests.browser.ui import Ui

pytestmark = pytest.mark.browser

A4_TEXT = {"width": 672, "height": 994}  # in CSS pixels, within the report's margins


def test_the_managers_part_fits_one_page_and_nothing_runs_off_the_side(backtrail, new_page, tmp_path):
    backtrail("import", intrusion().recording(tmp_path / "web1.btr"))
    backtrail("report", "file:/tmp/x", "--output", tmp_path / "report.html")
    page = new_page()
    page.set_viewport_size(A4_TEXT)
    page.emulate_media(media="print")
    page.set_content((tmp_path / "report.html").read_text())
    assert page.evaluate("document.documentElement.scrollWidth") <= A4_TEXT["width"]
    for part in (".first-page", ".figure"):
        assert page.locator(part).bounding_box()["height"] <= A4_TEXT["height"]


def test_a_dropped_bundle_ends_in_a_report_that_prints(backtrail, page, tmp_path):
    recorded, bundle = COMMITTED / "setuid_escalation-1", tmp_path / "web1.tar"
    with tarfile.open(bundle, "w") as archive:
        archive.add(recorded / "audit-watches/web1.log.xz", "var/log/audit/audit.log.xz")
        archive.add(recorded / "logs", "var/log")
    with backtrail.serving() as client:
        ui = Ui(page, client)
        ui.open()
        ui.drop(bundle)
        ui.dialog.get_by_role("table", name="Incidents").get_by_role("link").first.click()
        ui.button("Open a case").click()
        expect(ui.region("Write-up")).to_contain_text("there was suspicious activity")
        page.get_by_label("Verdict", exact=True).select_option("malicious")
        expect(ui.region("Write-up")).to_contain_text("an intruder was active")
        ui.button("Export").click()
        with page.expect_popup() as opened:
            ui.link("Open to print as PDF").click()
        first_page = opened.value.locator(".first-page")
        for text in ("an intruder was active", "203[.]0[.]113[.]136", "/etc/sudoers.d/app", "/var/tmp/.b"):
            expect(first_page).to_contain_text(text)
        expect(opened.value.get_by_role("row", name="auth.log")).to_be_visible()
        assert opened.value.pdf().startswith(b"%PDF")
