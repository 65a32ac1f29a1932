"""Turns flows into tallies. A batch need not describe the nodes that it names, so the rest come from the store."""

import re
import stat
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import astuple, replace

from backtrail_graph.linux.places import Role, place_of
from backtrail_graph.linux.programs import Program, runs
from backtrail_graph.model.index_keys import digest, session_of
from backtrail_graph.model.operations import SIGN_INS
from backtrail_graph.model.runs import BUILD_PREFIX
from backtrail_graph.model.text import basename, decode_escaped, escape_controls
from backtrail_graph.model.types import TIME_MAX, Direction, Edge, Facts, Kind, Node, Update
from backtrail_graph.store import Store, Window
from backtrail_graph.stores.changes import Changes
from backtrail_graph.summary.tallies import HOUR, MOMENT, SEPARATOR, Activity, Tally, Topic

_NO_LOGIN = 2**32 - 1
_WRITES = frozenset({"create", "write", "rename", "link"})
_CHANGES = _WRITES | {"truncate", "unlink", "chmod", "chown"}
_COUNTED = _CHANGES | SIGN_INS | {"exec", "load", "setuid", "connect", "accept", "refused"}
_MOST_AT_ONCE = 2**31  # of a count that a host reports, so that no sum overflows
_RECENT_CHANGES = 8
_MODE = re.compile(r"\b[0-7]{3,7}\b")


class _Actor(NamedTuple):
    """Who did something, as a `Tally` says it."""

    user: str
    login: int
    session: int


class _Seen(Struct, gc=False):
    times: int
    first: int
    last: int
    node: str

    def add(self, times: int, first: int, last: int, node: str) -> None:
        self.times += times
        if first < self.first:
            self.first = first
        if last > self.last:
            self.last, self.node = last, node


def login_key(host: str, uid: int | str) -> int:
    return digest(f"{host}/{uid}")


def count(store: Store, changes: Changes, dataset: str) -> list[Tally]:
    """Returns the tallies of the batches that are about to be stored."""
    counter = TallyCounter(store, dataset)
    counter.add(changes.batches, changes.nodes)
    return counter.tallies()


def _counted(update: Update, described: Mapping[str, Node]) -> list[Edge]:
    """Of the many reads and sends, only a script's and a datagram's say something that no other edge does."""
    always = _COUNTED if update.writer.source == "collector" else _COUNTED | {"fork"}
    return [
        edge
        for edge in update.edges
        if edge.op in always
        or (edge.op == "read" and _is_script_of(described[edge.source], described[edge.target].facts))
        or (edge.op == "send" and (to := described[edge.target].facts).protocol == "udp" and to.role != "server")
    ]


def _is_script_of(file: Node, process: Facts) -> bool:
    if not process.argv or file.kind is not Kind.FILE or not _interprets(process.exe or process.comm or b""):
        return False
    operand = next((basename(word) for word in process.argv[1:] if not word.startswith(b"-")), None)
    return operand is not None and (not file.names or any(basename(name.path) == operand for name in file.names))


@lru_cache(maxsize=4096)
def _interprets(program: bytes) -> bool:
    return runs(Facts(exe=program), Program.SHELL) or runs(Facts(exe=program), Program.INTERPRETER)


def _completed(store: Store, ids: set[str], described: Mapping[str, Node]) -> dict[str, Node]:
    nodes = {node_id: described[node_id] for node_id in ids if node_id in described}
    known = {node.id for node in nodes.values() if node.names or node.facts.argv or node.facts.protocol}
    for node_id, stored in store.nodes(ids - known).items():
        newer = nodes.get(node_id)
        nodes[node_id] = replace(stored, facts=stored.facts.overlaid(newer.facts)) if newer else stored
    return nodes


def _written_since(store: Store, edges: list[Edge]) -> dict[str, int]:
    """Returns, for each file that is run here and that the record shows being written, a time when it was."""
    run = list({edge.source for edge in edges if edge.op in ("load", "read")})
    stored = store.edges(Direction.BACKWARD, [Window(file) for file in run], _RECENT_CHANGES) if run else []
    written: dict[str, int] = {}
    for edge in (*edges, *(edge for page in stored for edge in page)):
        if edge.op in _WRITES:
            written[edge.target] = min(edge.first, written.get(edge.target, edge.first))
    return written


@lru_cache(maxsize=4096)
def _text(raw: bytes) -> str:
    return escape_controls(decode_escaped(raw))


def _program(facts: Facts) -> str:
    return _text(facts.exe or facts.comm or (facts.argv or [b""])[0])


