"""What a command line states: the files and hosts that it uses, and the commands that it runs."""

import posixpath
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

UNKNOWN = "\0"
"""Stands for the part of a word that only the running shell knew, such as a variable's value. No argument holds it."""

PRELOAD = "LD_PRELOAD="
"""Before a command, this names a library that it takes as one more input."""

_STANDARD_INPUT = frozenset({"-", "/dev/stdin", "/dev/fd/0"})
_STANDARD_OUTPUT = frozenset({"-", "/dev/stdout", "/dev/fd/1"})


class Use(StrEnum):
    """What a command does with a file. All but `UNPACK` are operations of the graph."""

    READ = "read"
    LOAD = "load"
    WRITE = "write"
    TRUNCATE = "truncate"
    CREATE = "create"
    RENAME = "rename"
    LINK = "link"
    UNLINK = "unlink"
    CHMOD = "chmod"
    CHOWN = "chown"
    SETXATTR = "setxattr"
    UNPACK = "unpack"  # puts files in this folder, and does not say which


class Effect(NamedTuple):
    """One use of one file. A path that starts with `~/` is in the user's home."""

    use: Use
    path: str
    source: str | None = None  # the old name, of a rename or a link
    member: str | None = None  # the file's name within `path`, should that be a folder
    recursive: bool = False
    detail: str | None = None


class Remote(NamedTuple):
    """A connection that a command opens."""

    host: str  # an address or a name
    port: int | None
    sends: bool
    receives: bool
    protocol: str = "tcp"
    through_ssh: bool = False  # a child, ssh, opens it


class Redirect(NamedTuple):
    """A file that the shell opens for a command."""

    path: str
    truncates: bool = False


class Pipe(NamedTuple):
    number: int  # within its script


Stream = Redirect | Pipe | Remote


class Guard(NamedTuple):
    """Says that a command runs only if an earlier one succeeded (`&&`) or failed (`||`)."""

    position: int
    on_success: bool


class Command(NamedTuple):
    """One simple command of a script."""

    argv: tuple[str, ...]
    inputs: tuple[Stream, ...] = ()
    outputs: tuple[Stream, ...] = ()
    folder: str = ""  # to which the script has changed by then
    guard: Guard | None = None
    background: bool = False
    inherits_input: bool = True  # its standard input is the script's own
    inherits_output: bool = True
    input_text: str | None = None  # what the script itself feeds it, as in `echo … | base64 -d | sh`
    detached: bool = False  # a daemon starts it, as for `docker run`


class Intent(Struct):
    """All that one command line states."""

    effects: list[Effect] = []
    remotes: list[Remote] = []
    commands: Sequence[Command] = ()
    units: list[str] = []  # that it asks systemd to start
    operation: str | None = None  # on the process itself or the kernel, such as `module`
    operand: str | None = None  # of that operation
    reads_input: bool = False
    writes_output: bool = False
    runs_anything: bool = False  # it runs code or commands that its command line does not give, and may fork for them
    good_exits: tuple[int, ...] | None = (0,)  # None if no exit code shows that it did nothing
    exit_confirms: bool = True  # False if it can succeed without its effects, as an editor that does not save

    def add(self, use: Use, paths: Iterable[str], *, recursive: bool = False, detail: str | None = None) -> None:
        """Adds a use of each path. A name for a standard stream, such as `-`, counts as that stream."""
        for path in paths:
            if use in (Use.READ, Use.LOAD) and path in _STANDARD_INPUT:
                self.reads_input = True
            elif use is Use.WRITE and path in _STANDARD_OUTPUT:
                self.writes_output = True
            else:
                self.effects.append(Effect(use, path, recursive=recursive, detail=detail))


Reader = Callable[[Sequence[str]], Intent]
"""Returns the intent of a program's arguments, which exclude its name."""


def base_name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def within(folder: str, path: str) -> str:
    """Returns the path as seen from outside the folder in which it was given."""
    return path if path.startswith("~/") else posixpath.join(folder, path)
