"""Expands the words of a shell script as far as its own text allows."""

import re
from collections.abc import Callable

from tree_sitter import Node

from backtrail_ingest.logs.commands.intent import UNKNOWN

_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_QUOTED_ESCAPE = re.compile(r'\\([$`"\\])')
_WILDCARD = re.compile(r"[*?]|\[.*?\]")
_MAX_WORD = 4096
_MAX_EXPANSION = 2**19  # characters in all, since variables and functions can multiply a short script
_BREAK = "\1"  # where an unquoted value splits a word


class TooLongError(Exception):
    """A script expands to more than is followed."""


class Words:
    """Keeps a script's variables. `substitute` is called with each `$(…)` and `<(…)`, in order."""

    def __init__(self, source: bytes, substitute: Callable[[Node], None]) -> None:
        self._source, self._substitute = source, substitute
        self._variables = {"HOME": "~", "IFS": " "}
        self._left = _MAX_EXPANSION

    def text(self, node: Node | None) -> str:
        return self._source[node.start_byte : node.end_byte].decode(errors="surrogateescape") if node else ""

    def spend(self, characters: int) -> None:
        self._left -= characters
        if self._left < 0:
            raise TooLongError

    def assign(self, assignment: Node) -> None:
        value = assignment.child_by_field_name("value")
        text = self._value(value, quoted=True) if value else ""
        self._variables[self.text(assignment.child_by_field_name("name"))] = text if len(text) <= _MAX_WORD else UNKNOWN

    def forget(self, name: str) -> None:
        self._variables.pop(name, None)

    def expand(self, node: Node) -> list[str]:
        """Returns the arguments that a word becomes. What cannot be known is `UNKNOWN`, and the home folder is `~/`."""
        words = self._value(node, quoted=False).split(_BREAK)
        return ["~/" if word == "~" else word for word in words if word or len(words) == 1]

    def _value(self, node: Node, *, quoted: bool) -> str:
        self.spend(node.end_byte - node.start_byte)
        match node.type:
            case "word" | "number":
                return _WILDCARD.sub(UNKNOWN, _ESCAPE.sub(r"\1", self.text(node)))
            case "raw_string":
                return self.text(node)[1:-1]
            case "string":
                return self._string(node)
            case "command_name" | "concatenation":
                return "".join(self._value(child, quoted=quoted) for child in node.children)
            case "simple_expansion" | "expansion":
                value = self._variables.get(self.text(node).strip("${}"), UNKNOWN)
                self.spend(len(value))
                return value if quoted else value.replace(" ", _BREAK)
            case "command_substitution" | "process_substitution":
                self._substitute(node)
        return UNKNOWN

    def _string(self, node: Node) -> str:
        text, parts, position = self._source[node.start_byte : node.end_byte], [], 1
        for child in node.named_children:
            if child.type != "string_content":
                parts += [
                    _unquoted(text[position : child.start_byte - node.start_byte]),
                    self._value(child, quoted=True),
                ]
                position = child.end_byte - node.start_byte
        return "".join(parts) + _unquoted(text[position:-1])


def _unquoted(text: bytes) -> str:
    return _QUOTED_ESCAPE.sub(r"\1", text.decode(errors="surrogateescape"))
