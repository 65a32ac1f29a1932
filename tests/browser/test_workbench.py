import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.browser.scenes import HOSTILE
from tests.browser.ui import Ui
from tests.support.commands import TOKEN

pytestmark = pytest.mark.browser

LEAK = "ip:198.51.100.8"


def test_a_trace_runs_from_cause_to_effect_and_leaves_bystanders_out(ui):
    ui.trace("file:/tmp/run.sh")
    # All at once, since the camera may yet move.
    top = "card => [card.querySelector('.name').textContent, card.getBoundingClientRect().y]"
    seen = dict(ui.nodes.evaluate_all(f"cards => cards.map({top})"))
    tops = [seen[name] for name in ("203.0.113.9:51000", "httpd", "sh", "curl", "run.sh")]
    assert tops == sorted(set(tops))
    expect(ui.page.get_by_test_id("link")).to_have_count(ui.nodes.count() - 1)
    expect(ui.node("bystander.tar")).to_have_count(0)


def test_details_lead_on_in_either_direction(ui):
    ui.trace(LEAK, all=True)
    ui.node("run.sh").click()
    expect(ui.fact("Other names")).to_have_text("/tmp/.part")
    ui.node("curl").click()
    expect(ui.fact("Command")).to_have_text("curl -o /tmp/.part http://198.51.100.7/x")
    expect(ui.fact("User")).to_have_text("www-data (33)")

    ui.node("shadow").click()
    ui.link("Trace forward").click()
    expect(ui.page.get_by_role("heading", level=1)).to_have_text("What came of /etc/shadow")
    expect(ui.node("198.51.100.8:443")).to_be_visible()
    expect(ui.node("curl")).to_have_count(0)


def test_every_view_shares_one_selection(ui):
    ui.trace(LEAK, all=True)
    ui.node("cat").click()
    expect(ui.panel("Processes").locator("[aria-current=true]")).to_contain_text("cat /etc/shadow")
    expect(ui.panel("Timeline").locator("[aria-current=true]")).to_contain_text(
        ["executed cat", "read shadow", "wrote"]
    )

    ui.item("read shadow", ui.panel("Timeline")).click()
    expect(ui.panel("Processes").locator("[aria-current=true]")).to_contain_text("cat /etc/shadow")
    expect(ui.panel("Table").locator("[aria-current=true]")).to_have_count(2)

    table = ui.search_table(".part")
    table.get_by_label("Kind").select_option("Files")
    expect(table).to_contain_text("1 row")
    ui.item("run.sh", table).click()
    expect(ui.node("run.sh")).to_have_attribute("aria-pressed", "true")
    expect(ui.fact("Path")).to_have_text("/tmp/run.sh")


def test_hiding_and_folding_move_nothing_and_can_be_undone(ui):
    ui.trace(LEAK, all=True)
    before = ui.places()
    ui.node("shadow").click()
    ui.button("Hide").click()
    ui.node("httpd").click()
    ui.button("Fold what lies behind it").click()
    expect(ui.node("httpd")).to_contain_text("+2 folded")
    expect(ui.nodes).to_have_count(len(before) - 3)
    assert ui.places().items() < before.items()

    ui.button("Undo").click()
    expect(ui.node("httpd.conf")).to_have_count(1)
    ui.button("Undo").click()
    expect(ui.button("Undo")).to_have_count(0)
    assert ui.places() == before


def test_a_link_restores_the_whole_view_for_a_colleague(ui, new_page):
    ui.trace(LEAK, all=True)
    ui.node("shadow").click()
    ui.button("Hide").click()
    ui.node("curl").click()
    ui.button("Malicious").click()
    ui.panel("Timeline")
    link = ui.copy("Copy a link to this view")

    colleague = Ui(new_page(), ui.client)
    colleague.page.goto(f"{link}#token={TOKEN}")
    expect(colleague.node("curl")).to_have_attribute("data-mark", "malicious")
    expect(colleague.fact("Program")).to_have_text("/usr/bin/curl")
    expect(colleague.node("shadow")).to_have_count(0)
    expect(colleague.page.get_by_role("tabpanel", name="Timeline")).to_be_visible()


def test_the_copied_api_call_gives_the_same_answer(ui):
    ui.trace("file:/tmp/run.sh", all=True, exclude=["*'$(false)'*", "httpd*"])
    call = ui.copy("Copy as API call")
    environment = {"BACKTRAIL_TOKEN": TOKEN, "PATH": "/usr/bin:/bin"}
    answer = subprocess.run(call, shell=True, env=environment, capture_output=True, text=True).stdout
    assert all(node in answer for node in ui.places())
    assert "203.0.113.9" not in answer


