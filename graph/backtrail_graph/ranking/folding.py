"""Finds the nodes that are better shown as one: libraries, siblings in a directory, identical runs."""

import re
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from hashlib import blake2b

from backtrail_graph.linux.places import Role
from backtrail_graph.model.index_keys import command_of
from backtrail_graph.model.text import decode_escaped, short_name
from backtrail_graph.model.types import Direction, Kind, Node
from backtrail_graph.ranking import roles
from backtrail_graph.ranking.visits import BELIEVED, SearchResult
from backtrail_graph.store import Window

_FEWEST_ALIKE = 3
_FEWEST_CONNECTIONS = 6
_FEWEST_SIBLINGS = 6
_FEWEST_WRITTEN_SIBLINGS = 12
_FOLLOWED = 0.3  # a written file whose story is believed this much is never folded
_SYSTEM_NOUNS = {
    Role.LIBRARY: "libraries and programs",
    Role.LOCALE: "locale files",
    Role.CONFIGURATION: "system files",
}
_SINGULAR = {
    "libraries and programs": "library or program",
    "files": "file",
    "runs": "run",
    "processes": "process",
    "connections": "connection",
}
_NOUNS = {Kind.PROCESS: "processes", Kind.SOCKET: "connections"}
_PLURAL = re.compile("|".join(_SINGULAR))
_SOCKET_OPS = ("receive", "send", "connect")
_NUMBER = re.compile(rb"\d+")


@dataclass
class Fold:
    key: str  # the same each time that the trace is made
    kind: Kind
    noun: str  # what follows the count in its name
    members: list[str]  # most believed first
    example: bool = False  # its first member is shown, to carry the story on
    system_file: bool = False
    rest: Window | None = None  # where to find more members than the search read

    @property
    def name(self) -> str:
        if len(self.members) == 1 and not self.rest:
            return f"1 {_PLURAL.sub(lambda match: _SINGULAR[match[0]], self.noun, count=1)}"
        return f"{len(self.members):,}{'+' if self.rest else ''} {self.noun}"

    @property
    def id(self) -> str:
        return "g" + blake2b(self.key.encode(errors="surrogateescape"), digest_size=8).hexdigest()


def folds(found: SearchResult, copies: set[str]) -> list[Fold]:
    ranked = sorted(found.best.values(), key=lambda visit: (-visit.weight, -visit.bound.time, visit.node))
    nodes = [found.node(visit.node) for visit in ranked if visit.node != found.start.id and visit.node not in copies]
    leaves = [node for node in nodes if node.kind is Kind.FILE and found.best[node.id].parent and _is_leaf(found, node)]
    untouched = [file for file in leaves if found.rarity.was_there(file, found.best[file.id].bound.time)]
    result = list(_system_files(found, untouched))
    taken = {member for fold in result for member in fold.members}
    result += _siblings([file for file in untouched if file.id not in taken], _FEWEST_SIBLINGS, "files")
    taken |= {file.id for file in untouched}
    written = [file for file in leaves if file.id not in taken and not _stands_out(file)]
    return [*result, *_siblings(written, _FEWEST_WRITTEN_SIBLINGS, "changed files"), *_alike(found, nodes)]


def _is_leaf(found: SearchResult, file: Node) -> bool:
    """Whether no story goes on through the file."""
    visit = found.best[file.id]
    assert visit.parent
    assert visit.edge
    process = found.node(visit.parent.node)
    if roles.is_secret(file) and not roles.is_account_check(process, file, visit.edge):
        return False
    if found.direction is Direction.BACKWARD:
        named = roles.is_mentioned_by(process, file) and not roles.system_role(file)
        return not named and (found.rarity.was_there(file, visit.bound.time) or visit.weight < _FOLLOWED)
    return visit.weight >= BELIEVED and set(found.neighbours(file.id)) <= {visit.parent.node}


def _stands_out(file: Node) -> bool:
    mode = file.facts.mode or 0
    return roles.is_persistence(file) or bool(stat.S_ISREG(mode) and mode & 0o111)


def _system_files(found: SearchResult, files: list[Node]) -> Iterator[Fold]:
    by_role = defaultdict(list)
    for file in files:
        visit = found.best[file.id]
        named = visit.parent and roles.is_named_by(found.node(visit.parent.node), file)
        role = roles.system_role(file)
        if role and not (named and visit.op == "read" and role is Role.CONFIGURATION):
            by_role[role].append(file.id)
        elif roles.is_secret(file) or (found.rarity.is_common(file) and not named):
            by_role[Role.CONFIGURATION].append(file.id)
    return (Fold(role, Kind.FILE, _SYSTEM_NOUNS[role], members, system_file=True) for role, members in by_role.items())


