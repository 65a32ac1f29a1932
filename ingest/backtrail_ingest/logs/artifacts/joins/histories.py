"""Adds the commands of shell histories. Their owner can edit them, so every flow from one is marked as inferred."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from backtrail_graph.model.index_keys import Key
from backtrail_graph.model.text import basename, decode_escaped
from backtrail_graph.model.types import SECOND, Facts
from backtrail_ingest.logs.artifacts.joins.commands import LoggedCommand, folder_after, script_of
from backtrail_ingest.logs.artifacts.joins.host_graph import Basis, HostGraph
from backtrail_ingest.logs.artifacts.joins.recorded import SLACK
from backtrail_ingest.logs.artifacts.joins.shells import Shell, Shells
from backtrail_ingest.logs.artifacts.records import UNDATED, TypedCommand, UserSwitch
from backtrail_ingest.stream.events import Object

_PROMPT = 300 * SECOND  # sudo logs a command once it has the password
_STEP = 10_000  # nanoseconds between two commands whose times are equal or unknown, which keeps their order


class _Anchor(NamedTuple):
    """A moment at which sudo's log shows one of a history's commands."""

    time: int
    shell: Shell | None


class Histories:
    def __init__(self, graph: HostGraph, shells: Shells) -> None:
        self._graph, self._shells = graph, shells
        self._folders: dict[object, bytes | None] = {}
        self._dated: list[tuple[TypedCommand, bytes | None, int, Shell | None, str]] = []
        self._undated: defaultdict[tuple[bytes | None, str], list[TypedCommand]] = defaultdict(list)
        self._under_sudo: defaultdict[tuple[object, ...], list[_Anchor]] = defaultdict(list)
        self._stand_ins: dict[tuple[bytes | None, str], Object] = {}
        self._latest = 0

    def note_switch(self, switch: UserSwitch, shell: Shell | None) -> None:
        self._under_sudo[switch.user, *_words(switch.command or b"")].append(_Anchor(switch.time, shell))

    def add(self, typed: TypedCommand) -> None:
        if typed.time == UNDATED:
            self._undated[typed.account, typed.file].append(typed)
            return
        shell, reason = self._shells.behind(typed.account, typed.time) or (None, "")
        cwd = self._follow_folder(shell or typed.account, typed)
        if not self._was_recorded(typed, typed.time - SLACK, typed.time + SLACK):
            at = self._latest = max(typed.time, shell.since if shell else 0, self._latest + _STEP)
            self._dated.append((typed, cwd, at, shell, f"from a shell history; {reason}"))

    def close(self, end: int) -> None:
        """Adds the commands. Those that nothing dates are put at `end`, where they can be no one's cause."""
        for typed, cwd, at, shell, reason in self._dated:
            if not any(-SLACK <= it.time - typed.time <= _PROMPT for it in self._logged_by_sudo(typed)):
                self._add(typed, cwd, at, shell, reason)
        for (account, _), history in self._undated.items():
            anchors = self._anchors(history)
            placed: dict[int, tuple[int, Shell]] = {}
            for (low, before), (high, after) in pairwise(anchors.items()):
                if before.shell and before.shell is after.shell:
                    placed |= {n: (before.time + (n - low) * _STEP, before.shell) for n in range(low + 1, high)}
            shells = self._shells.history[account]
            only = shells[-1] if len({shell.peer for shell in shells}) == 1 else None
            for index, typed in enumerate(history):
                cwd = self._follow_folder((account, UNDATED), typed)
                if index in anchors or self._was_recorded(typed, 0, end):
                    continue
                if index in placed:
                    self._add(
                        typed, cwd, *placed[index], "undated, from a shell history; between two logged uses of sudo"
                    )
                else:
                    reason = "undated, from a shell history, and placed at the end of the record"
                    reason += f"; every shell of {decode_escaped(account or b'')} had this origin" if only else ""
                    self._add(typed, cwd, end + SECOND + index * _STEP, only, reason)

    def _follow_folder(self, shell: object, typed: TypedCommand) -> bytes | None:
        """Returns the folder in which a command was typed, and notes where it leaves the shell."""
        cwd = self._folders.get(shell, b"~")
        self._folders[shell] = b"~" if typed.command in (b"exit", b"logout") else folder_after(typed.command, cwd)
        return cwd

    def _logged_by_sudo(self, typed: TypedCommand) -> Sequence[_Anchor]:
        is_sudo = typed.command.startswith(b"sudo ")
        return self._under_sudo.get((typed.account, *_words(typed.command[5:])), ()) if is_sudo else ()

    def _anchors(self, history: list[TypedCommand]) -> dict[int, _Anchor]:
        """Returns the commands that sudo's log dates, by their place. A history keeps the end, so match backward."""
        anchors: dict[int, _Anchor] = {}
        bound = float("inf")
        for index, typed in reversed(list(enumerate(history))):
            if anchor := next((it for it in reversed(self._logged_by_sudo(typed)) if it.time < bound), None):
                anchors[index], bound = anchor, anchor.time
        return dict(sorted(anchors.items()))

    def _was_recorded(self, typed: TypedCommand, first: int, last: int) -> bool:
        recorded = self._graph.recorded
        if not recorded.covers(first, last):
            return False
        ran = recorded.having(Key.COMMAND, [b"\0".join(typed.command.split())], last)
        return any(node.first_seen >= first for node in ran)

    def _add(self, typed: TypedCommand, cwd: bytes | None, at: int, shell: Shell | None, reason: str) -> None:
        facts = shell.inherited if shell else Facts(user=typed.account)
        key = typed.account, typed.file
        if not shell and key not in self._stand_ins:
            self._stand_ins[key] = self._graph.process(key, at, Facts(comm=typed.shell, user=typed.account))
        parent = shell.process if shell else self._stand_ins[key]
        command = LoggedCommand(
            self._graph, at, replace(facts, cwd=cwd), Basis(typed.origin, reason.rstrip("; "), True)
        )
        command.add(parent, script_of(typed.command))


def _words(command: bytes) -> list[bytes]:
    """Returns a command's words, with the program's name in place of the whole path that sudo logs."""
    words = command.replace(b"'", b"").replace(b'"', b"").split()
    return [*map(basename, words[:1]), *words[1:]]
