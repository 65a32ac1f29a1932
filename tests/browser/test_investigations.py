"""Four investigations, step by step, on what the real collector recorded of staged intrusions."""

import csv
import io
import json
import re
from contextlib import ExitStack
from datetime import datetime

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from backtrail_graph.model.types import SECOND
from backtrail_ingest.stream.batching import Batcher
from backtrail_ingest.stream.events import Naming
from bench.stories.runs import COMMITTED, Run, read_batches
from tests.browser.ui import PASSWORD, Ui
from tests.support.commands import eventually
from tests.support.scene import Scene, identifier

pytestmark = pytest.mark.browser

BEACON = "/var/tmp/.metrics.sh"


@pytest.fixture
def investigate(page, backtrail):
    """Imports a story, and gives the UI on it with the story's truth."""
    with ExitStack() as stack:

        def start(story):
            run = Run(COMMITTED / f"{story}-1")
            backtrail("import", *run.recordings)
            return Ui(page, stack.enter_context(backtrail.serving())), run

        yield start


def find(ui, select):
    return ui.client.get("nodes", params={"select": select}).json()["nodes"]


def address(run, role):
    return run.truth.roles[role].remote_ip


def peer(run, role):
    return re.compile(f"^{re.escape(address(run, role))}:")


def open_alert(ui, rule):
    ui.open("/alerts")
    ui.link(rule).click()
    expect(ui.region("Match")).to_contain_text(re.compile("Exact|Probable"))


def expect_legible(ui):
    """The whole story is in view at first sight, with no name in letters under 8 pixels."""
    expect(ui.nodes.first).to_be_visible()
    measure = """graph => {
        const frame = graph.getBoundingClientRect(), cards = [...graph.querySelectorAll('.graph-card')];
        const zoom = cards[0].getBoundingClientRect().width / cards[0].offsetWidth;
        const size = (card) => parseFloat(getComputedStyle(card.querySelector('.name')).fontSize) * zoom;
        const cut = (b) => b.left < frame.left || b.right > frame.right || b.top < frame.top || b.bottom > frame.bottom;
        return [Math.min(...cards.map(size)), cards.filter((card) => cut(card.getBoundingClientRect())).length];
    }"""

    def is_legible():
        smallest, outside = ui.region("Graph").evaluate(measure)
        return outside == 0 and (smallest >= 8 or ui.nodes.count() > 50)

    eventually(is_legible)  # the camera moves once the cards are drawn


