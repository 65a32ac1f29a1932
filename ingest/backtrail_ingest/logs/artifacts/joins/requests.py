"""Adds a host's web requests: one connection for each that explains an act or stands out, and one for each visit."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from backtrail_graph.model.index_keys import Key
from backtrail_graph.model.types import SECOND, TIME_MAX, Direction, Facts, Node
from backtrail_graph.store import Window
from backtrail_ingest.logs.artifacts.joins.host_graph import Basis, HostGraph, known
from backtrail_ingest.logs.artifacts.joins.likely_requests import Choice, RequestChooser, is_loopback
from backtrail_ingest.logs.artifacts.joins.request_content import hidden_text, is_static, looks_hostile, path_of
from backtrail_ingest.logs.artifacts.joins.web_acts import Act
from backtrail_ingest.logs.artifacts.records import Request
from backtrail_ingest.logs.formats.values import address
from backtrail_ingest.stream.events import Object

_KEEP_ALIVE = 120 * SECOND
_LATE_STAMP = SECOND // 10  # an audit log can stamp an accept after what it led to
_PAUSE = 7 * 86_400 * SECOND  # a client that returns after this begins a new visit
_MOST_VISITS = 100_000  # that are open at once
_SINGLES_PER_VISIT = 300
_SINGLES_PER_PATH = 50  # in one visit, so that a scanner leaves room for the web shell after it
_MOST_SINGLES = 50_000  # past this, a visit gets only one
_SINGLES_PER_FORM = 3  # of the requests that post to one path
_MOST_FORMS = 5_000
_LONGEST_SHOWN = 2_000


@dataclass(slots=True)
class _Visit:
    """The requests of one client that have no node of their own."""

    first: int
    example: Request
    last: int = 0
    count: int = 0
    refused: int = 0
    size: int = 0
    singles: list[str] = field(default_factory=list)  # the targets of those that have one


class WebRequests:
    def __init__(self, graph: HostGraph, is_proxy: Callable[[str], bool]) -> None:
        """`is_proxy` says whether an address is that of a proxy whose forwarded-for header can be believed."""
        self._graph, self._is_proxy = graph, is_proxy
        self._joined: dict[tuple[int, str], Object] = {}  # the worker of each request that explains an act
        self._first_request: dict[Object, int] = {}  # of each worker whose connections no sensor saw
        self._server: Object | None = None
        self._forms: Counter[str] = Counter()
        self._singles = 0

    def explain(self, acts: list[Act], chooser: RequestChooser) -> None:
        """Joins each act to its request. One worker serves a request, and acts that it quotes have the first claim."""
        left = [act for act in acts if not self._explain(act, chooser, only_quoted=True)]
        left = [act for act in left if not self._explain(act, chooser, only_quoted=False)]
        for act in left:
            if self._first_request.get(act.worker, TIME_MAX) < act.time:
                self._add_unidentified(act)

    def _add_unidentified(self, act: Act) -> None:
        """Gives an act a request of its own, or the last one that was identified would pass for its cause."""
        facts = Facts(protocol="tcp", role="server", label=b"unidentified request")
        socket = self._graph.socket(("unidentified", act.worker.key), act.time, facts)
        self._graph.flow("accept", socket, act.worker, act.time, Basis("", "no logged request stands out", True))

    def _explain(self, act: Act, chooser: RequestChooser, *, only_quoted: bool) -> bool:
        heard = self._connections_heard(act)
        peers = {node.facts.remote_ip for node in heard}
        clients = {ip for ip in peers if ip and not self._is_proxy(ip)}
        choice = chooser.choose(
            act,
            clients if clients == peers else set(),
            lambda request: self._joined.get(request.identity, act.worker) == act.worker,
        )
        if not choice or (only_quoted and not choice.quoted):
            return False
        self._joined[choice.request.identity] = act.worker
        if not heard:
            self._first_request[act.worker] = min(act.time, self._first_request.get(act.worker, TIME_MAX))
        self._add_choice(act, choice, heard)
        return True

    def _add_choice(self, act: Act, choice: Choice, heard: list[Node]) -> None:
        graph, request = self._graph, choice.request
        facts = self._facts_of(request)
        if seen := self._recorded_socket(facts.remote_ip, act, heard):
            socket = known(seen)
            facts.remote_port, facts.local_port = seen.facts.remote_port, seen.facts.local_port
            graph.describe(socket, seen.first_seen, facts)
        else:
            socket = graph.socket(_identity(request), min(request.time, act.time), facts)
        # Where a sensor followed the request through a proxy, a guess from the time alone is no better.
        if choice.quoted or not (seen and heard) or seen in heard:
            basis = Basis(request.origin, f"{_summary(request)}; {choice.basis}", True)
            graph.flow("receive" if seen and heard else "accept", socket, act.worker, act.time, basis)

    def add_rest(self, requests: Iterable[Request]) -> None:
        """Adds the requests that explain nothing. They end at a stand-in for the server, and lead nowhere."""
        visits: dict[str, _Visit] = {}
        for request in requests:
            if request.identity in self._joined:
                continue
            client = self._client_of(request)
            visit = visits.pop(client, None)
            if visit and request.time - visit.last > _PAUSE:
                self._add_visit(visit)
                visit = None
            visit = visits[client] = visit or _Visit(request.time, request)
            visit.last = request.time
            if self._stands_out(request, visit):
                socket = self._graph.socket(_identity(request), request.time, self._facts_of(request))
                self._accept(socket, request.time, Basis(request.origin, _summary(request)))
            else:
                _count(request, visit)
            if len(visits) > _MOST_VISITS:
                self._add_visit(visits.pop(next(iter(visits))))
        for visit in visits.values():
            self._add_visit(visit)

    def _stands_out(self, request: Request, visit: _Visit) -> bool:
        """Returns whether a request gets a node: it was answered, and looks hostile or is among a form's first."""
        room = _SINGLES_PER_VISIT if self._singles < _MOST_SINGLES else 1
        if 400 <= request.status < 499 or len(visit.singles) >= room or request.target in visit.singles:
            return False
        path = path_of(request)
        if looks_hostile(request):
            if sum(target.partition("?")[0] == path for target in visit.singles) >= _SINGLES_PER_PATH:
                return False
        else:
            is_full = len(self._forms) >= _MOST_FORMS and path not in self._forms
            if request.method not in ("POST", "PUT") or is_full or self._forms[path] >= _SINGLES_PER_FORM:
                return False
            self._forms[path] += 1
        visit.singles.append(request.target)
        self._singles += 1
        return True

    def _add_visit(self, visit: _Visit) -> None:
        if not visit.count:
            return
        facts, said = self._facts_of(visit.example), _summary(visit.example)
        facts.bytes_sent = min(visit.size, 2**63 - 1)
        if visit.count > 1:
            facts.request = facts.http_status = None
            said = f"{visit.count:,} requests, {visit.refused:,} of them refused, such as {said}"
        socket = self._graph.socket(("visit", self._client_of(visit.example)), visit.first, facts)
        self._accept(socket, visit.first, Basis(visit.example.origin, said), visit.last, visit.count)

    def _accept(self, socket: Object, first: int, basis: Basis, last: int | None = None, count: int = 1) -> None:
        self._server = self._server or self._graph.process("web server", first, Facts(comm=b"web server"))
        self._graph.flow("accept", socket, self._server, first, basis, last=last, count=count)

    def _client_of(self, request: Request) -> str:
        """Returns the nearest hop that is not a believed proxy. Anything before that one is only its claim."""
        if not request.forwarded_for:
            return request.client
        hops = [request.client, *reversed(request.forwarded_for)]
        return next((hop for hop in hops if not self._is_proxy(hop)), hops[-1])

    def _facts_of(self, request: Request) -> Facts:
        client = self._client_of(request)
        facts = Facts(protocol="tcp", role="server", local_port=request.port, bytes_sent=request.size)
        facts.request, facts.http_status = _line(request) or None, request.status or None
        facts.user_agent = request.agent and request.agent[:_LONGEST_SHOWN]
        facts.remote_ip, facts.dns = (client, None) if address(client) else (None, client)
        facts.forwarded_for = request.forwarded_for or None
        if client != request.client:
            facts.basis = f"the address is as the proxy {request.client} forwarded it"
        return facts

    def _connections_heard(self, act: Act) -> list[Node]:
        """Returns the inbound connections from which a sensor saw the worker receive just before it acted."""
        recorded, worker = self._graph.recorded, getattr(act.worker, "id", None)
        if not worker:
            return []
        inflows = recorded.edges(Direction.BACKWARD, Window(worker, act.time - _KEEP_ALIVE, act.time))
        sources = recorded.nodes({edge.source for edge in inflows if edge.op in ("accept", "receive")})
        return [node for node in sources.values() if node.facts.role == "server"]

    def _recorded_socket(self, client: str | None, act: Act, heard: list[Node]) -> Node | None:
        sockets = [node for node in heard if client and node.facts.remote_ip == client]
        if client and not sockets and not is_loopback(client):
            sockets = [
                node
                for node in self._graph.recorded.having(Key.IP, [client], act.time + _LATE_STAMP)
                if node.facts.role == "server" and node.last_seen >= act.time - _KEEP_ALIVE and not node.facts.account
            ]
        return max(sockets, key=lambda node: (node.first_seen, node.id), default=None)


def _count(request: Request, visit: _Visit) -> None:
    if not visit.count or (_interest(request) > _interest(visit.example) and visit.count < 1_000):
        visit.example = request
    visit.count += 1
    visit.refused += request.status >= 400
    visit.size += request.size


def _interest(request: Request) -> tuple[bool, bool]:
    return looks_hostile(request), not is_static(request)


def _identity(request: Request) -> tuple[object, ...]:
    return request.time, request.client, request.forwarded_for, request.method, request.target


def _line(request: Request) -> str:
    return f"{request.method} {request.target}".strip()[:_LONGEST_SHOWN]


def _summary(request: Request) -> str:
    hidden = hidden_text(request.target) if looks_hostile(request) else ""
    parts = (
        _line(request),
        request.status and f"status {request.status}",
        request.error and f"error: {request.error}",
        hidden and f"decodes to {hidden[:_LONGEST_SHOWN]}",
    )
    return "; ".join(map(str, filter(None, parts)))
