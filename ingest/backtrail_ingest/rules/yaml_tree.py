"""YAML as a tree of text in which each value knows its line, so that a refusal can name it."""

import codecs
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

import yaml

from backtrail_graph.errors import BadInputError

_MAX_DEPTH = 64


class RuleError(BadInputError):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")
        self.line, self.problem = line, problem


@dataclass
class Value:
    line: int
    name: str  # the key under which it stands
    content: "str | list[Value] | list[tuple[Value, Value]]"
    is_map: bool = False

    def refused(self, problem: str) -> RuleError:
        return RuleError(self.line, problem)

    def expected(self, what: str) -> RuleError:
        found = f", not {self.content[:80]!r}" if isinstance(self.content, str) else ""
        return self.refused(f"{self.name} must be {what}{found}")

    def fields(self, *known: str) -> dict[str, "Value"]:
        if not self.is_map:
            raise self.expected(f"a map with {_choice(known)}")
        found: dict[str, Value] = {}
        for key, value in (pair for pair in self.content if isinstance(pair, tuple)):
            if value.name not in known:
                raise key.refused(f"{self.name} has no key {value.name[:80]!r}; it takes {_choice(known)}")
            if found.setdefault(value.name, value) is not value:
                raise key.refused(f"{value.name} is given twice")
        return found

    def each(self) -> list["Value"]:
        """Returns the items of a list. A single value counts as a list of one."""
        if isinstance(self.content, str) or self.is_map:
            return [self]
        if not self.content:
            raise self.refused(f"{self.name} is an empty list")
        return [item for item in self.content if isinstance(item, Value)]

    def matching(self, pattern: str, what: str) -> str:
        if not isinstance(self.content, str) or not re.fullmatch(pattern, self.content, re.ASCII | re.DOTALL):
            raise self.expected(what)
        return self.content

    def one_of(self, words: Collection[str]) -> str:
        return self.matching("|".join(words), _choice(words))

    def number(self, low: int, high: int) -> int:
        what = f"a number from {low} to {high}"
        if not low <= (number := int(self.matching(r"\d{1,18}", what))) <= high:
            raise self.expected(what)
        return number

    def flag(self) -> bool:
        return self.matching("(?i)true|false|yes|no", "true or false").lower() in ("true", "yes")

    def path(self) -> str:
        path = self.matching(r"/[^\0]*", "an absolute path")
        if len(path.encode()) > 4095:
            raise self.expected("a path of at most 4,095 bytes")
        if "*" in path:
            raise self.expected("a path without *, which is no pattern here; name the folder")
        if any(separator in path for separator in (",/", ";/", " /")):
            raise self.expected("one path; write several as a list, such as [/tmp, /var/tmp]")
        return path


def decoded(raw: bytes) -> str:
    """Returns the document as text with Unix line ends, whether it was saved as UTF-8 or UTF-16."""
    encoding = "utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    try:
        return raw.decode(encoding).removeprefix("\ufeff").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        raise RuleError(raw.count(b"\n", 0, error.start) + 1, f"this is not {encoding.upper()} text") from None


def read_yaml(text: str) -> Value | None:
    """Returns the root of the one document in the text, or None if there is no document."""
    try:
        events = yaml.parse(text, yaml.CSafeLoader)
        starts = (event for event in events if isinstance(event, yaml.DocumentStartEvent))
        root = _Composer(events).value(next(events), "the document", 0) if next(starts, None) else None
        if second := next(starts, None):
            raise RuleError(_line(second), "there may be only one document")
    except yaml.MarkedYAMLError as error:
        raise RuleError(error.problem_mark.line + 1 if error.problem_mark else 1, _explained(error, text)) from None
    except yaml.reader.ReaderError as error:
        raise RuleError(text.encode().count(b"\n", 0, error.position) + 1, error.reason) from None
    return root


def _explained(error: yaml.MarkedYAMLError, text: str) -> str:
    """Returns libyaml's message, with the invisible character or the unclosed bracket's line that it leaves out."""
    at, begun = error.problem_mark, error.context_mark
    if at and "cannot start any token" in str(error.problem):
        found = text[at.index : at.index + 1]
        return "indent with spaces, not tabs" if found == "\t" else f"a value cannot begin with {found!r}; quote it"
    if at and begun and begun.line != at.line:
        return f"{error.problem}, {error.context} that begins on line {begun.line + 1}"
    return str(error.problem)


class _Composer:
    """Builds the tree with a limit on nesting, which PyYAML's composer lacks and libyaml needs quadratic time for."""

    def __init__(self, events: Iterator[yaml.Event]) -> None:
        self._events = events
        self._anchors: dict[str | None, Value] = {}

    def value(self, event: yaml.Event, name: str, depth: int) -> Value:
        line, anchor = _line(event), getattr(event, "anchor", None)
        if isinstance(event, yaml.AliasEvent):
            if anchor not in self._anchors:
                raise RuleError(line, f"*{anchor} refers to no earlier value")
            return replace(self._anchors[anchor], name=name)
        if isinstance(event, yaml.ScalarEvent):
            is_null = not event.style and event.value in ("~", "null")
            value = Value(line, name, "" if is_null else event.value)
        else:
            value = self._collection(event, name, depth)
        if anchor and self._anchors.setdefault(anchor, value) is not value:
            raise RuleError(line, f"&{anchor} is given twice")
        return value

    def _collection(self, start: yaml.Event, name: str, depth: int) -> Value:
        if depth == _MAX_DEPTH:
            raise RuleError(_line(start), "this is nested too deeply")
        inner = takewhile(lambda event: not isinstance(event, yaml.CollectionEndEvent), self._events)
        if isinstance(start, yaml.SequenceStartEvent):
            return Value(_line(start), name, [self.value(it, name, depth + 1) for it in inner])
        keys = (self.value(it, "a key", depth + 1) for it in inner)
        pairs = [(key, self.value(next(self._events), key.matching(".*", "a word"), depth + 1)) for key in keys]
        return Value(_line(start), name, pairs, is_map=True)


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


def _choice(words: Collection[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} or {last}" if others else last