def test_a_web_shell_in_a_container(investigate):
    ui, run = investigate("web_shell")
    shell = next(node for node in find(ui, "exe:/usr/bin/dash") if "paste.example" in node["argv"][-1])
    fields = {"evt.type": "execve", "proc.exepath": shell["exe"], "proc.cmdline": f"sh -c {shell['argv'][-1]}"}
    alert = {"rule": "Shell from web server", "priority": "Critical", "time": shell["started"], "hostname": "web1"}
    alert |= {"output_fields": fields | {"container.id": shell["container"][:12]}}

    # Falco's alert has no pid, and still finds its process.
    ui.client.post("alerts", json=alert).raise_for_status()
    open_alert(ui, "Shell from web server")
    expect(ui.fact("Pod", ui.region("Match"))).to_have_text("shop/storefront-6c9f")
    expect(ui.region("As the sensor sent it")).to_contain_text("proc.cmdline")
    expect(ui.fact("Loss", ui.region("Host"))).not_to_contain_text("Lost events")

    # A case is opened, and the alert's duplicate joins it.
    ui.submit("Add to case", "Add")
    expect(ui.page.get_by_label("Owner")).to_have_value("admin")
    ui.client.post("alerts", json=alert | {"output": "again"}).raise_for_status()
    ui.page.reload()
    expect(ui.region("Alerts")).to_contain_text("\N{MULTIPLICATION SIGN}2")

    # The ancestry, and the server's many inputs, grouped and ranked.
    ui.link("Shell from web server").click()
    ui.link("Trace backward").click()
    expect_legible(ui)
    expect(ui.node(re.compile("other connections of python"))).to_be_visible()
    ui.nodes.and_(ui.page.locator("[data-start]")).click()
    expect(ui.region("Ancestry").get_by_role("listitem")).to_contain_text(["crun", "shop.py", "sh -c"])
    expect(ui.fact("PID")).to_have_text(str(shell["pid"]))
    expect(ui.fact("Container PID")).to_have_text(str(shell["ns_pid"]))
    expect(ui.fact("Directory")).to_have_text("/srv/shop")
    expect(ui.region("Entry points").get_by_role("button").first).to_contain_text(address(run, "order"))

    # Who wrote the page? The server, for a connection that is marked as likely.
    ui.node("avatar.page").click()
    ui.button("Malicious").click()
    ui.link("Trace backward").click()
    expect(ui.page.get_by_role("heading", level=1)).to_contain_text("avatar.page")
    upload = f"{address(run, 'upload')}:{run.truth.roles['upload'].remote_port}"
    ui.item(upload, ui.region("Entry points")).first.click()
    assert ui.copy("Copy the remote end") == upload
    ui.item("received from", ui.details).first.click()
    expect(ui.details).to_contain_text("Likely")
    ui.button("The event as JSON").first.click()
    expect(ui.details.locator("pre")).to_contain_text('"origin"')

    # Forward from the page: the commands in order, and the pod's token.
    ui.button("Forward").click()
    expect(ui.region("Secrets read")).to_contain_text("serviceaccount/token")
    expect(ui.region("Marked")).to_contain_text("avatar.page")
    commands = ui.panel("Processes").get_by_role("listitem")
    expect(commands).to_contain_text(["sh -c id", "sh -c 'cat", "curl -s"])

    # A mistake is undone, and the fleet is searched for the peer.
    ui.item("curl -s --data", commands).last.click()
    ui.button("Leave out all that are like it").click()
    expect(ui.region("Coverage")).to_contain_text("Filter")
    expect(ui.node(peer(run, "drop"))).to_have_count(0)
    ui.button("Undo").click()
    ui.item("sent to", ui.details).click()
    ui.item(address(run, "drop"), ui.details).click()
    ui.submit("Add to case", "Freeze", {"Title of the evidence": "What the page ran"})
    ui.link("1 match on 1 of 1 host", ui.fact("Same peer")).click()
    expect(ui.page.get_by_role("table", name="Prevalence")).to_contain_text("web1")

    # The evidence is in the case, with a note and a technique.
    ui.open("/cases/1")
    expect(ui.region("Evidence")).to_contain_text("What the page ran")
    ui.page.get_by_label("New note").fill("The upload form takes any file.")
    ui.button("Add note").click()
    expect(ui.region("Notes").get_by_role("listitem")).to_contain_text("takes any file")
    ui.page.get_by_role("textbox", name="Technique").fill("t1505.003")
    ui.button("Tag").click()
    expect(ui.button("T1505.003")).to_be_visible()


def clean_up(run, path):
    """A later recording of the same host, in which an admin deletes the beacon's script."""
    batches = read_batches(run.recordings[0])
    script = next(
        batch.objects[event.object]
        for batch in batches
        for event in batch.events
        if isinstance(event, Naming) and event.path == BEACON.encode()
    )
    later = Scene()
    later.now = batches[-1].envelope.until + SECOND
    envelope = replace(batches[-1].envelope, run=identifier("later"), seq=0, base=later.now, until=later.now)
    later.batcher = Batcher(envelope, later.batches.append)
    later.unlink(later.process("/usr/bin/rm", BEACON), script, BEACON)
    return later.recording(path)


