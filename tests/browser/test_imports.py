import gzip

import pytest
from playwright.sync_api import expect

from tests.browser.ui import Ui

pytestmark = pytest.mark.browser

AUDIT_LOG = """\
type=SYSCALL msg=audit(1768991640.100:7): arch=c000003e syscall=59 success=yes exit=0 a0=1 a1=2 a2=3 a3=0 items=1 \
ppid=400 pid=412 auid=1000 uid=33 gid=33 euid=33 ses=3 comm="wget" exe="/usr/bin/wget"
type=EXECVE msg=audit(1768991640.100:7): argc=2 a0="wget" a1="http://192.0.2.7/x"
type=PATH msg=audit(1768991640.100:7): item=0 name="/usr/bin/wget" inode=9 dev=08:01 mode=0100755 nametype=NORMAL
"""


def test_files_dropped_on_an_empty_server_are_one_import_even_beside_a_bad_one(page, backtrail, tmp_path):
    notes, log = tmp_path / "notes.txt", tmp_path / f"{'é' * 60}.log"
    notes.write_text("Not a log at all.\n")
    log.write_text(AUDIT_LOG)
    with backtrail.serving() as client:
        ui = Ui(page, client)
        ui.open()
        expect(page.get_by_role("main")).to_contain_text("Nothing has been recorded yet")

        ui.drop(log, notes, host="legacy1")
        expect(ui.fact("Hosts", ui.dialog)).to_have_text("legacy1")
        expect(ui.dialog).to_contain_text("notes.txt")
        ui.button("Done").click()
        expect(ui.region("Hosts")).to_contain_text("legacy1")

        ui.link("Hosts").click()
        expect(page.get_by_role("table", name="Hosts").get_by_role("row", name="legacy1")).to_contain_text("Not logged")
        ui.button(f"{log.name} and 1 more").click()
        expect(ui.fact("Read", ui.dialog)).to_contain_text("1 event")
        assert ui.serious_faults() == []
        ui.open(q="wget")
        expect(page.get_by_role("table", name="Matches")).to_contain_text("wget http://192.0.2.7/x")

        ui.trace("exe:wget", all=True)
        ui.panel("Timeline").get_by_role("button").first.click()
        ui.button("The original lines").first.click()
        expect(ui.details.locator("pre")).to_contain_text('type=EXECVE msg=audit(1768991640.100:7): argc=2 a0="wget"')
        expect(ui.details).to_contain_text(log.name)


def test_a_folder_is_one_import_and_an_import_can_be_cancelled_at_any_stage(page, backtrail, tmp_path):
    folder = tmp_path / "evidence/var/log/audit"
    folder.mkdir(parents=True)
    (folder / "audit.log").write_text(AUDIT_LOG.replace(".100:7", ".200:8").replace("pid=412", "pid=413"))
    (folder / "audit.log.1").write_text(AUDIT_LOG)
    with backtrail.serving() as client:
        ui = Ui(page, client)
        ui.open()
        with page.expect_file_chooser() as chooser:
            ui.button("Import a folder").click()
        chooser.value.set_files(tmp_path / "evidence")
        page.route("**/api/v1/imports?*", lambda _: None, times=1)  # it never arrives
        ui.button("Import", ui.dialog).click()
        ui.button("Cancel the import").click()
        expect(ui.dialog.get_by_role("alert")).to_contain_text("cancelled")

        ui.button("Import", ui.dialog).click()
        expect(ui.fact("Read", ui.dialog)).to_contain_text("2 files")
        assert [dataset["name"] for dataset in client.get("datasets").json()["datasets"]] == ["evidence"]

        ui.button("Done").click()
        for number in range(101):  # a browser lists a dropped folder in batches of 100
            (folder / f"audit.log.{number + 2}").write_text(AUDIT_LOG.replace(":7)", f":{number + 100})"))
        ui.drop(tmp_path / "evidence/var")
        expect(ui.fact("Read", ui.dialog)).to_contain_text("103 files")
        paths = [file["path"] for file in client.get("source-files", params={"dataset": "var"}).json()["files"]]
        assert "var/log/audit/audit.log.102" in paths

        ui.button("Done").click()
        events = (AUDIT_LOG.replace(":7)", f":{serial})") for serial in range(100_000))
        (tmp_path / "long.log.gz").write_bytes(gzip.compress("".join(events).encode(), 1))
        ui.drop(tmp_path / "long.log.gz", host="long1")
        expect(ui.dialog).to_contain_text("It goes on if you close this")
        ui.button("Cancel the import").click()
        expect(ui.dialog.get_by_role("alert")).to_contain_text("nothing of it remains")
        assert {dataset["name"] for dataset in client.get("datasets").json()["datasets"]} == {"evidence", "var"}
        assert "long1" not in client.get("hosts").text
