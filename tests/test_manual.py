"""Holds the manual to the code, and its links to their targets."""

import re
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

from backtrail_cli.main import SECTIONS, app
from tools import references

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", ["commands.md", "settings.md", "collector-settings.md"])
def test_a_generated_reference_is_current_and_explains_every_row(name):
    text = references.pages()[name]
    assert (references.FOLDER / name).read_text() == text, "run `python -m tools.references`"
    assert [line for line in text.splitlines() if line.endswith("|  |")] == []


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_every_page_that_the_code_names_exists():
    search = ["git", "grep", "-Ioh", r"[^/]docs/[a-z/-]*\.md"]
    named = subprocess.run(search, cwd=ROOT, capture_output=True, text=True, check=True).stdout.splitlines()
    assert {path for line in named if not (ROOT / (path := line[1:])).exists()} == set()


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/**/*.md") if str(page.relative_to(ROOT)) not in readme] == []


def test_help_has_a_section_for_each_reader_and_cuts_no_summary():
    groups = [[name] for commands in SECTIONS.values() for name, it in commands.items() if isinstance(it, type(app))]
    top, *others = (CliRunner().invoke(app, [*words, "--help"]).stdout for words in [[], *groups])
    assert [title for title in SECTIONS if f"{title}:" not in top] == []
    for text in top, *others:
        assert "..." not in text.split("\n", 1)[1]
