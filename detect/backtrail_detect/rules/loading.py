"""Reads rules from the files and folders that a user names. One bad rule never keeps the others from loading."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from backtrail_detect.model import short_id
from backtrail_detect.rules.catalog import Entry
from backtrail_detect.rules.parsing import parse_rules
from backtrail_detect.sigma.conversion import InapplicableError
from backtrail_detect.sigma.reading import read_sigma
from backtrail_graph.errors import BadInputError
from backtrail_ingest.rules.yaml_tree import RuleError, decoded, read_yaml

LARGEST_FILE = 2**20

_SIGMA_KEY = re.compile(r"""^\{?\s*["']?(logsource|detection|correlation)["']?:""", re.MULTILINE)
_OWN_KEY = re.compile(r"^[ -]*when:", re.MULTILINE)
_NOT_IN_FORCE = ("deprecated", "unsupported", "tests", "regression_data")  # folders of a clone of SigmaHQ


@dataclass
class Loaded:
    entries: dict[str, Entry] = field(default_factory=dict)
    refused: list[tuple[Path, RuleError]] = field(default_factory=list)
    inapplicable: list[tuple[Path, str]] = field(default_factory=list)

    def add(self, entry: Entry) -> None:
        """Adds the rule. Where another file has taken its name, it gets a longer one."""
        summary = entry.rule.summary
        if summary.name in self.entries:
            summary = replace(summary, name=f"{summary.name}-{short_id(entry.source, summary.title)[:6]}")
        self.entries[summary.name] = replace(entry, rule=replace(entry.rule, summary=summary))


def load_rules(paths: Iterable[Path]) -> Loaded:
    loaded = Loaded()
    files = dict(file for given in paths for file in _files(given.absolute()))
    for path, named in files.items():
        try:
            for result in _read(path, named):
                if isinstance(result, Entry):
                    loaded.add(result)
                elif isinstance(result, RuleError):
                    loaded.refused.append((path, result))
                else:
                    loaded.inapplicable.append((path, str(result)))
        except RuleError as error:
            loaded.refused.append((path, error))
        except OSError as error:
            loaded.refused.append((path, RuleError(1, f"cannot read it: {error.strerror}")))
    return loaded


def _files(path: Path) -> Iterator[tuple[Path, bool]]:
    """Yields each file that may hold rules, and whether the user named it."""
    if not path.exists():
        raise BadInputError(f"{path} does not exist")
    if not path.is_dir():
        yield path, True
    for file in sorted(path.rglob("*.y*ml")):
        folders = file.relative_to(path).parts
        if file.is_file() and not any(it.startswith(".") or it in _NOT_IN_FORCE for it in folders):
            yield file, False


def _read(path: Path, named: bool) -> Iterator[Entry | RuleError | InapplicableError]:
    with path.open("rb") as file:
        raw = file.read(LARGEST_FILE + 1)
    if len(raw) > LARGEST_FILE:
        raise RuleError(1, "a file of rules may be 1 MiB at most")
    text = decoded(raw)
    if _SIGMA_KEY.search(text):
        yield from read_sigma(text, path)
    elif named or _OWN_KEY.search(text) or text.startswith(("title:", "name:")):
        if not (document := read_yaml(text)):
            raise RuleError(1, "the file holds no rule")
        yield from (it if isinstance(it, RuleError) else Entry(it, str(path)) for it in parse_rules(document))
