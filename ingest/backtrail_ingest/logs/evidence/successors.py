"""Notes which node took the place of each that a rebuild replaced, so that alerts and cases still find theirs.

A node's id comes from the first record that shows it, so earlier evidence can change the id or merge two nodes.
"""

import os
from collections.abc import Collection, Iterator
from typing import IO

import msgspec

from backtrail_graph.model.imports import SUCCESSORS
from backtrail_graph.model.index_keys import Key
from backtrail_graph.model.types import SECOND, Kind, Node
from backtrail_graph.store import Scan, Store

_PAGE = 50_000
_NODES_PER_READ = 2_000
_MOST_CANDIDATES = 200
_SAME_MOMENT = 5 * SECOND
_NODES = msgspec.msgpack.Decoder(list[Node])


class Predecessors:
    """The nodes that some hosts had before a rebuild and that were active `since` a time, kept in `scratch`."""

    def __init__(self, store: Store, hosts: Collection[str], since: int, scratch: IO[bytes]) -> None:
        self._store, self._scratch = store, scratch
        self._pages: list[tuple[int, int]] = []
        after = None
        while hosts and (page := store.scan(Scan(), _PAGE, hosts=hosts, after=after)):
            matches = [match for match in page if match.last_seen >= since]
            for start in range(0, len(matches), _NODES_PER_READ):
                nodes = store.nodes([match.id for match in matches[start : start + _NODES_PER_READ]])
                self._pages.append((scratch.tell(), scratch.write(msgspec.msgpack.encode(list(nodes.values())))))
            if len(matches) < _PAGE:
                break
            after = matches[-1]
        scratch.flush()

    def note_successors(self, renamed: dict[str, str]) -> None:
        """`renamed` maps the id of a host that had a placeholder for a name to the id that it has now."""
        for nodes in self._vanished():
            found = {old.id: new for old in nodes if (new := self._successor(old, renamed.get(old.host, old.host)))}
            if found:
                self._store.metadata.put(SUCCESSORS, found)

    def _vanished(self) -> Iterator[list[Node]]:
        for offset, size in self._pages:
            nodes = _NODES.decode(os.pread(self._scratch.fileno(), size, offset))
            present = self._store.nodes([node.id for node in nodes])
            yield [node for node in nodes if node.id not in present]

    def _successor(self, old: Node, host: str) -> str | None:
        """Returns the node of the same process, file or connection that was the latest to begin before the old one."""
        facts = old.facts
        wanted: tuple[Key, bytes | int | str]
        if old.kind is Kind.PROCESS and facts.pid is not None:
            wanted = Key.PID, facts.pid
        elif old.path:
            wanted = Key.PATH, old.path
        elif facts.remote_ip:
            wanted = Key.IP, facts.remote_ip
        else:
            return None
        latest = old.first_seen + _SAME_MOMENT
        matches = self._store.lookup(wanted[0], [wanted[1]], _MOST_CANDIDATES, hosts=[host], born_by=latest)
        alike = [new for new in self._store.nodes([match.id for match in matches]).values() if _is_same(old, new)]
        best = min(alike, key=lambda new: abs(new.first_seen - old.first_seen), default=None)
        return best.id if best else None


def _is_same(old: Node, new: Node) -> bool:
    facts = ("exe", "inode", "remote_port")
    pairs = ((getattr(old.facts, name), getattr(new.facts, name)) for name in facts)
    alive = new.last_seen >= old.first_seen - _SAME_MOMENT
    return old.kind is new.kind and alive and all(a is None or b is None or a == b for a, b in pairs)
