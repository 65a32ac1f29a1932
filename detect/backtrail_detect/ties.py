"""Works out what an event is connected to: its tree, session, client, and the trees that supplied its code."""

import re
from collections.abc import Iterator
from ipaddress import ip_address
from itertools import islice
from typing import NamedTuple

from backtrail_detect.events.event import Event
from backtrail_detect.events.fields import FIELDS
from backtrail_detect.events.process import Process, Processes
from backtrail_detect.events.relations import writes
from backtrail_detect.model import OriginKind, Ties
from backtrail_graph.model.index_keys import session_of
from backtrail_graph.model.text import decode_escaped
from backtrail_graph.model.types import SECOND, Direction, Edge, Kind, Node
from backtrail_graph.tracking.joins import Joiner
from backtrail_graph.tracking.lineage import NO_LOGIN

_INPUTS = ("accept", "receive", "login")
_INPUTS_READ = 16
_LONGEST_LINE = 32
_MOST_PROXIES = 4
_RIVAL_WITHIN = SECOND // 20
_LONGEST_REQUEST = 120 * SECOND
_IPV4 = re.compile(
    r"(?<![\w.])(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\.){3}(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(?![\w.])"
)
_SCRATCH_PATH = re.compile(r"(?<![\w./-])/(?:tmp|var/tmp|dev/shm)/[\w.+@-]{1,200}")
_MOST_HINTS = 4
_LONGEST_ACCOUNT = 40
_CONTACTS_THE_INTRUDER = ("execution", "command-and-control", "exfiltration", "persistence")


class _Tie(NamedTuple):
    key: str
    recorded: bool = True


class Client(NamedTuple):
    """The connection that a daemon was serving when it acted."""

    socket: Node
    certain: bool
    caller: Process | None = None  # the monitored process at its other end
    matched_by_time: bool = False  # that other end is a guess


