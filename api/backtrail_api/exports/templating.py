"""The two template environments. Each escapes every value that a template prints."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined


def _escape_markdown(value: object) -> str:
    """Escapes the ASCII punctuation that CommonMark would read as markup."""
    text = re.sub(r"[\\`*_\[\]<>|&~$@]|:(?=//)", r"\\\g<0>", str(value).strip())
    return re.sub(r"^(\d*)([#+=.)-])", r"\1\\\2", text) if re.match(r"[#+=-]|\d+[.)](\s|$)", text) else text


MARKUP = Environment(
    loader=PackageLoader(__package__), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, autoescape=True
)
MARKUP.tests["sha256"] = re.compile("[0-9a-f]{64}").fullmatch
MARKDOWN = MARKUP.overlay(autoescape=False, finalize=_escape_markdown)
