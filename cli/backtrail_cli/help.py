"""Lays out `--help`: commands stand in sections, each with the whole first sentence of its description."""

from collections.abc import Callable, Mapping
from typing import Any

import typer
from typer.core import TyperGroup

Sections = Mapping[str, Mapping[str, Callable[..., None] | typer.Typer]]
"""Commands and groups of commands by name, under the title of their section."""


def command_group(description: str, sections: Sections | None = None, *, no_args_is_help: bool = True) -> typer.Typer:
    """Returns a group of commands whose help is plain text, and wraps the summaries that Typer would cut."""

    class Group(TyperGroup):
        def format_commands(self, ctx: Any, formatter: Any) -> None:
            for title, names in (sections or {"Commands": self.commands}).items():
                with formatter.section(title):
                    formatter.write_dl([(name, _first_sentence(self.commands[name].help or "")) for name in names])

    app = typer.Typer(
        cls=Group,
        help=description,
        no_args_is_help=no_args_is_help,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for commands in (sections or {}).values():
        for name, command in commands.items():
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=name)
            else:
                app.command(name)(command)
    return app


def _first_sentence(text: str) -> str:
    return " ".join(text.split()).partition(". ")[0].removesuffix(".") + "."
