"""Applies directory moves to names. A move is stored once, since the files below it are not all known."""

from collections.abc import Iterable

from msgspec.structs import replace

from backtrail_graph.model.types import Move, Name, Node
from backtrail_graph.store import Store

_MOST_MOVES_IN_A_CHAIN = 16
_MOST_FORMER_PATHS = 1_000


def _folders(paths: Iterable[bytes]) -> set[bytes]:
    found: set[bytes] = set()
    for path in paths:
        while (path := path.rpartition(b"/")[0]) and path not in found:
            found.add(path)
    return found


def _moved(path: bytes, old: bytes, new: bytes) -> bytes | None:
    return new + path[len(old) :] if path.startswith(old + b"/") else None


def former_paths(store: Store, paths: Iterable[bytes]) -> set[bytes]:
    """Returns the paths, and those that their files had before a directory above them was moved."""
    found = set(paths)
    fresh = set(found)
    for _ in range(_MOST_MOVES_IN_A_CHAIN):
        moves = store.moves(_folders(fresh))
        fresh = {former for move in moves for path in fresh if (former := _moved(path, move.new, move.old))} - found
        found |= fresh
        if not fresh or len(found) > _MOST_FORMER_PATHS:
            break
    return found


def resolve_names(store: Store, nodes: Iterable[Node]) -> None:
    """Adds to each node the names that directory moves gave it, and sorts its names oldest first."""
    recorded = [(node, node.names) for node in nodes if node.names]
    moves: set[Move] = set()
    asked: set[bytes] = set()
    for _ in range(_MOST_MOVES_IN_A_CHAIN):
        folders = _folders(name.path for node, _ in recorded for name in node.names) - asked
        asked |= folders
        fresh = set(store.moves(folders)) - moves if folders else set()
        if not fresh:
            break
        moves |= fresh
        in_order = sorted(moves, key=lambda move: move.at)
        for node, names in recorded:
            node.names = _after_moves(names, [move for move in in_order if move.host == node.host])
    for node, _ in recorded:
        node.names.sort(key=lambda name: (name.since, name.until, name.path, name.namespace))


def _after_moves(recorded: list[Name], moves: list[Move]) -> list[Name]:
    names = {(name.path, name.namespace): replace(name) for name in recorded}
    for move in moves:
        for name in list(names.values()):
            path = _moved(name.path, move.old, move.new)
            if path and name.namespace == move.namespace and name.since <= move.at < name.until:
                name.gone = max(name.gone, move.at)
                new = names.setdefault((path, name.namespace), Name(path, name.namespace, move.at, 0, 0))
                new.since, new.seen = min(new.since, move.at), max(new.seen, move.at)
    return list(names.values())
