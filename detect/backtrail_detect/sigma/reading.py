"""Reads a file of Sigma rules."""

import re
from collections.abc import Iterator
from pathlib import Path

import yaml
from sigma.collection import SigmaCollection
from sigma.exceptions import SigmaError
from sigma.rule import SigmaRule

from backtrail_detect.rules.catalog import Entry
from backtrail_detect.sigma.conversion import InapplicableError, convert
from backtrail_ingest.rules.yaml_tree import RuleError

# Where in a rule to look for the fault, by a word in the name of pySigma's error.
_KEYS = {"Condition": "condition", "Level": "level", "Status": "status", "Identifier": "id", "Logsource": "logsource"}
_DEEPEST = 16
_MOST_ALIASES = 8
_QUOTED = re.compile(r"'([^']+)'")
_PRODUCT = re.compile(r"^\s+product:\s*['\"]?(\w+)", re.MULTILINE)


def read_sigma(text: str, path: Path) -> Iterator[Entry | RuleError | InapplicableError]:
    """Yields each rule in the text, or why it is refused or cannot apply."""
    # Most of SigmaHQ is for other systems, and pySigma takes some milliseconds over each rule.
    if (products := set(_PRODUCT.findall(text))) and "linux" not in products:
        yield InapplicableError(f"it is for {min(products)}, not for Linux")
        return
    try:
        _refuse_excess(text)
        documents = [it for it in yaml.load_all(text, yaml.CSafeLoader) if it is not None]
        collection = SigmaCollection.from_dicts(documents, resolve_references=False)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        yield RuleError(mark.line + 1 if mark else 1, getattr(error, "problem", None) or str(error))
        return
    except (SigmaError, AttributeError, LookupError, TypeError, ValueError) as error:  # it checks few types itself
        yield _located(error, text)
        return
    if not (rules := collection.rules):
        yield InapplicableError("it holds only a filter for other rules")
    for number, rule in enumerate(rules, 1):
        if not isinstance(rule, SigmaRule):
            yield InapplicableError("it is a correlation, and incidents correlate by cause instead")
            continue
        try:
            name = path.stem if len(rules) == 1 else f"{path.stem}-{number}"
            yield Entry(convert(rule, name), str(path), str(rule.id or ""))
        except InapplicableError as error:
            yield error
        except (SigmaError, ValueError, RecursionError) as error:
            yield _located(error, text)


def _refuse_excess(text: str) -> None:
    """Raises RuleError for what would exhaust the parsers: PyYAML recurses in C, and pySigma expands every alias."""
    depth = aliases = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        aliases += isinstance(event, yaml.AliasEvent)
        if depth > _DEEPEST or aliases > _MOST_ALIASES:
            problem = f"a Sigma rule may nest {_DEEPEST} deep and use {_MOST_ALIASES} aliases, at most"
            raise RuleError(event.start_mark.line + 1 if event.start_mark else 1, problem)


def _located(error: Exception, text: str) -> RuleError:
    """Returns the error with a line. pySigma gives none, so it is that of the value or key that the error names."""
    problem, lines = str(error), text.splitlines()
    keys = [f"{key}:" for word, key in _KEYS.items() if word in type(error).__name__]
    expression = ["|re"] if "expression" in problem else []
    for clue in (*keys, *_QUOTED.findall(problem), *expression, "detection:"):
        found = [number for number, line in enumerate(lines, 1) if clue in line]
        exact = [number for number in found if lines[number - 1].lstrip().startswith(clue)]
        if found:
            return RuleError((exact or found)[0], problem)
    return RuleError(1, problem)
