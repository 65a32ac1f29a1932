"""Writes to the terminal. Whatever came from a monitored host passes through `visible` on its way here."""

import logging
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from backtrail_graph.model.text import escape_controls

if TYPE_CHECKING:
    from pydantic import BaseModel


def console() -> Console:
    """Returns a console that leaves lines whole, so that a path can be copied or searched for."""
    return Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def print_lines(lines: Iterable[Text]) -> None:
    out = console()
    for line in lines:
        if out.is_terminal:
            out.print(line)
        else:  # Rich is slow on an exact trace's many thousands of lines
            print(line.plain)


def print_json(view: "BaseModel") -> None:
    """Prints JSON in ASCII, which escapes C1 controls and direction marks as well as C0 controls."""
    print(view.model_dump_json(indent=2, ensure_ascii=True))


def say(message: str) -> None:
    print(escape_controls(message), file=sys.stderr, flush=True)


def warn(message: str) -> None:
    say(f"warning: {message}")


def log_to_stderr() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    for package in ("backtrail_ingest", "backtrail_api"):
        logging.getLogger(package).setLevel(logging.INFO)
