import pytest
from playwright.sync_api import expect

from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.types import RulesInForce
from backtrail_ingest.stream.events import Loss
from tests.browser.ui import Ui
from tests.support.fleet import listener, stream  # noqa: F401
from tests.support.scene import Scene

pytestmark = pytest.mark.browser


def test_an_admin_publishes_rules_and_an_analyst_follows_a_denial(listener, page, backtrail, store):  # noqa: F811
    rules = RulesInForce("0123456789ab", "vital", True, "published", "line 4: <b>too many</b> paths")
    host = Scene(groups=("web",), rules=rules)
    shell = host.spawn(host.process("/usr/sbin/nginx"), "/usr/bin/dash", started=host.now)
    host.decide(shell, host.socket((None, None), ("192.0.2.7", 443)), "pivots", "connect", "192.0.2.7:443")
    host.cut().envelope.hidden = [Loss("level", 40, host.now, host.now)]
    host.into(store, LIVE)

    with backtrail.serving() as client:
        ui = Ui(page, client)
        ui.open("/hosts")
        expect(page.get_by_role("row").last).to_contain_text(
            "VitalEnforcing0123456789abIn web, allRefused: line 4: <b>"
        )

        ui.open("/admin/rules")
        ui.button("Publish rules").click()
        ui.dialog.get_by_label("Group").fill("web")
        ui.dialog.get_by_role("textbox", name="Rules").fill("level: vital\nrules: [{name: x}]")
        ui.button("Publish", ui.dialog).click()
        expect(ui.dialog).to_contain_text("ine 2: a rule needs then")
        selected = "area => area.value.slice(area.selectionStart, area.selectionEnd)"
        assert ui.dialog.get_by_role("textbox", name="Rules").evaluate(selected) == "rules: [{name: x}]"
        ui.dialog.get_by_label("Start from").select_option(index=1)
        assert ui.serious_faults() == []
        ui.button("Publish", ui.dialog).click()
        expect(page.get_by_role("row").filter(has_text="web")).to_contain_text("0 of 1")
        assert listener.commands()[0]["body"].startswith("# CAPP")

        ui.open("/alerts")
        page.get_by_text("pivots").click()
        ui.submit("Record in full", "Record")
        assert listener.commands()[-1]["pid"] == str(shell.pid)
        ui.link("Trace forward").click()
        expect(ui.node("192.0.2.7:443")).to_be_visible()
        expect(ui.region("Coverage")).to_contain_text("Hidden by rules · 40")
        ui.node("dash").click()
        expect(ui.details).to_contain_text("was denied access to")