def test_b_poisoned_package_that_leaves_a_cron_job(investigate, tmp_path):
    ui, run = investigate("poisoned_package")
    beacon = find(ui, f"ip:{address(run, 'beacon')}")[0]

    # Suricata saw the reply, so its tuple is the wrong way round.
    ends = {"src_ip": beacon["remote"]["ip"], "src_port": 80, "dest_ip": beacon["local"]["ip"]}
    eve = {
        "event_type": "alert",
        "timestamp": beacon["last_seen"],
        "proto": "TCP",
        "dest_port": beacon["local"]["port"],
    }
    ui.client.post("alerts", json=eve | ends | {"alert": {"signature": "Beacon", "severity": 1}}).raise_for_status()
    open_alert(ui, "Beacon")
    expect(ui.fact("DNS name", ui.region("Match"))).to_have_text("metrics.example")

    # The ancestry ends at cron. The trace goes on, through the crontab, to the package and the login.
    ui.link("Trace backward").click()
    expect_legible(ui)
    for name in ("crontab", "tinycolor.postinst", "tinycolor_1.0_all.deb", "apt-get"):
        expect(ui.node(name).first).to_be_in_viewport()
    entries = ui.region("Entry points")
    expect(entries).to_contain_text("packages.example")
    expect(entries).to_contain_text("deploy logged in")
    ui.node("curl").first.click()
    expect(ui.region("Ancestry")).to_contain_text("cron -f")
    expect(ui.region("Ancestry")).not_to_contain_text("apt-get")

    # Further entry points come one by one, and nothing moves.
    before = ui.places()
    ui.button(re.compile("Add the next")).click()
    expect(entries.locator(".rank:not([data-absent])").last).to_have_text("4")
    after = ui.places()
    assert all(after[node] == place for node, place in before.items() if node in after)

    # The crontab came through a pipe and a rename.
    ui.item("/var/spool/cron/crontabs/root", ui.search_table("crontabs/root")).click()
    expect(ui.fact("Other names")).to_contain_text("crontabs/tmp.")
    expect(ui.details).to_contain_text("crontab renamed root")
    ui.item("crontab -", ui.search_table("crontab -")).first.click()
    expect(ui.details).to_contain_text("crontab read pipe")

    # A group stays one card until it is opened.
    ui.item("libraries", ui.search_table("libraries")).first.click()
    expect(ui.region("Members").get_by_role("listitem")).to_have_count(12)

    # Forward from the install script: the clean-up list, and the identical runs as one card.
    ui.item("postinst", ui.search_table("tinycolor.postinst")).filter(has_not_text="configure").first.click()
    expect(ui.fact("Same path")).to_contain_text("on 1 of 1 host")
    ui.link("Trace forward").click()
    expect(ui.region("Persistence")).to_contain_text("/var/spool/cron/crontabs/root")
    expect(ui.node(re.compile("runs of")).first).to_be_visible()
    checklist = ui.copy("Copy as a clean-up list")
    assert "- [ ] web1: /etc/shop/payments.key" in checklist
    assert f"- [ ] web1: {BEACON}" in checklist

    # After the clean-up, the comparison shows what is gone and what was forgotten.
    ui.submit("Add to case", "Freeze", {"Title of the new case": "Poisoned package"})
    ui.link("Open it").click()
    ui.region("Evidence").get_by_role("link", name="What came of").click()
    ui.drop(clean_up(run, tmp_path / "later.btr"))
    ui.button("Done").click()
    ui.button("Compare with today").click()
    expect(ui.region("Deleted or ended since")).to_contain_text(BEACON)
    expect(ui.region("Still to clean up")).to_contain_text("crontabs/root")


def test_c_lateral_movement_then_data_leaves(investigate):
    ui, run = investigate("ssh_hops")
    upload = find(ui, f"ip:{address(run, 'drop')}")[0]
    notice = {"ts": datetime.fromisoformat(upload["last_seen"]).timestamp(), "note": "Exfil::Upload", "proto": "tcp"}
    notice |= {"id.orig_h": upload["local"]["ip"], "id.orig_p": upload["local"]["port"]}
    ui.client.post("alerts", json=notice | {"id.resp_h": upload["remote"]["ip"], "id.resp_p": 80}).raise_for_status()
    open_alert(ui, "Exfil::Upload")
    ui.submit("Add to case", "Add")

    # A manual entry, for what no collector saw.
    ui.page.get_by_label("When").fill("2020-01-01 08:00")
    ui.page.get_by_label("Where").fill("vpn")
    ui.page.get_by_label("What happened").fill("VPN login as deploy")
    ui.button("Add entry").click()
    expect(ui.region("Timeline entries").get_by_role("listitem")).to_contain_text("2020-01-01 08:00:00 UTC")

    # Backward: curl, the deleted archive, tar, the dump, and on to an outside address, which is a blind spot.
    ui.link("Exfil::Upload").click()
    ui.link("Trace backward").click()
    expect_legible(ui)
    for name in ("curl", "tar", "shop.sql", "shop.db", "id_ed25519"):
        expect(ui.node(name).first).to_be_in_viewport()
    expect(ui.node(peer(run, "login"))).to_have_attribute("data-blind", "true")
    expect(ui.region("Entry points").get_by_role("button").first).to_contain_text(address(run, "login"))
    expect(ui.fact("Accounts", ui.region("In this view"))).to_contain_text(re.compile("(?=.*dba)(?=.*deploy)"))
    ui.node(".cache.tgz").click()
    expect(ui.details).to_contain_text("Deleted")

    # The session's commands, in order.
    ui.item("curl read", ui.details).click()
    ui.item("curl -s", ui.details).click()
    ui.button(re.compile("Commands of login session")).click()
    commands = ui.region("Ancestry").locator(".disclosure").get_by_role("listitem")
    expect(commands).to_contain_text([".dump", "tar -czf", "curl -s", "rm /tmp/shop.sql"])

    # A time-respecting path confirms the chain, and each join gives its basis.
    ui.page.get_by_label("Path from").fill(f"ip:{address(run, 'login')}")
    ui.button("Find path").click()
    joins = ui.item("carried data to", ui.region("Path"))
    expect(joins).to_have_count(2)
    joins.last.click()
    expect(ui.fact("Basis").first).to_contain_text("apart by the two clocks")
    ui.submit("Add to case", "Freeze", {"Title of the evidence": "The way in"})

    # Forward from the first login, what was read stands apart from where it may have gone.
    ui.region("Entry points").get_by_role("button").first.click()
    ui.link("Trace forward").click()
    expect(ui.region("Secrets read")).to_contain_text("jump1")
    expect(ui.region("Where data may have gone")).to_contain_text(address(run, "drop"))

    # One timeline, with a lane for each host and the manual entry in its place.
    ui.open("/cases/1")
    ui.link("The way in").click()
    timeline = ui.panel("Timeline")
    for host in ("jump1", "app1", "db1", "vpn"):
        expect(timeline.get_by_role("list", name="Lanes")).to_contain_text(host)
    expect(timeline.get_by_role("list", name="Timeline").get_by_role("listitem").first).to_contain_text("VPN login")


