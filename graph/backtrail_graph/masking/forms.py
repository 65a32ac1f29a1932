"""Matches the rows of `forms.toml` against the words of a command."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import Any

from backtrail_graph.masking.words import split

_MAX_DEPTH = 6  # of scripts within scripts
_PREVIOUS_WORDS = 3
_SHELL_SYNTAX = re.compile(r"""[\s;&|<>()$`"']""")
_OPERATOR = re.compile(r"""[\n;&|<>()$`'"\\]""")
_QUOTING = re.compile(r"""["'\\]""")  # a shell would join the pieces of a word
_WHITE_SPACE = re.compile(r"\s")


class _Row:
    def __init__(self, row: dict[str, Any]) -> None:
        def compiled(key: str, frame: str = "{}") -> re.Pattern[str] | None:
            flags = re.DOTALL | re.ASCII | (re.IGNORECASE if row.get("ignore_case") else 0)
            return re.compile(frame.format(row[key]), flags) if key in row else None

        self.program = compiled("program")
        self.after = compiled("after", r"(?:^|[ /])(?:{})\Z")
        self.unless_after = compiled("unless_after", r"(?:^|[ /])(?:{})\Z")
        self.piped_to = compiled("piped_to")
        self.secret = compiled("secret")

    def applies_to(self, words: Sequence[str], piped_to: str) -> Iterator[int]:
        """Yields the index of each word for which the row's conditions hold."""
        if self.piped_to and not self.piped_to.search(piped_to):
            return
        first = 0
        if program := self.program:
            named = (index for index, word in enumerate(words) if program.fullmatch(word.rpartition("/")[2]))
            first = next(named, len(words)) + 1
        for index in range(first, len(words)):
            previous = " ".join(words[max(0, index - _PREVIOUS_WORDS) : index]) if self.after else ""
            if self.after and not self.after.search(previous):
                continue
            if not (self.unless_after and self.unless_after.search(previous)):
                yield index

    def secrets_in(self, word: str) -> Iterator[int]:
        for match in self.secret.finditer(word) if self.secret else ():
            yield from range(*match.span(match.re.groups))


_TABLE = tomllib.loads(files(__package__).joinpath("forms.toml").read_text("utf-8"))
_SCRIPTS = [_Row(row) for row in _TABLE["script"]]
_FORMS = [_Row(row) for row in _TABLE["form"]]
_PROGRAMS = "|".join(row["program"] for row in _TABLE["form"] if "program" in row)
_KEYWORDS = re.compile(rf"{_TABLE['keywords']}|\b(?:{_PROGRAMS})\b")


def may_hold_secret(text: str) -> bool:
    return _KEYWORDS.search(_QUOTING.sub("", text).lower()) is not None


def secrets_in_prose(text: str) -> set[int]:
    """Returns the positions of the secrets that need no word of their own, for text that no shell's quotes hold."""
    rows = (row for row in _FORMS if row.secret and not (row.program or row.after or row.secret.pattern[0] == "^"))
    spans = (match.span(match.re.groups) for row in rows if row.secret for match in row.secret.finditer(text))
    return {at for start, end in spans if not _OPERATOR.search(text, start, end) for at in range(start, end)}


def secrets_in_words(words: Sequence[str], piped_to: str = "", depth: int = 0) -> list[set[int]]:
    """Returns, for each word of one command, the positions of the characters that belong to a secret."""
    found: list[set[int]] = [set() for _ in words]
    scripts = {index for row in _SCRIPTS for index in row.applies_to(words, "") if _SHELL_SYNTAX.search(words[index])}
    for row in _FORMS:
        for index in row.applies_to(words, piped_to):
            if index not in scripts:
                found[index].update(row.secrets_in(words[index]))
    for index, word in enumerate(words):
        if index in scripts or _WHITE_SPACE.search(word):
            found[index] |= secrets_in_script(word, depth + 1)
    return found


def secrets_in_script(text: str, depth: int = 0) -> set[int]:
    """Returns the positions of the characters that spell the literal text of a secret."""
    found: set[int] = set()
    if depth > _MAX_DEPTH:
        return found
    script = split(text)
    for index, command in enumerate(script.commands):
        piped_to = " ".join(word.text for word in script.commands[index + 1].words) if command.piped else ""
        secrets = secrets_in_words([word.text for word in command.words], piped_to, depth)
        for word, positions in zip(command.words, secrets, strict=True):
            found.update(source for position in positions for source in word.sources[position])
    for inside in script.substitutions:
        found.update(inside.start + at for at in secrets_in_script(text[inside.start : inside.stop], depth + 1))
    return found
