"""Splits a program's arguments into options and operands, as getopt does, knowing only which options take a value."""

from collections.abc import Sequence
from functools import cache


@cache
def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


class Arguments:
    """Options are named without their dashes, and several names are given as one text, such as "o output".

    With `in_order`, the first operand ends the options, as it does for a program that runs another.
    """

    def __init__(self, words: Sequence[str], valued: str = "", *, in_order: bool = False) -> None:
        self.options: list[tuple[str, str]] = []
        self.operands: list[str] = []
        takes_value, rest = _names(valued), iter(words)
        for word in rest:
            if word == "--":
                self.operands += rest
            elif word.startswith("--"):
                name, equals, value = word[2:].partition("=")
                self.options.append((name, next(rest, "") if name in takes_value and not equals else value))
            elif word.startswith("-") and len(word) > 1:
                for position, name in enumerate(word[1:], 2):
                    if name in takes_value:
                        self.options.append((name, word[position:] or next(rest, "")))
                        break
                    self.options.append((name, ""))
            else:
                self.operands.append(word)
                if in_order:
                    self.operands += rest

    def has(self, names: str) -> bool:
        return bool(self.options) and not _names(names).isdisjoint([name for name, _ in self.options])

    def values(self, names: str) -> list[str]:
        if not (self.options and names):
            return []
        wanted = _names(names)
        return [value for name, value in self.options if name in wanted and value]

    def value(self, names: str) -> str | None:
        """Returns the value that the option was given last."""
        return next(reversed(self.values(names)), None)

    def port(self, names: str) -> int | None:
        return port_of(self.value(names))


def port_of(text: str | None) -> int | None:
    is_number = text and text.isascii() and text.isdigit() and len(text) <= 5
    return int(text) if text and is_number and 0 < int(text) < 2**16 else None
