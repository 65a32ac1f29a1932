import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def falco(rule, second=1, priority="Warning", **fields):
    time = f"2026-01-21T10:34:{second:02}Z"
    return {
        "rule": rule,
        "priority": priority,
        "time": time,
        "hostname": "web1",
        "output": rule,
        "output_fields": fields,
    }


def test_the_queue_updates_live_filters_and_takes_bulk_actions(ui):
    ui.open("/alerts", q="queued")
    expect(ui.page.get_by_role("main")).to_contain_text("No alert fits these filters")
    storm = [falco("Queued storm", second, **{"proc.exepath": "/usr/bin/curl"}) for second in range(3)]
    ui.client.post(
        "alerts", json=[*storm, falco("Queued <b>grave</b>\u202e", priority="Critical", **{"proc.pid": 400})]
    )

    rows = ui.page.get_by_role("row", name="Queued")
    expect(rows).to_have_count(2)
    expect(rows.filter(has_text="storm")).to_contain_text("\N{MULTIPLICATION SIGN}3")
    assert ui.serious_faults() == []
    ui.page.get_by_label("Severity").select_option("High or worse")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text(["Queued <b>grave</b>\\u202e"])

    ui.page.get_by_label("Select all").check()
    ui.button("Take").click()
    expect(rows).to_contain_text([re.compile("Investigating.*admin")])
    expect(ui.page.get_by_label("Select all")).not_to_be_checked()
    ui.page.keyboard.press("j")
    ui.page.keyboard.press("x")
    ui.button("Close").click()
    ui.dialog.get_by_label("Reason").select_option("false_positive")
    ui.button("Close 1 alert").click()
    expect(rows).to_have_count(0)

    ui.button("Closed").click()
    expect(rows).to_contain_text(["False positive"])
    ui.page.keyboard.press("j")
    ui.page.keyboard.press("Enter")
    expect(ui.region("Match")).to_contain_text("httpd -k start")
    assert ui.serious_faults() == []


def test_on_a_phone_an_unmatched_alert_says_what_to_try_and_all_its_like_close_at_once(ui):
    alerts = [{"rule": f"Scan {n}", "sensor": "Pocket", "flow": {"dst_ip": "192.0.2.200"}} for n in range(3)]
    ui.client.post("alerts", json=alerts).raise_for_status()
    ui.page.set_viewport_size({"width": 390, "height": 800})
    overflow = "[document.body, document.querySelector('.page')].some(box => box.scrollWidth > innerWidth)"
    ui.open("/alerts", sensor="pocket", q="192.0.2[.]200")
    expect(ui.page.get_by_role("row", name="Scan").first.locator("time")).to_be_in_viewport(ratio=1)
    assert not ui.page.evaluate(overflow)

    ui.link("Scan 0").click()
    expect(ui.region("Match")).to_contain_text("What to try")
    assert not ui.page.evaluate(overflow)
    ui.page.go_back()
    ui.button("Close all that match").click()
    ui.dialog.get_by_label("Reason").select_option("benign")
    ui.button("Close 3 alerts").click()
    expect(ui.page.get_by_role("main")).to_contain_text("No alert fits these filters")


def test_an_analyst_chooses_among_candidates_and_the_choice_stays(ui):
    (first, *_) = ui.client.get("nodes", params={"select": "exe:/usr/bin/cc"}).json()["nodes"]
    alert = {"rule": "A compiler", "time": first["first_seen"], "process": {"exe": "/usr/bin/cc"}}
    ui.open(f"/alerts/{ui.client.post('alerts', json=alert).json()['alerts'][0]['id']}")
    expect(ui.region("Match")).to_contain_text("Ambiguous")
    expect(ui.link("Trace backward")).to_have_count(0)

    second = ui.page.get_by_role("list", name="Candidates").get_by_role("listitem").nth(1)
    command = ui.fact("Command", second).inner_text()
    ui.button("It is this one", second).click()
    expect(ui.region("Match")).to_contain_text("Chosen by admin")
    ui.page.reload()
    ui.link("Trace backward").click()
    ui.nodes.and_(ui.page.locator("[data-start]")).click()
    expect(ui.fact("Command")).to_have_text(command)


def test_an_alert_leaves_a_colleagues_case_only_on_request(ui):
    alert = ui.client.post("alerts", json={"rule": "Spoken for"}).json()["alerts"][0]["id"]
    case = ui.client.post("cases", json={"alerts": [alert]}).json()["id"]
    ui.open("/alerts", q="spoken")
    ui.page.get_by_label("Select all").check()
    ui.button("Add to case").click()
    ui.button("Add", ui.dialog).click()
    assert ui.client.get(f"alerts/{alert}").json()["case"] == case
    ui.dialog.get_by_label(f"Take 1 alert out of case {case}").check()
    ui.button("Add", ui.dialog).click()
    expect(ui.region("Alerts")).to_contain_text("Spoken for")
