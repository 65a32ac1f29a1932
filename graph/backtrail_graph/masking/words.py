"""Splits a script into commands and words, and remembers where each literal character came from.

This is less than a shell's grammar on purpose. The collector splits in the same way, and a script that was cut short or
is no shell's at all must still give up its words.
"""

import re
from dataclasses import dataclass, field

_VARIABLE = re.compile(r"\$(?:\w+|[-@*#?$!]|\{[^}]*\}?)")
_REDIRECTION = re.compile(r"[<>]+[&|]?|&>+")


@dataclass
class Word:
    text: str = ""
    """The word without its quotes."""
    sources: list[range] = field(default_factory=list)
    """For each character, the positions in the script that spell it. A substitution's characters have none."""

    def add(self, text: str, source: range = range(0)) -> None:
        self.text += text
        self.sources += [source] * len(text)


@dataclass
class Command:
    words: list[Word] = field(default_factory=list)
    piped: bool = False
    """Whether its output goes to the next command."""
    here_string: Word | None = None


@dataclass
class Script:
    commands: list[Command]
    substitutions: list[range]
    """Where the scripts within `$(…)`, `<(…)` and backticks are."""


def split(text: str) -> Script:
    """A here-string becomes an `echo` of its word, which is piped to its command."""
    script = Script([Command()], [])
    at, redirected = 0, ""
    while at < len(text):
        if text[at] in " \t":
            at += 1
        elif text.startswith("\\\n", at):
            at += 2
        elif not _opens_substitution(text, at) and (redirection := _REDIRECTION.match(text, at)):
            at, redirected = redirection.end(), redirection[0]
        elif text[at] in ";&|()\n":
            operator = text[at : at + 2] if text.startswith(("||", "|&"), at) else text[at]
            script.commands[-1].piped = operator in ("|", "|&")
            script.commands.append(Command())
            at, redirected = at + len(operator), ""
        else:
            word, at = _read_word(text, at, script.substitutions)
            is_descriptor = word.text.isdigit() and len(word.text) == 1 and text.startswith(("<", ">"), at)
            if redirected == "<<<":
                script.commands[-1].here_string = word
            elif not (redirected or is_descriptor):
                script.commands[-1].words.append(word)
            redirected = ""
    script.commands = [it for command in script.commands for it in (*_echo_of(command.here_string), command)]
    return script


def _echo_of(word: Word | None) -> list[Command]:
    return [Command([Word("echo", [range(0)] * len("echo")), word], piped=True)] if word else []


def _read_word(text: str, at: int, substitutions: list[range]) -> tuple[Word, int]:
    word, quote = Word(), ""
    while at < len(text):
        char, end = text[at], at + 1
        if char == quote or (not quote and char in "'\""):
            quote = "" if quote else char
        elif quote == "'":
            word.add(char, range(at, end))
        elif char == "\\" and end < len(text) and (not quote or text[end] in '$`"\\'):
            end += 1
            word.add(text[at + 1], range(at, end))
        elif _opens_substitution(text, at) and not (quote and char in "<>"):
            substitutions.append(_substitution(text, at))
            end = substitutions[-1].stop + 1
            word.add("$")
        elif variable := _VARIABLE.match(text, at):
            end = variable.end()
            word.add("$")
        elif not quote and char in " \t\n;&|<>()":
            break
        else:
            word.add(char, range(at, end))
        at = end
    return word, at


def _opens_substitution(text: str, at: int) -> bool:
    return text.startswith(("`", "$(", "<(", ">("), at)


def _substitution(text: str, at: int) -> range:
    """Returns the inside of the substitution that opens here. One that is never closed runs to the end."""
    if text[at] == "`":
        end = text.find("`", at + 1)
        return range(at + 1, len(text) if end < 0 else end)
    depth = 0
    for end in range(at + 1, len(text)):
        depth += (text[end] == "(") - (text[end] == ")")
        if depth == 0:
            return range(at + 2, end)
    return range(at + 2, len(text))
