import pytest
from playwright.sync_api import expect

from backtrail_graph.stores import open_store
from backtrail_ingest.archive.storage import open_archive_storage
from tests.browser.ui import Ui
from tests.support.month import DROP, INTRUDER, Month

pytestmark = pytest.mark.browser


def test_a_trace_goes_on_in_the_archive(page, backtrail, tmp_path):
    month = Month()
    month.archive(open_archive_storage(str(tmp_path / "archive")))
    with open_store(backtrail.data) as store:
        month.ingest(store)
        month.cut(store)
    backtrail.env["BACKTRAIL_ARCHIVE"] = str(tmp_path / "archive")

    def restore(offer, outcome):
        ui.button(offer).click()
        ui.button("Restore", ui.dialog).click()
        expect(ui.dialog).to_contain_text(outcome)
        ui.button("Show the trace").click()

    with backtrail.serving() as client:
        ui = Ui(page, client)
        ui.trace(f"ip:{DROP}")
        expect(ui.nodes.filter(has_text=INTRUDER)).to_have_count(0)
        restore("Go on in the archive", "Restored 2 hours.")
        expect(ui.nodes.filter(has_text=INTRUDER)).to_have_count(1)

        ui.open("/trace", select="file:/var/backups/48.sql")
        restore("Look in the archive", "Restored 1 hour.")
        expect(ui.nodes.filter(has_text="pg_dump").first).to_be_visible()
