"""Tracks the shells that each account has open, to find the one from which a logged command came."""

from collections import defaultdict
from dataclasses import dataclass, field

from backtrail_graph.model.text import decode_escaped
from backtrail_graph.model.types import SECOND, TIME_MAX, Facts
from backtrail_ingest.logs.artifacts.records import NO_TERMINAL
from backtrail_ingest.stream.events import Object

_BRIEF = 60 * SECOND
_MOST_OPEN = 200  # for one account; more than that have ended with no record


@dataclass(eq=False)
class Shell:
    """A process from which an account's commands may come: that of a sign-in, of su, or of a command under sudo."""

    process: Object
    inherited: Facts  # what its children have of it
    since: int
    until: int = TIME_MAX
    terminals: list[bytes] = field(default_factory=list)
    pid: int | None = None
    peer: str | None = None  # of the sign-in behind it
    interactive: bool = True


class Shells:
    def __init__(self) -> None:
        self._by_account: defaultdict[bytes | None, list[Shell]] = defaultdict(list)
        self.history: defaultdict[bytes | None, list[Shell]] = defaultdict(list)
        """Every interactive shell of each account, open or not."""

    def open(self, shell: Shell) -> None:
        account = shell.inherited.user
        current = [other for other in self._by_account[account] if other.until >= shell.since - SECOND]
        self._by_account[account] = [*current[-_MOST_OPEN:], shell]
        if shell.interactive:
            self.history[account].append(shell)

    def close(self, at: int, pid: int | None = None) -> None:
        """Ends the shell with this pid, or else all of them."""
        for shells in self._by_account.values():
            for shell in shells:
                if pid in (None, shell.pid) and shell.since <= at:
                    shell.until = min(shell.until, at)

    def behind(self, account: bytes | None, at: int, terminal: bytes | None = None) -> tuple[Shell, str] | None:
        """Returns the shell that most likely ran an account's command, and the basis for that."""
        shells = [it for it in self._by_account.get(account, ()) if it.since - SECOND < at < it.until + SECOND]
        shells = [shell for shell in shells if shell.since <= at <= shell.until] or shells
        if terminal == NO_TERMINAL:
            # Root's jobs switch users all day, so only a sign-in just before is taken for the cause.
            shells = [it for it in shells if not it.terminals and (account != b"root" or at - it.since < _BRIEF)]
        elif terminal:
            if on_terminal := [shell for shell in shells if terminal in shell.terminals]:
                return on_terminal[-1], f"joined by user and terminal {decode_escaped(terminal)}"
            # sudo, tmux and screen open terminals of their own, so a shell on another one is still a candidate.
            shells = [shell for shell in shells if not shell.terminals] or shells
        if not shells:
            return None
        shell = shells[-1]
        if terminal and not shell.terminals:
            shell.terminals.append(terminal)
        among = "the only shell" if len(shells) == 1 else f"the newest of {len(shells)} shells"
        return shell, f"joined by time: {among} that {decode_escaped(account or b'')} had open"
