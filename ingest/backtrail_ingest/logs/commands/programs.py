"""Finds the reader for a command line's program. To teach it a program, add a row to one of the `PROGRAMS` tables."""

import re
from collections.abc import Sequence
from functools import lru_cache

from backtrail_ingest.logs.commands import archives, files, network, runners, system
from backtrail_ingest.logs.commands.arguments import Arguments
from backtrail_ingest.logs.commands.intent import Effect, Intent, Reader, Use, base_name

_READERS: dict[str, Reader] = {
    name: reader
    for module in (archives, files, network, runners, system)
    for names, reader in module.PROGRAMS.items()
    for name in names.split()
}
_SHELLS = frozenset(runners.SHELLS.split())
_RUNNERS = frozenset(" ".join(runners.PROGRAMS).split())
_MULTI_CALL = frozenset({"busybox", "toybox"})
_LOADER = re.compile(r"ld(?:64)?(?:-[\w.-]+)?\.so[.\d]*")
# As in x86_64-linux-gnu-gcc-12, python3.11, vim.basic and nc.openbsd.
_VARIANT = re.compile(r"^\w+-linux-\w+-|-?[\d.]+$|\.(?:basic|tiny|nox|gtk3|openbsd|traditional|static)$")
_ONLY_PRINTS = frozenset({"--help", "--version"})
_MAX_LAUNCHERS = 4


@lru_cache(maxsize=1024)
def _program(path: str) -> str:
    name = base_name(path).removeprefix("-")  # a login shell's name starts with a dash
    return name if name in _READERS else _VARIANT.sub("", name)


def is_shell(exe: str) -> bool:
    return _program(exe) in _SHELLS


def runs_others(exe: str) -> bool:
    """Returns whether a program is a shell, an interpreter or a wrapper."""
    return _program(exe) in _RUNNERS


def intent_of(argv: Sequence[str], exe: str | None = None) -> Intent | None:
    """Returns what a command line states, or None if its program is unknown.

    The name in `argv` tells `gunzip` from `gzip`, but anyone can set it, so it counts only if it is a known one and
    `exe` is not another.
    """
    loaded: list[Effect] = []
    for _ in range(_MAX_LAUNCHERS):
        if not argv:
            break
        if _LOADER.fullmatch(base_name(exe or argv[0])):
            argv, exe = Arguments(argv[1:], "library-path preload argv0 audit", in_order=True).operands, None
            loaded += [Effect(Use.LOAD, path) for path in argv[:1]]
        elif _program(argv[0]) in _MULTI_CALL:
            argv, exe = argv[1:], None
        elif reader := _reader(_program(argv[0]), _program(exe or "")):
            intent = reader(argv[1:]) if _ONLY_PRINTS.isdisjoint(argv[1:2]) else Intent()
            intent.effects[:0] = loaded
            return intent
        else:
            break
    return Intent(loaded, runs_anything=True, good_exits=None) if loaded else None


def _reader(called: str, program: str) -> Reader | None:
    is_alias = called in _READERS and (program not in _READERS or program in called)
    return _READERS.get(called if is_alias else program)
