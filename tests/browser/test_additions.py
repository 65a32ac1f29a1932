import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_a_hop_gives_counts_first_and_expands_in_place_by_page(ui):
    ui.trace("file:/src/program", all=True, depth=1)
    before = ui.places()
    ui.node("ld").click()
    causes = ui.region("Direct causes")
    ui.button("read 83 files", causes).click()
    assert ui.places() == before

    ui.button("Add these 12").click()
    expect(ui.nodes).to_have_count(14)
    ui.button("List more").click()
    ui.item("unit70.o", causes).click()
    expect(ui.node("unit70.o")).to_be_visible()
    assert ui.places().items() > before.items()
    assert ui.serious_faults() == []

    ui.page.reload()
    expect(ui.nodes).to_have_count(15)
    ui.button("Undo").click()
    expect(ui.nodes).to_have_count(14)


def test_a_path_that_does_not_exist_says_so_and_harms_nothing(ui):
    ui.trace("file:/tmp/run.sh")
    ui.page.get_by_label("Path from").fill("file:/etc/shadow")
    ui.button("Find path").click()
    expect(ui.page.get_by_role("alert")).to_contain_text("path")
    ui.button("Dismiss").click()
    expect(ui.page.get_by_role("alert")).to_have_count(0)
    expect(ui.node("curl")).to_be_visible()


def test_a_secret_that_the_impact_names_can_be_brought_into_the_graph(ui):
    ui.trace("file:/tmp/run.sh", "forward")
    expect(ui.node("shadow")).to_have_count(0)
    ui.item("/etc/shadow", ui.region("Secrets read")).click()
    expect(ui.node("shadow")).to_have_attribute("aria-pressed", "true")
    expect(ui.details).to_contain_text("cat read shadow")


def test_a_cards_count_adds_the_neighbours_that_it_stands_for(ui):
    ui.trace("file:/tmp/run.sh")
    count = ui.page.locator(".beyond").first
    before = ui.places()
    count.click()
    added = ui.nodes.and_(ui.page.locator("[aria-pressed=true]"))
    expect(added).to_be_in_viewport()
    assert added.get_attribute("data-id") not in before


def test_effects_that_are_counted_together_can_be_listed_and_copied_singly(ui):
    ui.trace("exe:/usr/bin/unzip", "forward")
    left = ui.region("Files left behind")
    expect(left).to_contain_text("150 files")
    assert ui.copy("Copy as a clean-up list").count("/opt/unpacked/page") == 150
    ui.button("List every effect singly").click()
    ui.item("/opt/unpacked/page", left).first.click()
    expect(ui.fact("Path")).to_contain_text("/opt/unpacked/page")


def test_a_trace_goes_from_the_last_match_to_all_of_them_and_back(ui):
    ui.trace("file:/var/backups/*")
    starts = ui.nodes.and_(ui.page.locator("[data-start]"))
    expect(starts).to_have_count(1)
    ui.button("Trace from all").click()
    expect(starts).to_have_count(2)
    expect(ui.node("mysqldump")).to_be_visible()
    ui.button("Only the last").click()
    expect(ui.node("mysqldump")).to_have_count(0)
