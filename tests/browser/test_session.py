import re

import pytest
from playwright.sync_api import expect

from tests.browser.ui import PASSWORD, Ui
from tests.support.commands import TOKEN

pytestmark = pytest.mark.browser


def test_a_sign_in_link_leaves_no_token_in_the_address_or_within_reach_of_scripts(ui):
    # A page that has its answer and polls for none, so that only the click below can meet a refusal.
    ui.open(q="no-such-thing")
    expect(ui.page.get_by_role("main")).to_contain_text("No host has recorded")
    assert TOKEN not in ui.page.url
    assert ui.page.evaluate("[document.cookie, localStorage.length, sessionStorage.length]") == ["", 0, 0]

    ui.page.context.clear_cookies()
    ui.link("Cases").click()
    expect(ui.button("Sign in")).to_be_visible()


def test_a_shared_link_survives_signing_in_and_signing_out_takes_the_data_away(ui):
    ui.client.post("accounts", json={"name": "reader", "role": "viewer", "password": PASSWORD}).raise_for_status()
    ui.page.goto(f"{ui.origin}/trace?select=file:/tmp/run.sh")
    ui.sign_in("reader", "not the password")
    expect(ui.page.get_by_role("alert")).to_contain_text("wrong")
    assert ui.serious_faults() == []

    ui.sign_in("reader")
    expect(ui.node("curl")).to_be_visible()
    expect(ui.button("Add to case")).to_have_count(0)
    expect(ui.link("Admin")).to_have_count(0)

    ui.button("Sign out").click()
    ui.button("Use a token instead").click()
    expect(ui.nodes).to_have_count(0)
    ui.page.get_by_label("Token").fill(TOKEN)
    ui.button("Sign in").click()
    expect(ui.link("Admin")).to_be_visible()


def test_an_admin_makes_an_account_and_can_take_it_away(ui, new_page):
    ui.open("/admin")
    ui.submit("New account", "Create", {"Name": "night-shift", "Password": PASSWORD})
    row = ui.page.get_by_role("row", name="night-shift")
    expect(row.get_by_role("combobox")).to_have_value("analyst")
    assert ui.serious_faults() == []
    row.get_by_role("combobox").select_option("admin")
    ui.button("Cancel", ui.dialog).click()
    expect(row.get_by_role("combobox")).to_have_value("analyst")

    other = Ui(new_page(), ui.client)
    other.page.goto(f"{ui.origin}/admin/audit")
    other.sign_in("night-shift")
    expect(other.page.get_by_role("main")).to_contain_text("This page is for admins")
    other.submit("night-shift", "Change", {"Current password": PASSWORD, "New password": PASSWORD[::-1]})

    ui.button("Disable", row).click()
    expect(row).to_contain_text("Disabled")
    other.page.reload()
    expect(other.button("Sign in")).to_be_visible()

    ui.link("Audit trail").click()
    ui.page.get_by_label("User").select_option("night-shift")
    expect(ui.page.get_by_role("table")).to_contain_text("change_password")
    expect(ui.page.get_by_role("cell", name="admin", exact=True)).to_have_count(0)


def test_an_admin_cannot_give_up_their_own_access(ui):
    ui.client.post("accounts", json={"name": "chief", "role": "admin", "password": PASSWORD}).raise_for_status()
    ui.page.goto(f"{ui.origin}/admin")
    ui.sign_in("chief")
    row = ui.page.get_by_role("row", name="chief")
    expect(ui.button("Disable", row)).to_be_disabled()
    expect(row.get_by_role("combobox")).to_be_disabled()


def test_a_token_is_shown_once_and_works_until_it_is_revoked(ui):
    ui.open("/admin/tokens")
    ui.button("New token").click()
    name = ui.dialog.get_by_label("Name")
    name.fill("falco web")
    ui.button("Create").click()
    expect(name).to_have_accessible_description(re.compile("^Use only letters"))
    name.fill("falco-web")
    ui.dialog.locator("form").evaluate("form => [form.requestSubmit(), form.requestSubmit()]")
    expect(ui.dialog).to_have_count(0)
    expect(ui.page.get_by_role("row", name="falco-web")).to_have_count(1)
    token = ui.page.get_by_test_id("secret").inner_text()

    def status():
        return ui.client.get("hosts", headers={"Authorization": f"Bearer {token}"}).status_code

    assert status() == 403
    ui.page.reload()
    ui.submit("Revoke the token", "Revoke the token")
    expect(ui.page.get_by_role("row", name="falco-web")).to_contain_text("Revoked")
    assert token not in ui.page.content()
    assert status() == 401


def test_a_webhook_shows_its_key_and_can_be_deleted(ui):
    ui.open("/admin/webhooks")
    ui.submit("New webhook", "Create", {"Address": f"{ui.origin}/healthz"})
    expect(ui.page.get_by_test_id("secret")).not_to_be_empty()
    ui.button("Send a test").click()
    ui.button("Last deliveries").click()
    expect(ui.page.get_by_role("list", name="Last deliveries")).to_contain_text("it answered 405")
    assert ui.serious_faults() == []
    ui.submit("Delete the webhook", "Delete the webhook")
    expect(ui.page.get_by_role("main")).to_contain_text("There are no webhooks yet")


def test_a_secret_is_masked_until_an_analyst_reveals_it_on_the_record(ui):
    ui.trace("file:/var/backups/shop.sql")
    ui.node("mysqldump").click()
    expect(ui.fact("Command")).to_contain_text("-p[masked]")
    assert "hunter2" not in ui.page.content()
    ui.button("Reveal the secret").click()
    expect(ui.fact("Command")).to_contain_text("-phunter2-secret")
    ui.open("/admin/audit", q="REVEAL")
    expect(ui.page.get_by_role("row", name="reveal").first).to_contain_text("admin")
