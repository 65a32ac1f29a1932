"""Matches children with forks whose result is a pid of another namespace, as in a container."""

from itertools import islice

from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs.calls import Action, Call
from backtrail_ingest.logs.reconstruct.lookahead import Lookahead
from backtrail_ingest.logs.reconstruct.state import Fork, Process

_MAX_WAIT = SECOND
_CALLS_AHEAD = 32
_MAX_REMEMBERED = 5_000


class ForeignForks:
    def __init__(self, lookahead: Lookahead, table: dict[int, Process]) -> None:
        self._lookahead, self._table = lookahead, table
        self._waiting: dict[int, list[Fork]] = {}  # by parent
        self._claimed: set[tuple[int, int]] = set()  # the parent and time of each fork ahead whose child has appeared

    def add(self, parent: int, fork: Fork) -> None:
        if len(self._waiting) > _MAX_REMEMBERED:
            self._waiting.clear()
        self._waiting[parent] = [*self._recent(parent, fork.time), fork]

    def take(self, call: Call) -> Fork | None:
        """Returns the fork that has returned and made the caller. Children have pids in the order of their forks."""
        pid, parent = call.actor.pid, call.actor.ppid or 0
        if parent not in self._waiting or not (forks := self._recent(parent, call.time)):
            return None
        elder = sum(self._is_unseen_child(other, call) for other in range(pid - _CALLS_AHEAD, pid)) if forks[1:] else 0
        self._waiting[parent] = forks
        return forks.pop(min(elder, len(forks) - 1))

    def claim_ahead(self, parent: Process, call: Call) -> Call | None:
        """Returns the fork that made the caller and has yet to return, as vfork waits for its child's exec."""
        for fork in islice(self._lookahead.calls_of(parent.pid, call.time), _CALLS_AHEAD):
            is_foreign = parent.in_namespace or (fork.target or 0) <= parent.pid
            is_open = fork.entered <= call.time and (parent.pid, fork.time) not in self._claimed
            if fork.action is Action.FORK and fork.coarse and is_foreign and is_open:
                if len(self._claimed) > _MAX_REMEMBERED:
                    self._claimed.clear()
                self._claimed.add((parent.pid, fork.time))
                return fork
        return None

    def was_claimed(self, fork: Call) -> bool:
        return (fork.actor.pid, fork.time) in self._claimed

    def _recent(self, parent: int, now: int) -> list[Fork]:
        return [fork for fork in self._waiting.get(parent, ()) if now - fork.time < _MAX_WAIT]

    def _is_unseen_child(self, pid: int, sibling: Call) -> bool:
        known, first = self._table.get(pid), next(self._lookahead.calls_of(pid, sibling.time), None)
        return (known is None or known.ended > 0) and first is not None and first.actor.ppid == sibling.actor.ppid