def _user(facts: Facts) -> str:
    if facts.user:
        return _text(facts.user)
    return "" if facts.uid is None else "root" if facts.uid == 0 else str(facts.uid)


def _acting_uid(facts: Facts) -> int | None:
    return 0 if 0 in (facts.uid, facts.euid) else facts.uid if facts.euid is None else facts.euid


def _acting_user(facts: Facts) -> str:
    uid = _acting_uid(facts)
    return "root" if uid == 0 else _user(facts) if uid == facts.uid else str(uid)


class TallyCounter:
    def __init__(self, store: Store, dataset: str) -> None:
        self._store = store
        self._dataset = dataset
        self._actors: dict[str, _Actor] = {}
        self._once: set[tuple[Topic, str]] = set()
        self._seen: dict[tuple[Any, ...], _Seen] = {}  # by topic, bucket, host, subject, actor and run

    def add(self, updates: Sequence[Update], described: Mapping[str, Node]) -> None:
        """Counts the updates' flows. `described` holds what the updates say of their nodes."""
        counted = [_counted(update, described) for update in updates]
        edges = [edge for some in counted for edge in some]
        nodes = _completed(self._store, {end for edge in edges for end in (edge.source, edge.target)}, described)
        parents = {nodes[edge.target].facts.parent or "" for edge in edges if edge.op == "setuid"}
        self._nodes = nodes | _completed(self._store, parents - {""}, described)
        self._written = _written_since(self._store, edges)
        for update, some in zip(updates, counted, strict=True):
            self._update = update
            for edge in some:
                _HANDLERS[edge.op](self, edge, nodes[edge.source], nodes[edge.target])

    def tallies(self) -> list[Tally]:
        found = dict(self._seen)
        for (topic, bucket, *rest), seen in self._seen.items():
            if topic is Topic.MOMENTS:  # adding these up costs less than counting each activity twice
                hour = found.setdefault((Topic.ACTIVITY, bucket - bucket % HOUR, *rest), replace(seen, times=0))
                hour.add(seen.times, seen.first, seen.last, seen.node)
        # A run that is in two datasets counts once, but the pieces of one that is divided among builds add up.
        name = self._dataset
        piece = name.removeprefix(BUILD_PREFIX) if name.startswith(BUILD_PREFIX) else ""
        return [
            Tally._make((topic.value, bucket, host, SEPARATOR.join(parts), *actor, run + piece, name, *astuple(seen)))
            for (topic, bucket, host, parts, actor, run), seen in found.items()
        ]

    def _fork(self, edge: Edge, parent: Node, child: Node) -> None:
        """A log that records only execs has no node for a forked copy, so there the new program follows the fork."""
        old, new = parent.facts, child.facts
        if (
            new.argv
            and (old.exe, old.argv) != (new.exe, new.argv)
            and (old.argv or old.exe != new.exe or edge.inferred)
        ):
            self._exec(edge, parent, child)

    def _exec(self, edge: Edge, parent: Node, process: Node) -> None:
        actor, facts = self._actor(process), process.facts
        self._note(Topic.MOMENTS, edge, actor, process, Activity.PROGRAMS)
        self._privilege(edge, parent, process)
        if program := _program(facts):
            self._note(Topic.PROGRAM, edge, actor, process, program)
            if started_by := _program(parent.facts):
                self._note(Topic.PAIR, edge, actor, process, started_by, program)
        if facts.uid is not None:
            self._note(Topic.USER, edge, actor, process, actor.user, str(facts.uid))
        if actor.session:
            self._note(Topic.SESSION, edge, actor, process, session_of(process) or "")

    def _setuid(self, edge: Edge, process: Node, _: Node) -> None:
        if parent := self._nodes.get(process.facts.parent or ""):
            self._privilege(edge, parent, process)

    def _privilege(self, edge: Edge, before: Node, process: Node) -> None:
        """Counts a change of user, unless root made it: that is how every service and every login starts."""
        old, new = _acting_uid(before.facts), _acting_uid(process.facts)
        if old not in (None, 0, new) and new is not None and self._is_first(Topic.PRIVILEGE, process):
            users = _acting_user(before.facts), _acting_user(process.facts)
            self._note(Topic.PRIVILEGE, edge, self._actor(before), process, *users, _program(process.facts))

    def _run(self, edge: Edge, file: Node, process: Node) -> None:
        if self._written.get(file.id, edge.first + 1) > edge.first or not file.path:
            return
        if edge.op == "load" or _is_script_of(file, process.facts):
            self._note(Topic.EXECUTABLE, edge, self._actor(process), file, _text(file.path), "written and then run")

    def _change(self, edge: Edge, process: Node, file: Node) -> None:
        if file.kind is not Kind.FILE or not file.names or stat.S_ISDIR(file.facts.mode or 0):
            return
        path = file.names[0].path if len(file.names) == 1 else file.path or b""
        if path.startswith(b"/dev/") and place_of(path, Role.DEVICE):
            return
        actor = self._actor(process)
        self._note(Topic.MOMENTS, edge, actor, file, Activity.CHANGES)
        if place := place_of(path, Role.PERSISTENCE):
            self._note(Topic.STARTUP, edge, actor, file, _text(path), place.meaning)
        if edge.op == "chmod" and (mode := _MODE.search(edge.detail)) and int(mode[0], 8) & stat.S_IXUSR:
            self._note(Topic.EXECUTABLE, edge, actor, file, _text(path), "made executable")

    def _outbound(self, edge: Edge, process: Node, socket: Node) -> None:
        self._connection(Topic.OUTBOUND, edge, process, socket, socket.facts.remote_port)

    def _inbound(self, edge: Edge, socket: Node, process: Node) -> None:
        self._connection(Topic.INBOUND, edge, process, socket, socket.facts.local_port)

    def _connection(self, topic: Topic, edge: Edge, process: Node, socket: Node, port: int | None) -> None:
        facts = socket.facts
        peer = facts.remote_ip or facts.dns
        if not peer or not self._is_first(topic, socket):
            return
        actor = self._actor(process)
        self._note(Topic.MOMENTS, edge, actor, socket, Activity.CONNECTIONS)
        if facts.local_ip and self._is_first(Topic.ADDRESS, facts.local_ip + socket.host):
            self._note(Topic.ADDRESS, edge, _Actor("", 0, 0), socket, facts.local_ip)
        program = _program(process.facts) or f"pid {process.facts.pid or '?'}"
        self._note(topic, edge, actor, socket, _text(peer.encode()), str(port or ""), program)

    def _sign_in(self, edge: Edge, source: Node, process: Node) -> None:
        facts = source.facts
        account, peer = _text(facts.account or b""), facts.remote_ip or ""
        actor = _Actor(account, 0, self._actor(process).session)
        if edge.op == "login":
            self._note(Topic.LOGIN, edge, actor, source, account, peer, _text((facts.auth_method or "").encode()))
        else:
            self._note(Topic.FAILURE, edge, actor, source, peer, times=min(max(edge.count, 1), _MOST_AT_ONCE))

    def _refusal(self, edge: Edge, process: Node, file: Node) -> None:
        error, _, attempt = _text(edge.detail.encode()).partition(": ")
        parts = _text(file.path or file.facts.label or b""), error, attempt, _program(process.facts)
        self._note(Topic.REFUSAL, edge, self._actor(process), process, *parts)

    def _note(self, topic: Topic, edge: Edge, actor: _Actor, node: Node, *parts: str, times: int = 1) -> None:
        writer, at = self._update.writer, edge.first + self._update.utc_offset
        if not 0 <= at < TIME_MAX:  # the host chose its clock
            return
        key = topic, at - at % (MOMENT if topic is Topic.MOMENTS else HOUR), writer.host, parts, actor, writer.run
        if seen := self._seen.get(key):
            seen.add(times, at, at, node.id)
        else:
            self._seen[key] = _Seen(times, at, at, node.id)

    def _actor(self, process: Node) -> _Actor:
        if process.id not in self._actors:
            facts = process.facts
            login = 0 if facts.login_uid in (None, _NO_LOGIN) else login_key(process.host, str(facts.login_uid))
            session = 0 if facts.session in (None, _NO_LOGIN) else digest(session_of(process) or "")
            self._actors[process.id] = _Actor(_user(facts), login, session)
        return self._actors[process.id]

    def _is_first(self, topic: Topic, about: Node | str) -> bool:
        before = len(self._once)
        self._once.add((topic, about if isinstance(about, str) else about.id))
        return len(self._once) > before


# Bound methods would make a cycle, and keep each transaction's nodes until the next collection of garbage.
_HANDLERS: dict[str, Callable[[TallyCounter, Edge, Node, Node], None]] = {
    **dict.fromkeys(_CHANGES, TallyCounter._change),
    **dict.fromkeys(SIGN_INS, TallyCounter._sign_in),
    **dict.fromkeys(("connect", "send"), TallyCounter._outbound),
    **dict.fromkeys(("load", "read"), TallyCounter._run),
    "accept": TallyCounter._inbound,
    "fork": TallyCounter._fork,
    "exec": TallyCounter._exec,
    "setuid": TallyCounter._setuid,
    "refused": TallyCounter._refusal,
}