class TieFinder:
    def __init__(self, processes: Processes) -> None:
        self._processes, self._reader = processes, processes.reader
        self._joiner = Joiner(self._reader)
        self._clients: dict[Process, Client | None] = {}
        self._suppliers: dict[Process, list[_Tie]] = {}

    def ties(self, event: Event, tactic: str) -> Ties:
        process, client = event.process, self._client(event)
        kind, starter = self._origin(event)
        signed_in = client.socket if client and kind is OriginKind.LOGIN else None
        links = [*map(_Tie, self._session(process)), *self._ends(signed_in)]
        if event.op == "login" and process.facts.session not in (None, NO_LOGIN):
            links.append(_Tie(f"session:{session_of(process.node)}"))
        if tactic == "lateral-movement" and event.target.kind is Kind.SOCKET:
            links += self._ends(event.target)
        causes = {tie for above in islice(process.line(), _LONGEST_LINE) for tie in self._suppliers_of(above)}
        if client:
            causes.add(_Tie(client.socket.id, client.certain))  # which an IDS alert may have as its root
        if client and client.caller:
            causes.add(_Tie(client.caller.origin.root.node.id, client.certain and not client.matched_by_time))
        root, recorded = root_of(event), {it.key for it in (*links, *causes) if it.recorded}
        address = client.socket.facts.remote_ip if client and client.certain else None
        return Ties(
            root,
            kind,
            starter.invocation.program if starter else "",
            client.socket.id if client else "",
            process.origin.managed,
            self._is_untraced(process, kind, client),
            tuple(it.key for it in links),
            tuple(sorted({it.key for it in causes} - {root})),
            tuple(dict.fromkeys(self._hints(event, tactic))),
            tuple(sorted({it.key for it in (*links, *causes)} - recorded - {root})),
            decode_escaped((signed_in and signed_in.facts.account) or b"")[:_LONGEST_ACCOUNT],
            address if address and _is_remote(address) else "",
        )

    def scope(self, event: Event) -> str:
        """Returns the key under which a threshold counts the event: its client or service, its session, or its tree."""
        if self._origin(event)[0] is OriginKind.SERVER:
            return next((it for it in self._hints(event, "") if it.startswith(("client", "service"))), "")
        return next(self._session(event.process), event.process.origin.root.node.id)

    def _origin(self, event: Event) -> tuple[OriginKind, Process | None]:
        process = event.process
        if process.daemon and event.edge:
            return OriginKind.LOGIN if event.op.startswith("login") else process.daemon, process
        return process.origin.kind, process.origin.root.previous

    def _is_untraced(self, process: Process, kind: OriginKind, client: Client | None) -> bool:
        """Returns whether the cause of the tree is unknown. Only the collector is sure to show who set up a job."""
        if kind in (OriginKind.JOB, OriginKind.CONTAINER):
            return self._reader.host(process.node.host).writer.source != "collector"
        return kind is OriginKind.UNKNOWN or (kind is OriginKind.LOGIN and not client)

    def _session(self, process: Process) -> Iterator[str]:
        """Yields the login session, unless a daemon merely inherited it from whoever started that daemon."""
        kind, above = process.origin.kind, process.origin.root.previous
        own = kind is OriginKind.LOGIN or (
            kind is OriginKind.JOB and (not above or above.image.facts.session != process.facts.session)
        )
        if own and not process.daemon and process.facts.session not in (None, NO_LOGIN):
            yield f"session:{session_of(process.node)}"

    def _ends(self, socket: Node | None) -> list[_Tie]:
        """Returns both ends of a connection, so that it links two hosts whichever of them is examined later."""
        if not socket:
            return []
        return [_Tie(socket.id), *(_Tie(join.peer.id, join.certain) for join in self._joiner.joins(socket))]

    def _hints(self, event: Event, tactic: str) -> Iterator[str]:
        process, client, (kind, starter) = event.process, self._client(event), self._origin(event)
        address = client.socket.facts.remote_ip if client and not client.caller else None
        known = bool(client and client.certain and (client.caller or _is_remote(address)))
        if _is_remote(address) and (known or kind is OriginKind.SERVER):
            yield from (f"address:{address}", f"client:{address}")
        if kind is OriginKind.SERVER and not (known and _is_remote(address)):
            names = process.origin.root.facts.uid, starter and starter.invocation.program
            yield from (f"service:{process.node.host}/{name}" for name in names if name)
        if kind in (OriginKind.SERVICE, OriginKind.UNKNOWN) and starter and not process.origin.managed:
            yield f"service:{starter.image.node.id}"  # it may be a server whose connections went unrecorded
        if not known and (account := _account(process, kind)):
            yield f"account:{process.node.host}/{account}"
        paths = _SCRATCH_PATH.findall(f"{process.code_path} {process.invocation.command} {FIELDS['path'](event)}")
        yield from (f"path:{process.node.host}{path}" for path in paths[:_MOST_HINTS])
        if tactic in _CONTACTS_THE_INTRUDER:
            contacted = [event.target.facts.remote_ip, *_IPV4.findall(process.invocation.command)[:_MOST_HINTS]]
            yield from (f"address:{it}" for it in contacted if _is_remote(it))

    def _client(self, event: Event) -> Client | None:
        process, (kind, starter) = event.process, self._origin(event)
        if kind not in (OriginKind.SERVER, OriginKind.LOGIN) or not starter:
            return None
        if starter is process:
            if event.target.facts.role == "server":
                return self._behind(Client(event.target, certain=True))
            return self._behind(self._served(process, event.at, event.edge.thread if event.edge else 0))
        root = process.origin.root
        if root not in self._clients:
            self._clients[root] = self._behind(self._served(starter, root.node.first_seen, self._thread(root)))
        return self._clients[root]

    def _thread(self, process: Process) -> int:
        """Returns the thread that forked the process."""
        forks = self._processes.edges(Direction.BACKWARD, process.node.id, ("fork",), 1)
        return forks[0].thread if forks else 0

    def _served(self, daemon: Process, at: int, thread: int) -> Client | None:
        """Returns the connection from which the daemon, or the one that forked it, had last heard by that time."""
        kind, process = daemon.daemon, daemon
        for _ in range(_LONGEST_LINE):
            inputs = self._processes.edges(Direction.BACKWARD, process.node.id, _INPUTS, _INPUTS_READ, at)
            heard = [edge for edge in inputs if self._is_client(edge)]
            if heard and (kind is OriginKind.LOGIN or at - heard[0].last <= _LONGEST_REQUEST):
                return self._choose(heard, thread, kind is OriginKind.LOGIN)
            if not process.previous or process.previous.daemon is not kind:
                break
            at, thread, process = process.node.first_seen, self._thread(process), process.previous
        return None

    def _is_client(self, edge: Edge) -> bool:
        facts = self._reader.node(edge.source).facts
        return bool(facts.remote_ip) and (facts.role == "server" or edge.op == "accept")

    def _choose(self, heard: list[Edge], thread: int, serves_one: bool) -> Client:
        own = [edge for edge in heard if thread and edge.thread == thread]
        last = (own or heard)[0]
        socket = self._reader.node(last.source)
        rivals = (self._reader.node(it.source) for it in heard if last.first - it.last < _RIVAL_WITHIN)
        alone = all(rival.facts.remote_ip == socket.facts.remote_ip for rival in rivals)
        guessed = all(edge.inferred for edge in heard if edge.source == socket.id)
        return Client(socket, serves_one or (not guessed and bool(own or alone)))

    def _behind(self, client: Client | None) -> Client | None:
        """Follows a connection back through monitored proxies, to the outside or to the process that made it."""
        for _ in range(_MOST_PROXIES):
            joins = self._joiner.joins(client.socket) if client else []
            opened = (self._processes.edges(Direction.BACKWARD, it.peer.id, ("connect", "send"), 1) for it in joins)
            edge = next((edges[0] for edges in opened if edges), None)
            if not (client and edge):
                break
            caller = self._processes.get(edge.source)
            if caller.daemon is not OriginKind.SERVER:
                return client._replace(caller=caller, matched_by_time=not all(it.certain for it in joins))
            if not (further := self._served(caller, edge.first, edge.thread)):
                return client._replace(certain=False)
            client = further._replace(certain=client.certain and further.certain)
        return client

    def _suppliers_of(self, process: Process) -> list[_Tie]:
        """Returns the roots of the trees that wrote the program or script of the process, other than as a package."""
        if process not in self._suppliers:
            inputs = (Event(process, edge) for edge in ([] if process.daemon else process.changed_inputs))
            code = [event for event in inputs if FIELDS["is_code"](event) == "true"]
            self._suppliers[process] = [
                _Tie(writer.origin.root.node.id, not edge.inferred)
                for event in code
                for edge in writes(process, event.target, event.at)
                if not ((writer := self._processes.get(edge.source)).daemon or "package-manager" in writer.roles)
            ]
        return self._suppliers[process]


def root_of(event: Event) -> str:
    """Returns the root of the event's tree. What a daemon does itself stands alone, under the node that it acted on."""
    return event.target.id if event.process.daemon else event.process.origin.root.node.id


def _account(process: Process, kind: OriginKind) -> str | None:
    """Returns whose work it is. A login stays its person's under sudo, and root's jobs have nothing in common."""
    facts = process.facts
    if kind is OriginKind.LOGIN:
        person = process.origin.root.facts.user if facts.login_uid in (None, NO_LOGIN) else facts.login_uid
        return None if person is None else f"login {person!r}"
    return None if facts.uid is None or (kind is OriginKind.JOB and facts.uid == 0) else str(facts.uid)


def _is_remote(address: str | None) -> bool:
    parsed = ip_address(address or "0.0.0.0")
    return not (parsed.is_loopback or parsed.is_unspecified or parsed.is_link_local)