def _siblings(files: list[Node], fewest: int, noun: str) -> Iterator[Fold]:
    """Folds each directory that has many entries among the files, with all that lies below it."""
    by_host = defaultdict(list)
    for file in files:
        by_host[file.host].append(((file.path or b"").split(b"/"), file.id))
    pending = [(host, 1, own) for host, own in by_host.items()]
    while pending:
        host, depth, below = pending.pop()
        if len(below) < fewest:
            continue
        direct = [node for parts, node in below if len(parts) <= depth + 1]
        folders = defaultdict(list)
        for parts, node in below:
            if len(parts) > depth + 1:
                folders[parts[depth]].append((parts, node))
        folder = decode_escaped(b"/".join(below[0][0][:depth])) + "/"
        # What lies below /home or /var has too little in common to be one.
        if depth > 2 and len(direct) + len(folders) >= _FEWEST_SIBLINGS:
            yield Fold(f"{noun} {host} {folder}", Kind.FILE, f"{noun} under {folder}", [node for _, node in below])
            continue
        if len(direct) >= fewest:
            yield Fold(f"{noun} {host} {folder}", Kind.FILE, f"{noun} in {folder}", direct)
        pending += [(host, depth + 1, own) for own in folders.values()]


def _alike(found: SearchResult, nodes: Iterable[Node]) -> Iterator[Fold]:
    """Backward, only the writers of one file are runs of one thing; a chain of like processes is not."""
    groups: defaultdict[tuple[str, Kind, str, bytes], list[str]] = defaultdict(list)
    for node in nodes:
        facts, visit = node.facts, found.best[node.id]
        if node.kind is Kind.PROCESS and facts.argv and visit.parent and not visit.in_service:
            beside = visit.parent.node.encode() if found.direction is Direction.BACKWARD or visit.op == "fork" else b""
            groups[node.host, node.kind, likeness(node), beside + command_shape(node)].append(node.id)
        elif roles.is_remote(node) and visit.weight >= _FOLLOWED and (facts.role == "client" or not visit.parent):
            if roles.is_name_lookup(node):
                continue
            groups[node.host, node.kind, likeness(node), b""].append(node.id)
    for (host, kind, noun, command), members in groups.items():
        if len(members) >= _FEWEST_ALIKE:
            yield Fold(f"{host} {noun} {command.hex()}", kind, noun, members, example=True)


def remainders(found: SearchResult, anchor: str, taken: set[str]) -> Iterator[Fold]:
    """A server's other connections, or all else that a hub touched."""
    node, rest = found.node(anchor), found.sampled.get(anchor)
    edges = [edge for edge in found.edges.get(anchor, ()) if edge.far(found.direction) not in taken]
    local = {far for far in found.neighbours(anchor) if far in found.best and found.node(far).facts.protocol == "unix"}
    network = [e for e in edges if e.op == "accept" or (e.op in _SOCKET_OPS and e.far(found.direction) not in local)]
    connections = list(dict.fromkeys(edge.far(found.direction) for edge in network))
    if node.kind is Kind.PROCESS and (
        len(connections) >= _FEWEST_CONNECTIONS or any(e.op == "accept" for e in network)
    ):
        yield Fold(
            f"connections {anchor}", Kind.SOCKET, f"other connections of {short_name(node)}", connections, rest=rest
        )
    elif rest:
        kind = Kind.FILE if node.kind is Kind.PROCESS else Kind.PROCESS
        others = [far for far in found.neighbours(anchor) if far in found.best and far not in taken]
        if members := [far for far in others if found.node(far).kind is kind]:
            noun = f"other {'files' if kind is Kind.FILE else 'users'} of {short_name(node)}"
            yield Fold(f"rest {anchor}", kind, noun, members, rest=rest)


def overflow(found: SearchResult, anchored: dict[str, str], room: int) -> list[tuple[Fold, str]]:
    """Groups the nodes for which the view has no room, each given with its anchor, as finely as `room` allows."""

    def like_with_like(node: Node) -> tuple[str, str]:
        return anchored[node.id], likeness(node)

    def by_anchor(node: Node) -> tuple[str, str]:
        return anchored[node.id], f"more {_NOUNS.get(node.kind, 'files')}"

    def by_kind(node: Node) -> tuple[str, str]:
        return found.start.id, f"more {_NOUNS.get(node.kind, 'files')}"

    for key in (like_with_like, by_anchor, by_kind):
        groups = defaultdict(list)
        for node in map(found.node, anchored):
            groups[key(node)].append(node.id)
        if len(groups) <= room:
            break
    return [
        (Fold(f"overflow {anchor} {noun}", found.node(members[0]).kind, noun, members), anchor)
        for (anchor, noun), members in groups.items()
    ]


def likeness(node: Node) -> str:
    """Names what a node has in common with its like: its program, its peer or its folder."""
    if node.kind is Kind.PROCESS:
        return f"more runs of {short_name(node)}"
    if node.kind is Kind.SOCKET:
        return (
            f"more connections from {node.facts.remote_ip}"
            if roles.is_inbound(node)
            else f"more connections to {short_name(node)}"
        )
    return f"more files in {decode_escaped((node.path or b'').rpartition(b'/')[0])}/"


def command_shape(process: Node) -> bytes:
    """Returns the command line without its numbers, which differ between runs of one job."""
    return _NUMBER.sub(b"0", command_of(process.facts) or b"")
