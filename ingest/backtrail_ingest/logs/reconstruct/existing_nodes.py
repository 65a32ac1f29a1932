"""Finds the nodes that earlier imports made of the same processes and files.

A node's id comes from the time at which the log first shows the object. Two extracts of one log can disagree on that,
so where the store already has logs of the host, it is asked first.
"""

from backtrail_graph.model.index_keys import Key
from backtrail_graph.model.runs import Run
from backtrail_graph.model.types import SECOND, TIME_MAX, Node
from backtrail_graph.store import Store
from backtrail_ingest.logs.calls import MILLISECOND

_MAX_GAP = 3600 * SECOND
_MAX_CANDIDATES = 500


class ExistingNodes:
    """Looks up the stored nodes of one boot of one host, from `start` on."""

    def __init__(self, store: Store, runs: list[Run], start: int, *, rebooted: bool) -> None:
        self._store, self._host = store, runs[0].writer.host
        # Nothing but its pid ties a process to an earlier log, so the two must follow on each other.
        before = [run for run in runs if run.first <= start <= run.last + (0 if rebooted else _MAX_GAP)]
        self.boot = max(before, key=lambda run: run.first).writer.boot if before else None
        self._later = [run for run in runs if run.first > start]
        self._taken: set[str] = set()

    def process(self, pid: int, exe: bytes | None, ppid: int | None, at: int, *, born: bool) -> Node | None:
        nodes = [
            node
            for node in self._nodes(Key.PID, pid)
            if _agree(node.facts.exe, exe) and (born or _agree(node.facts.ppid, ppid) or ppid == 1)
        ]
        if born:
            found = next((node for node in nodes if _same_call(node.facts.started, at)), None)
        else:
            live = (n for n in nodes if n.boot == self.boot and n.first_seen <= at <= (n.facts.ended or TIME_MAX))
            found = max(live, key=lambda node: node.first_seen, default=None)
        if found is None:
            later = [
                n
                for n in nodes
                if self._has_unknown_start(n, at) and _agree(n.facts.ppid, ppid) and self._follows(n, at)
            ]
            found = min(later, key=lambda node: node.first_seen, default=None)
        return self._take(found)

    def file(self, path: bytes, inode: int | None, at: int, *, born: bool) -> Node | None:
        nodes = [node for node in self._nodes(Key.PATH, path) if node.facts.inode == inode]
        if born:
            found = next((node for node in nodes if _same_call(node.facts.started, at)), None)
        else:
            live = (n for n in nodes if n.first_seen <= at and any(m.path == path and at <= m.until for m in n.names))
            found = max(live, key=lambda node: node.first_seen, default=None)
        if found is None:
            found = min(
                (n for n in nodes if self._has_unknown_start(n, at)), key=lambda node: node.first_seen, default=None
            )
        return self._take(found)

    def _nodes(self, key: Key, value: bytes | int) -> list[Node]:
        matches = self._store.lookup(key, [value], _MAX_CANDIDATES, hosts=[self._host])
        ids = [match.id for match in matches if match.id not in self._taken]
        return list(self._store.nodes(ids).values()) if ids else []

    def _take(self, node: Node | None) -> Node | None:
        if node:
            self._taken.add(node.id)
        return node

    def _has_unknown_start(self, node: Node, at: int) -> bool:
        """Returns whether a later log showed the object without showing its beginning."""
        return node.facts.started is None and node.first_seen >= at

    def _follows(self, node: Node, at: int) -> bool:
        return any(run.writer.boot == node.boot and run.first - at <= _MAX_GAP for run in self._later)


class EarlierImports:
    """The runs that the store held when the import began, and with which it is to share nodes."""

    def __init__(self, store: Store, runs: list[Run]) -> None:
        self._store, self._runs = store, runs

    def existing_nodes(self, host: str, start: int, *, rebooted: bool) -> ExistingNodes | None:
        runs = [run for run in self._runs if run.writer.host == host]
        return ExistingNodes(self._store, runs, start, rebooted=rebooted) if runs else None


def _agree(one: object, other: object) -> bool:
    return one is None or other is None or one == other


def _same_call(started: int | None, at: int) -> bool:
    """Returns whether two times are of one call. Extracts can differ in milliseconds, but not in the serial below."""
    return started is not None and abs(started - at) < SECOND and (started - at) % MILLISECOND == 0
