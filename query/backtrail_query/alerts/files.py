"""Finds the file that an alert names: the one that bore the path at the time, or has the hash."""

from backtrail_graph.model.directory_moves import former_paths
from backtrail_graph.model.index_keys import Key
from backtrail_graph.model.text import byte_spellings
from backtrail_graph.model.types import TIME_MAX, Direction, Node
from backtrail_graph.store import Window
from backtrail_query.alerts.model import FileClue
from backtrail_query.alerts.search import TOLERANCE, Candidate, Search, timing


def find_files(search: Search, clue: FileClue) -> list[Candidate]:
    hosts = search.named or None
    paths = former_paths(search.reader.store, byte_spellings(clue.path)) if clue.path else []
    nodes = search.nearby(Key.PATH, paths, hosts, TOLERANCE)
    nodes += search.nearby(Key.SHA256, [clue.sha256] if clue.sha256 else [], hosts, TOLERANCE)
    nodes = list({node.id: node for node in nodes if node.kind in ("file", "memory", "pipe")}.values())
    windows = [Window(node.id, high=min(search.time_on(node.host) + TOLERANCE, TIME_MAX)) for node in nodes]
    changes = search.reader.store.edges(Direction.BACKWARD, windows, 1)
    found = (
        _judge(search, clue, node, min(edges[0].last, node.last_seen) if edges else node.last_seen)
        for node, edges in zip(nodes, changes, strict=True)
    )
    return [candidate for candidate in found if candidate]


def _judge(search: Search, clue: FileClue, node: Node, changed: int) -> Candidate | None:
    names = [name for name in node.names if clue.path and name.path in byte_spellings(clue.path)]
    same_hash = bool(clue.sha256) and (node.facts.sha256 or "").lower() == clue.sha256
    distance = search.distance(node, changed, changed)
    at = search.time_on(node.host)
    # Only the hash says anything about a host that the alert does not name, unless the file changed just then.
    if not (same_hash or (names and (search.named or distance <= TOLERANCE))):
        return None
    held = any(name.since - TOLERANCE <= at <= name.until for name in names)
    if not (held or same_hash or distance <= TOLERANCE):
        return None
    other_inode = bool(clue.inode and node.facts.inode and clue.inode != node.facts.inode)
    reasons = [
        names and f"it {'bore' if held else 'had borne'} the path {clue.path}",
        same_hash and "it has the same SHA-256",
        other_inode and "but its inode number differs",
        timing(distance, "last changed or seen"),
    ]
    certain = bool(search.named) and not other_inode and (same_hash or distance <= TOLERANCE)
    doubts = other_inode + (bool(clue.sha256) and not same_hash) + (bool(clue.path) and not held)
    return Candidate(node, distance, [reason for reason in reasons if isinstance(reason, str)], certain, doubts)