def test_d_hand_over(investigate, new_page):
    ui, run = investigate("poisoned_package")
    beacon = address(run, "beacon")
    ui.client.post("accounts", json={"name": "day-shift", "role": "analyst", "password": PASSWORD}).raise_for_status()

    # Freeze the view, and write it up.
    ui.trace(f"file:{BEACON}", "forward")
    ui.node("curl").first.click()
    ui.button("Malicious").click()
    ui.submit("Add to case", "Freeze", {"Title of the new case": "Beacon", "Title of the evidence": "The beacon"})
    ui.link("Open it").click()
    for part in ("Summary", "Root cause", "Impact", "Actions", "Open questions"):
        ui.write(part, f"The {part.lower()}, in words.")
    for field, value in {"Verdict": "malicious", "Severity": "high", "Owner": "day-shift"}.items():
        ui.page.get_by_label(field, exact=True).select_option(value)
        expect(ui.page.get_by_label(field, exact=True)).to_have_value(value)

    # Preview, redact, and export in every format.
    ui.button("Export").click()
    preview = ui.page.frame_locator("iframe").locator("body")
    expect(preview).to_contain_text("The root cause, in words.")
    ui.dialog.get_by_label("Also redact").fill("not-a-real-key")
    files = {}
    for form in ("html", "markdown", "svg", "csv", "graphml", "stix", "timesketch"):
        ui.dialog.get_by_label("Format").select_option(form)
        _, files[form] = ui.download(ui.button("Download"))
        assert "not-a-real-key" not in files[form]
    expect(preview).to_contain_text("The root cause, in words.")
    expect(preview).not_to_contain_text("not-a-real-key")
    evidence = ui.client.get("cases/1").json()["evidence"][0]
    for report in (files["html"], files["markdown"]):
        assert evidence["sha256"] in report
        assert beacon not in report
    assert "<svg" in files["html"]
    assert any(beacon in item.get("pattern", "") for item in json.loads(files["stix"])["objects"])
    assert any("curl" in "".join(row) for row in csv.reader(io.StringIO(files["csv"])))

    # The colleague finds the case, and the link restores the view.
    colleague = Ui(new_page(), ui.client)
    colleague.page.goto(f"{ui.origin}/cases?owner=day-shift")
    colleague.sign_in("day-shift")
    colleague.link("Beacon").click()
    colleague.link("The beacon").click()
    colleague.link("Open the live view").click()
    expect(colleague.fact("Program")).to_have_text("/usr/bin/curl")
    expect(colleague.button("Malicious")).to_have_attribute("aria-pressed", "true")

    # The evidence outlives the graph, and the audit trail shows who read and exported.
    ui.open("/hosts")
    ui.submit("Delete the import", "Delete the import")
    assert find(ui, f"file:{BEACON}") == []
    colleague.page.goto(f"{ui.origin}/cases/1/evidence/{evidence['id']}")
    expect(colleague.region("Marked")).to_contain_text("curl")
    colleague.region("Coverage").get_by_role("button").click()
    expect(colleague.dialog).to_contain_text("Unmonitored peer")
    ui.open("/admin/audit")
    expect(ui.page.get_by_role("row", name="format=stix")).to_contain_text("admin")
    expect(ui.page.get_by_role("row", name="get_evidence").first).to_contain_text("day-shift")
