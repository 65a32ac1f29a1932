"""Nothing that was typed is lost."""

import pytest
from playwright.sync_api import expect

from tests.support.commands import TOKEN, eventually

pytestmark = pytest.mark.browser


def open_new_case(ui):
    case = ui.client.post("cases", json={"title": "Drafts"}).json()["id"]
    ui.open(f"/cases/{case}")
    return ui.page.get_by_role("textbox", name="Root cause"), ui.page.get_by_label("New note")


def test_a_draft_outlives_a_link_a_reload_and_the_session_but_not_signing_out(ui):
    cause, note = open_new_case(ui)
    ui.button("Edit root cause").click()
    cause.fill("A weak form")
    note.fill("Half a thought")
    ui.link("Hosts").click()
    ui.page.go_back()
    ui.page.reload()
    expect(cause).to_have_value("A weak form")

    ui.page.context.clear_cookies()
    expect(ui.button("Sign in")).to_be_visible()
    ui.page.evaluate("token => location.hash = `token=${token}`", TOKEN)
    expect(note).to_have_value("Half a thought")
    ui.button("Save").click()
    expect(cause).to_have_count(0)
    expect(ui.region("Write-up")).to_contain_text("A weak form")

    ui.button("Sign out").click()
    expect(ui.button("Sign in")).to_be_visible()
    assert ui.page.evaluate("localStorage.length") == 0


def test_what_is_typed_during_a_save_stays(ui):
    cause, note = open_new_case(ui)
    held = []
    ui.page.route("**/api/v1/cases/**", lambda r: r.continue_() if r.request.method == "GET" else held.append(r))

    def type_during_save(field, button):
        field.fill("Sent.")
        ui.button(button).click()
        field.fill("Sent. Typed later.")
        eventually(lambda: ui.page.evaluate("true") and held)  # Playwright calls handlers only while it is called
        held.pop().continue_()
        expect(ui.button(button)).to_be_enabled()

    type_during_save(note, "Add note")
    expect(ui.region("Notes").get_by_role("listitem")).to_contain_text("Sent.")
    expect(note).to_have_value(" Typed later.")

    ui.button("Edit root cause").click()
    type_during_save(cause, "Save")
    expect(cause).to_have_value("Sent. Typed later.")
    ui.page.unroute_all()
    ui.button("Save").click()
    expect(cause).to_have_count(0)


def test_rules_outlive_escape_and_start_from_and_are_checked_without_kafka(ui):
    ui.open("/admin/rules")
    rules = ui.dialog.get_by_role("textbox", name="Rules")
    ui.button("Write and check rules").click()
    rules.fill("level: vital")
    ui.page.keyboard.press("Escape")
    ui.button("Write and check rules").click()
    ui.dialog.get_by_label("Start from").select_option(index=1)
    expect(rules).not_to_have_value("level: vital")
    ui.button("Bring back the earlier text").click()
    ui.button("Check").click()
    expect(ui.dialog.get_by_role("status")).to_contain_text("valid: the level vital")


def test_added_nodes_outlive_the_active_buttons_and_a_filter(ui):
    ui.trace("file:/tmp/run.sh", "forward")
    ui.item("/etc/shadow", ui.region("Secrets read")).click()
    expect(ui.node("shadow")).to_be_visible()
    ui.button("Story").click()
    ui.button("Forward").click()
    ui.submit("Filters", "Apply", {"Leave out": "nothing-like-this"})
    expect(ui.page.get_by_role("main")).to_contain_text("not nothing-like-this")
    expect(ui.node("shadow")).to_be_visible()
