"""The UI in an analyst's words, so that a test reads like what the analyst does."""

import re
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.support.commands import TOKEN, eventually

AXE = Path(__file__).parents[2] / "web/node_modules/axe-core/axe.min.js"
PASSWORD = "a password for the tests"


class Ui:
    def __init__(self, page, client):
        self.page = page
        self.client = client
        self.origin = str(client.base_url).removesuffix("/api/v1/")
        self.nodes = page.get_by_test_id("node")
        self.details = self.region("Details")
        self.dialog = page.get_by_role("dialog")

    def open(self, path="/", **query):
        """Follows a link, signed in as the admin."""
        self.page.goto(f"{self.origin}{path}?{urlencode(query, doseq=True)}#token={TOKEN}")
        expect(self.page.get_by_role("navigation", name="Sections")).to_be_visible()

    def trace(self, select, direction="backward", **query):
        self.open("/trace", select=select, direction=direction, **query)
        expect(self.nodes.first).to_be_visible()

    def sign_in(self, name, password=PASSWORD):
        self.page.get_by_label("Name").fill(name)
        self.page.get_by_label("Password").fill(password)
        self.button("Sign in").click()

    def submit(self, opener, action, fields=None):
        """Opens a dialog, fills it in and waits until the server has taken it."""
        self.button(opener).click()
        for label, text in (fields or {}).items():
            self.dialog.get_by_label(label, exact=True).fill(text)
        self.button(action, self.dialog).click()
        expect(self.dialog).to_have_count(0)

    def write(self, part, text):
        """Writes one part of a case."""
        self.button(f"Edit {part.lower()}").click()
        self.page.get_by_role("textbox", name=part).fill(text)
        self.button("Save").click()
        expect(self.button("Save")).to_have_count(0)

    def download(self, control):
        with self.page.expect_download() as saved:
            control.click()
        return saved.value.suggested_filename, saved.value.path().read_text()

    def drop(self, *paths, host=""):
        """Drags files or folders onto the window, as the desktop does, and imports them."""
        browser = self.page.context.new_cdp_session(self.page)
        drag = {"x": 400, "y": 400, "data": {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}}
        browser.send("Input.dispatchDragEvent", drag | {"type": "dragEnter"})
        expect(self.page.get_by_test_id("drop-zone")).to_be_visible()
        for step in ("dragOver", "dragOver", "drop"):
            browser.send("Input.dispatchDragEvent", drag | {"type": step})
        self.dialog.get_by_label("Host").fill(host)
        self.button("Import", self.dialog).click()

    def search_table(self, text):
        table = self.panel("Table")
        table.get_by_label("Filter the table").fill(text)
        return table

    def region(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=isinstance(name, str))

    def item(self, text, within):
        """The rows of a list that hold this text."""
        return within.get_by_role("button").filter(has_text=text)

    def link(self, name, within=None):
        return (within or self.page).get_by_role("link", name=name, exact=isinstance(name, str))

    def node(self, name):
        """The cards with this name, or whose name matches this pattern."""
        exactly = re.compile(f"^{re.escape(name)}$") if isinstance(name, str) else name
        return self.nodes.filter(has=self.page.locator(".name", has_text=exactly))

    def panel(self, name):
        self.page.get_by_role("tab", name=name).click()
        return self.page.get_by_role("tabpanel", name=name)

    def fact(self, name, within=None):
        return (within or self.details).locator(f"dt:text-is('{name}') + dd")

    def places(self):
        """Where each card lies on the canvas, wherever the camera is."""
        cards = self.nodes.evaluate_all("cards => cards.map(c => [c.dataset.id, c.parentElement.style.transform])")
        return dict(cards)

    def copy(self, name):
        """What that button copies. Its notice soon goes again, so the page takes note of it."""
        notices = self.page.locator(".toast").evaluate_handle("""toast => {
            const seen = [], changes = {subtree: true, childList: true, characterData: true};
            new MutationObserver(() => seen.push(toast.textContent)).observe(toast, changes);
            return seen;
        }""")
        self.button(name).click()
        eventually(lambda: any("Copied" in notice for notice in notices.json_value()))
        return self.page.evaluate("navigator.clipboard.readText()")

    def serious_faults(self):
        """What axe finds on the page, in both themes."""
        self.page.evaluate(AXE.read_text())
        found = []
        for theme, rules in (("light", {}), ("dark", {"runOnly": ["color-contrast"]})):
            self.page.evaluate("theme => document.documentElement.dataset.theme = theme", theme)
            report = self.page.evaluate("rules => axe.run({resultTypes: ['violations'], ...rules})", rules)
            serious = [fault for fault in report["violations"] if fault["impact"] in ("serious", "critical")]
            found += [(theme, node["html"], node["failureSummary"]) for fault in serious for node in fault["nodes"]]
        return found
