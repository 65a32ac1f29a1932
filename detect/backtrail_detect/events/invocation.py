"""Reads how a process was invoked: which program it is, and where its code came from."""

import posixpath
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from backtrail_detect.events.roles import roles_of
from backtrail_graph.model.text import decode_escaped
from backtrail_ingest.logs.commands.shell import parse_script

_LONGEST_NAME, _LONGEST_PATH = 255, 4_096
_MULTI_CALL = ("busybox", "toybox", "coreutils", "kmod")
_SHELL_COMMAND = re.compile(r"-[a-zA-Z]{0,8}c[a-zA-Z]{0,8}")
_INTERPRETER_COMMAND = re.compile(r"-[A-Za-z]{0,4}[cerE]|--eval")
_TAKES_A_VALUE = ("-o", "-O", "+o", "-W", "-X", "-cp", "-classpath", "--rcfile", "--init-file")
_OPERATORS = frozenset({"|", "&&", "||", ";", ">", ">>", ">&", "<"})
_SUDO_VALUE_OPTIONS = (b"-u", b"-g", b"-p", b"-C", b"-D", b"-h", b"--user", b"--group")
_STANDARD_INPUT = ("-", "-s", "/dev/stdin")


class Invocation(NamedTuple):
    program: str
    command: str
    roles: frozenset[str]  # of the program and of its script
    script: str = ""  # the file or module that a shell or interpreter runs
    inline: str | None = None  # the code that it was given as an argument
    reads_commands: bool = False  # it takes its code from standard input


@lru_cache(maxsize=8192)
def invocation(exe: bytes, argv: tuple[bytes, ...]) -> Invocation:
    words = [decode_escaped(word) for word in argv]
    command, program = " ".join(words), posixpath.basename(decode_escaped(exe))
    if program in _MULTI_CALL and words:
        words = words[1:] or words if posixpath.basename(words[0]) == program else words
        program = posixpath.basename(words[0]).lstrip("-")
    roles = roles_of(program[:_LONGEST_NAME])
    if not exe.startswith(b"/") and not _OPERATORS.isdisjoint(words):  # a whole line, as a history or cron's log has it
        return Invocation(program, command, roles | {"shell"}, inline=command)
    if not words or not roles & {"shell", "interpreter"} or program.endswith("awk"):
        return Invocation(program, command, roles)
    script, inline = _code(words[1:], _SHELL_COMMAND if "shell" in roles else _INTERPRETER_COMMAND)
    # npm and gunicorn replace their arguments with a title.
    title = words[0].partition(" ")[0].rstrip(":") if " " in words[0] else ""
    roles |= roles_of((posixpath.basename(script) or title)[:_LONGEST_NAME])
    only_asks = any(word in ("--version", "-V", "--help", "-n") for word in words[1:2])
    return Invocation(program, command, roles, script, inline, not (script or title or only_asks) and inline is None)


def command_names(started: Invocation) -> str | None:
    """Returns the names of the commands in a shell's inline script, or all of a script that does not parse."""
    if started.inline is None or "shell" not in started.roles:
        return None
    return "; ".join(posixpath.basename(it.argv[0]) for it in parse_script(started.inline) if it.argv) or started.inline


def elevated_command(argv: Sequence[bytes]) -> tuple[bytes, ...]:
    """Returns the command among the arguments of sudo or doas."""
    for index, word in enumerate(argv[1:], 1):
        if not word.startswith(b"-") and argv[index - 1] not in _SUDO_VALUE_OPTIONS and b"=" not in word:
            return tuple(argv[index:])
    return ()


def _code(arguments: list[str], command_option: re.Pattern[str]) -> tuple[str, str | None]:
    """Returns the script that the arguments name, or else the code that they hold."""
    for index, word in enumerate(arguments):
        if word in _STANDARD_INPUT:
            break
        if command_option.fullmatch(word):
            return "", " ".join(arguments[index + 1 :]).removeprefix("-- ")
        if not word.startswith(("-", "+")) and (index == 0 or arguments[index - 1] not in _TAKES_A_VALUE):
            return word[:_LONGEST_PATH], None
    return "", None
