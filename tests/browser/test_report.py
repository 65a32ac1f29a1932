"""The report as Chromium prints it."""

import pytest

from tests.api.exports.ransomware import intrusion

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
