"""From the overview to an incident, and through its life."""

import re

import pytest
from playwright.sync_api import expect

from bench.stories.runs import COMMITTED, Run
from tests.browser.ui import Ui
from tests.support.commands import Backtrail

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def hops(tmp_path_factory):
    backtrail = Backtrail(tmp_path_factory.mktemp("incidents"))
    backtrail("import", *Run(COMMITTED / "ssh_hops-1").recordings)
    with backtrail.serving() as client:
        yield client


@pytest.fixture
def ui(page, hops):
    return Ui(page, hops)


def test_the_overview_leads_to_a_host_a_user_a_session_and_a_trace(ui):
    heading = ui.page.get_by_role("heading", level=1)
    ui.open()
    expect(ui.region("Activity")).to_contain_text("Programs started")
    assert ui.serious_faults() == []
    ui.link(re.compile("^db1"), ui.region("Hosts")).click()
    expect(heading).to_have_text("Host db1")
    ui.link(re.compile("^dba"), ui.region("Users")).click()
    expect(heading).to_have_text("User dba on db1")

    ui.open(q="cmd:tar -czf")
    ui.link("Backward").first.click()
    ui.nodes.and_(ui.page.locator("[data-start]")).click()
    ui.fact("Session").get_by_role("link").click()
    commands = ui.page.get_by_role("table", name="Commands").get_by_role("link")
    expect(commands).to_contain_text([".dump", "tar -czf", "curl -s"])
    assert ui.serious_faults() == []
    ui.region("Outside peers").get_by_role("link").first.click()
    expect(ui.region("In this view")).to_be_visible()


def test_an_incident_is_owned_closed_as_benign_and_brought_back(ui):
    ui.open()
    first = ui.page.get_by_role("table", name="Incidents").get_by_role("link").first
    title = first.inner_text()
    first.click()
    expect(ui.region("What happened")).to_contain_text("curl")
    ui.page.get_by_label("Owner").select_option("admin")
    expect(ui.page.get_by_label("Owner")).to_have_value("admin")

    ui.page.get_by_label("Status").select_option("closed")
    ui.dialog.get_by_label("Reason").fill("A drill")
    ui.dialog.get_by_label("Verdict").select_option("benign")
    ui.dialog.get_by_label("Suppress its like").check()
    ui.button("Close the incident").click()
    expect(ui.region("Closed as benign")).to_contain_text("A drill")

    incident = ui.page.url.removeprefix(ui.origin)
    ui.open("/incidents")
    suppressions = ui.page.get_by_role("table", name="Suppressions").get_by_role("row", name="A drill")
    expect(suppressions.first).to_be_visible()
    assert ui.serious_faults() == []
    count = suppressions.count()
    ui.button("Lift").first.click()
    expect(suppressions).to_have_count(count - 1)

    ui.open(incident)
    ui.page.get_by_label("Status").select_option("investigating")
    expect(ui.page.get_by_role("heading", level=1)).to_have_text(title)
    expect(ui.region("Closed as benign")).to_have_count(0)