def test_filters_take_local_time_and_coverage_names_what_they_cut(ui):
    ui.trace(LEAK, all=True)
    ui.button("Local").click()
    ui.button("Filters").click()
    ui.dialog.get_by_label("Only flows since").fill("2026-01-21 16:10")
    ui.dialog.get_by_label("Leave out").fill("/etc/*")
    ui.button("Apply").click()
    expect(ui.region("Coverage")).to_contain_text("Filter")
    expect(ui.node("nc")).to_be_visible()
    expect(ui.node(re.compile("curl|shadow"))).to_have_count(0)
    assert "since=2026-01-21T10:40:00Z" in ui.page.url
    expect(ui.panel("Timeline")).to_contain_text("16:14:00")

    ui.button(re.compile("Remove the limit: since 2026-01-21 16:10:00 \\+05:30")).click()
    expect(ui.node("curl")).to_be_visible()


def test_the_keyboard_alone_is_enough(ui):
    ui.open("/hosts")
    press = ui.page.keyboard.press
    press("/")
    ui.page.keyboard.type("file:/tmp/run.sh\n")
    ui.link("Backward").press("Enter")
    expect(ui.node("run.sh")).to_be_visible()
    press("j")
    expect(ui.fact("Path")).to_have_text("/tmp/run.sh")
    press("d")
    expect(ui.details).to_be_focused()
    press("m")
    expect(ui.node("run.sh")).to_have_attribute("data-mark", "malicious")
    press("u")
    expect(ui.node("run.sh")).not_to_have_attribute("data-mark", "malicious")
    press("f")
    expect(ui.node("nc")).to_be_visible()
    press("3")
    expect(ui.page.get_by_role("list", name="Process tree")).to_be_visible()
    press("?")
    expect(ui.dialog).to_contain_text("Tidy the layout")
    press("Escape")
    expect(ui.dialog).to_have_count(0)


def test_hostile_names_stay_visible_text_and_loss_is_in_view(ui):
    ui.trace("file:/srv/odd.tar", all=True)
    for shown in HOSTILE.values():
        expect(ui.node(shown)).to_be_visible()
    ui.node("tar").click()
    expect(ui.fact("Command")).to_contain_text("\\x1b]0;title\\x07")
    for name in ("Timeline", "Processes", "Table"):
        expect(ui.panel(name).get_by_role("listitem").first).to_be_visible()
        assert not re.search("[\x1b\x07\u202e]", ui.page.content())
    expect(ui.page.locator("main img")).to_have_count(0)
    expect(ui.region("Coverage")).to_contain_text("Lost events · 17")


def test_a_click_among_500_nodes_redraws_only_what_it_touches(ui):
    ui.trace("file:/src/program", all=True)
    expect(ui.nodes).to_have_count(500)
    ui.page.keyboard.press("j")
    expect(ui.fact("Path")).to_have_text("/src/program")
    ui.page.evaluate("""() => {
        window.touched = new Set();
        const note = (changes) => changes.forEach((change) => touched.add(change.target));
        const everything = {subtree: true, attributes: true, childList: true};
        new MutationObserver(note).observe(document.querySelector('.canvas'), everything);
    }""")
    ui.page.keyboard.press("j")
    expect(ui.fact("Path")).to_contain_text("part0-0.c")
    assert 0 < ui.page.evaluate("touched.size") < 20


def test_scripts_are_sent_compressed_to_a_client_that_takes_that(server):
    script = server.base_url.join(re.search(r'src="(/assets/[^"]+)"', server.get(server.base_url.join("/")).text)[1])
    packed, plain = (server.get(script, headers={"Accept-Encoding": taken}) for taken in ("br, gzip", "gzip;q=0"))
    assert (packed.content, packed.headers["content-type"]) == (plain.content, plain.headers["content-type"])
    assert packed.num_bytes_downloaded < plain.num_bytes_downloaded / 2


def test_the_theme_is_remembered(ui):
    ui.open()
    ui.button("Use the dark theme").click()
    ui.page.reload()
    expect(ui.page.locator("body")).to_have_css("background-color", "rgb(12, 15, 22)")


@pytest.mark.parametrize("panel", ["findings", "timeline", "table"])
def test_axe_finds_no_serious_fault(ui, panel):
    ui.trace(LEAK, panel=panel)
    ui.node("curl").click()
    ui.button("Malicious").click()
    assert ui.serious_faults() == []
