import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_a_search_finds_files_programs_and_addresses_and_leads_to_a_trace(ui):
    ui.open()
    matches = ui.page.get_by_role("table", name="Matches")
    for text, found in [
        ("exe:/usr/bin/curl", "curl -o"),
        ("203.0.113", "203.0.113.9:51000"),
        ("RUN.SH", "/tmp/run.sh"),
    ]:
        ui.page.get_by_role("textbox", name="Search every host").fill(text)
        ui.page.keyboard.press("Enter")
        expect(matches).to_contain_text(found)

    ui.link("Backward", matches.get_by_role("row", name=re.compile("^run.sh"))).click()
    expect(ui.page.get_by_role("heading", level=1)).to_have_text("What led to /tmp/run.sh")


def test_a_dead_end_says_why(ui):
    ui.open(q="no-such-thing")
    expect(ui.page.get_by_role("main")).to_contain_text("No host has recorded no-such-thing")
    ui.open(q="pid:abc")
    expect(ui.page.get_by_role("alert")).to_contain_text("write it like pid:412")
    ui.open("/trace", select="file:/tmp/run.sh", at="yesterday-ish")
    expect(ui.page.get_by_role("alert")).to_contain_text("yesterday-ish")
    ui.open("/trace", select="file:/tmp/run.sh", host="odd1")
    ui.link("Try any time and host").click()
    expect(ui.node("run.sh")).to_be_visible()


def test_a_server_out_of_reach_can_be_tried_again(ui):
    ui.open(q="file:/tmp/run.sh")
    backward = ui.link("Backward")
    expect(backward).to_be_visible()
    ui.page.context.set_offline(True)
    backward.click()
    expect(ui.page.get_by_role("alert")).to_have_text("The server cannot be reached.")
    ui.page.context.set_offline(False)
    ui.button("Try again").click()
    expect(ui.page.get_by_role("heading", level=1)).to_have_text("What led to /tmp/run.sh")


def test_the_hosts_page_shows_loss(ui):
    ui.open("/hosts")
    expect(ui.page.get_by_role("row", name="odd1").first).to_contain_text("Lost events · 17")
    ui.button(re.compile("Lost events"), ui.page.get_by_role("row", name="odd1").first).click()
    expect(ui.dialog.get_by_role("table")).to_contain_text("Lost events")


def test_axe_finds_no_serious_fault_on_the_pages_that_no_other_test_checks(ui):
    evidence = {"query": {"select": "file:/tmp/run.sh"}}
    case = ui.client.post("cases", json={"title": "Legible", "evidence": evidence}).json()
    for path, query, text in (
        ("/", {"q": "run.sh"}, "Backward"),
        ("/", {"host": "odd1"}, "Lost events"),
        ("/cases", {}, "Legible"),
        (f"/cases/{case['id']}/evidence/{case['evidence'][0]['id']}", {}, "Entry 1"),
        ("/admin/tokens", {}, "For sensors"),
        ("/admin/audit", {}, "open_case"),
    ):
        ui.open(path, **query)
        expect(ui.page.get_by_role("main")).to_contain_text(text)
        assert ui.serious_faults() == [], path
