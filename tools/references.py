"""Generates the manual's command and settings references from the code. Usage: python -m tools.references"""

import inspect
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic_settings import BaseSettings
from typer import Context
from typer.main import get_command

from backtrail_api.settings import Settings
from backtrail_cli.main import SECTIONS, app
from backtrail_ingest.kafka.settings import KafkaSettings

FOLDER = Path(__file__).parents[1] / "docs/reference"

_NOTICE = "<!-- `python -m tools.references` generates this page from the code. -->"
_COLLECTOR_SETTINGS = Path(__file__).parents[1] / "collector/src/config/settings.h"
_COMMON_OPTIONS = {"--data", "--neo4j"}


def pages() -> dict[str, str]:
    """Returns the text of each generated page, by its file's name."""
    return {
        "commands.md": _page(_commands()),
        "settings.md": _page(_settings()),
        "collector-settings.md": _page(_collector_settings()),
    }


def _page(blocks: Iterable[str]) -> str:
    return "\n\n".join([_NOTICE, *filter(None, blocks)]) + "\n"


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = ["| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in row) + " |" for row in rows]
    return "\n".join([f"| {' | '.join(header)} |", "|---" * len(header) + "|", *lines]) if lines else ""


def _leaves(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    """Yields each command at or below this one, with the words that run it."""
    if hasattr(command, "commands"):
        for child_name, child in command.commands.items():
            yield from _leaves(f"{name} {child_name}", child)
    else:
        yield name, command


def _commands() -> Iterator[str]:
    root: Any = get_command(app)
    yield "# Commands"
    yield (
        "Every command takes `--help`, `--data DIR` and `--neo4j URL`. [Settings](settings.md) lists the environment\n"
        "variables, and [Queries](queries.md) the selectors, the JSON and the exit statuses."
    )
    for title, names in SECTIONS.items():
        yield f"## {title}"
        for top in names:
            for name, command in _leaves(f"backtrail {top}", root.commands[top]):
                arguments = [_argument(it) for it in command.params if it.param_type_name == "argument"]
                yield f"### `{' '.join([name, *arguments])}`"
                yield inspect.cleandoc(command.help)
                yield _table(("Parameter", "Default", "Meaning"), _parameter_rows(command))


def _argument(parameter: Any) -> str:
    return str(parameter.metavar or parameter.name.upper())


def _parameter_rows(command: Any) -> Iterator[tuple[str, ...]]:
    for it in command.params:
        if it.param_type_name == "argument":
            if it.help:
                yield f"`{_argument(it)}`", "", it.help
        elif not it.hidden and _COMMON_OPTIONS.isdisjoint(it.opts):
            usage, _ = it.get_help_record(Context(command))
            yield f"`{usage}`", "required" if it.required else _option_default(it), it.help or ""


def _option_default(option: Any) -> str:
    return option.show_default if isinstance(option.show_default, str) else _default(option.default)


def _default(value: object) -> str:
    return "on" if value is True else f"`{value}`" if value else ""


def _settings() -> Iterator[str]:
    header = "Variable", "Default", "Meaning"
    yield "# Settings"
    yield "The server and the `backtrail` command read these environment variables."
    yield "## The server"
    yield _table(header, _field_rows(Settings))
    yield "`FORWARDED_ALLOW_IPS` (`127.0.0.1`) names the proxies whose `X-Forwarded-For` and `X-Forwarded-Proto` count."
    yield "## Kafka"
    yield _table(header, _field_rows(KafkaSettings))
    yield "## In place of options"
    yield _table(("Variable", "Option", "Default", "Meaning"), _option_variable_rows())
    yield "Neo4j's user and password come from its URL, or from `BACKTRAIL_NEO4J_USER` and `BACKTRAIL_NEO4J_PASSWORD`."


def _field_rows(settings: type[BaseSettings]) -> Iterator[tuple[str, ...]]:
    for name, field in settings.model_fields.items():
        if not field.is_required():  # a required field comes from a command's option
            variable = settings.model_config["env_prefix"] + name.upper()
            yield f"`{variable}`", _default(field.default), field.description or ""


def _option_variable_rows() -> list[tuple[str, ...]]:
    rows: dict[str, tuple[str, ...]] = {}
    for _, command in _leaves("backtrail", get_command(app)):
        for it in command.params:
            if it.envvar and it.param_type_name == "option":
                rows.setdefault(it.envvar, (f"`{it.envvar}`", f"`{it.opts[0]}`", _option_default(it), it.help or ""))
    return sorted(rows.values())


def _collector_settings() -> Iterator[str]:
    yield "# The collector's settings"
    yield (
        "Settings come from `--config FILE` (YAML), then the environment, then the options; the later wins. A key's\n"
        "variable is `BACKTRAIL_COLLECTOR_` and the key in capitals with `_` for `.`, such as\n"
        "`BACKTRAIL_COLLECTOR_KAFKA_SASL_PASSWORD`. An error in the file gives its line."
    )
    yield _table(("Key", "Default", "Meaning"), _collector_setting_rows())
    yield "`level`, `enforce`, `cpu_budget` and `rules` come only from the file. [Rules](rules.md) explains them."


def _collector_setting_rows() -> Iterator[tuple[str, ...]]:
    joined = re.sub(r'"\s+"', "", _COLLECTOR_SETTINGS.read_text())  # as the compiler joins adjacent literals
    for entry in joined.split("\nSETTING(")[1:]:
        key, *default, meaning = re.findall(r'"([^"]*)"', entry)
        yield f"`{key}`", _default("".join(default)), meaning


if __name__ == "__main__":
    for file_name, text in pages().items():
        (FOLDER / file_name).write_text(text)
