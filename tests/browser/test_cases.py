import pytest
from playwright.sync_api import expect

from tests.browser.ui import Ui

pytestmark = pytest.mark.browser


def test_two_analysts_who_write_at_once_lose_nothing(ui, new_page):
    ui.open("/cases")
    ui.submit("New case", "Open the case", {"Title": "Written twice"})
    ui.button("Edit summary").click()
    other = Ui(new_page(), ui.client)
    other.open(ui.page.url.removeprefix(ui.origin))

    ui.page.get_by_role("textbox", name="Summary").fill("Mine")
    other.write("Summary", "Theirs")
    other.write("Actions", "Rotate the key")
    ui.button("Save").click()
    expect(ui.page.get_by_role("alert")).to_contain_text("Theirs")
    expect(ui.page.get_by_role("textbox", name="Summary")).to_have_value("Mine")
    assert ui.serious_faults() == []

    ui.page.get_by_role("textbox", name="Summary").fill("Theirs and mine")
    ui.button("Save").click()
    expect(ui.button("Save")).to_have_count(0)
    other.write("Root cause", "A weak form")
    for text in ("Theirs and mine", "Rotate the key", "A weak form"):
        expect(other.region("Write-up")).to_contain_text(text)


def test_a_view_can_be_exported_without_a_case(ui):
    ui.trace("ip:198.51.100.8", all=True)
    ui.node("shadow").click()
    ui.button("Hide").click()
    ui.button("Export this view").click()
    name, figure = ui.download(ui.button("Download"))
    assert name.endswith(".svg")
    assert "run.sh" in figure
    assert ">shadow<" not in figure


def test_the_link_to_a_new_case_waits_until_it_is_dismissed(ui):
    ui.page.clock.install()
    ui.open("/cases")
    ui.submit("New case", "Open the case", {"Title": "Read later"})
    ui.trace("ip:198.51.100.8")
    ui.submit("Add to case", "Freeze")
    expect(ui.link("Open it")).to_be_visible()
    ui.page.clock.run_for(60_000)
    expect(ui.link("Open it")).to_be_visible()
    assert ui.serious_faults() == []
    ui.button("Close this message").click()
    expect(ui.link("Open it")).to_have_count(0)


def test_a_freeze_whose_answer_is_lost_makes_one_case_which_is_found_and_can_be_deleted(ui):
    ui.trace("file:/var/backups/bystander.tar")
    ui.page.route("**/api/v1/cases", lambda route: route.fetch() and route.abort(), times=1)
    ui.button("Add to case").click()
    ui.dialog.get_by_role("combobox").select_option("")
    ui.dialog.get_by_label("Title of the new case").fill("Tried twice")
    ui.button("Freeze").click()
    expect(ui.dialog.get_by_role("alert")).to_contain_text("cannot be reached")
    ui.button("Freeze").click()
    expect(ui.dialog).to_have_count(0)

    ui.node("bystander.tar").click()
    expect(ui.region("Cases that hold it").get_by_role("link")).to_contain_text(["Tried twice"])
    ui.open(q="BYSTANDER")
    ui.link("Tried twice").click()
    ui.submit("Delete the case", "Delete the case")
    expect(ui.button("New case")).to_be_visible()
    assert ui.client.get("cases", params={"q": "tried twice"}).json()["cases"] == []
