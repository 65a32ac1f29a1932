"""Collects the records of services and shells during an import, and joins them to the graph at its end."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from tempfile import TemporaryFile
from typing import TypeVar

from backtrail_graph.hosts import Host, hosts_of
from backtrail_graph.model.text import decode_escaped
from backtrail_graph.model.types import TIME_MAX
from backtrail_graph.store import Store
from backtrail_ingest.logs.artifacts.formats import FORMATS
from backtrail_ingest.logs.artifacts.formats.kubernetes import KubernetesAudit
from backtrail_ingest.logs.artifacts.formats.zeek import Zeek
from backtrail_ingest.logs.artifacts.joins.activity import Activity
from backtrail_ingest.logs.artifacts.joins.connections import HostSockets, UnrecordedConnections
from backtrail_ingest.logs.artifacts.joins.failed_sign_ins import add_failures
from backtrail_ingest.logs.artifacts.joins.host_graph import HostGraph
from backtrail_ingest.logs.artifacts.joins.likely_requests import RequestChooser, is_loopback, is_notable
from backtrail_ingest.logs.artifacts.joins.names import Names, add_lookups
from backtrail_ingest.logs.artifacts.joins.pod_execs import add_pod_execs
from backtrail_ingest.logs.artifacts.joins.recorded import Recorded
from backtrail_ingest.logs.artifacts.joins.repeated_requests import unmatched
from backtrail_ingest.logs.artifacts.joins.requests import WebRequests
from backtrail_ingest.logs.artifacts.joins.sessions import sessions_of
from backtrail_ingest.logs.artifacts.joins.web_acts import Act, web_acts
from backtrail_ingest.logs.artifacts.records import (
    UNDATED,
    Boot,
    Connection,
    Lookup,
    PodExec,
    Record,
    Request,
    ScheduledJob,
    SessionNumber,
    SignIn,
    SignOut,
)
from backtrail_ingest.logs.artifacts.spool import Spool, Topic
from backtrail_ingest.logs.formats.values import address
from backtrail_ingest.logs.report import Report
from backtrail_ingest.stream.events import Batch

Kept = TypeVar("Kept", bound=Record)

_NAMES = frozenset(format.name for format in FORMATS)
_TOPICS: dict[type, Topic] = {
    Request: Topic.REQUESTS,
    Connection: Topic.CONNECTIONS,
    Lookup: Topic.LOOKUPS,
    PodExec: Topic.POD_EXECS,
}
_OF_HOST = (Topic.ACTIVITY, Topic.FAILURES, Topic.REQUESTS)
_OF_NETWORK = (Topic.CONNECTIONS, Topic.LOOKUPS)
_MOST_CANDIDATES = 20_000
_BLIND = "no sensor recorded this host's processes, so only what its services and shells logged is shown"


@dataclass
class _Logs:
    """What one host's logs hold."""

    name: str
    formats: set[str] = field(default_factory=set)
    spans: dict[Topic, tuple[int, int]] = field(default_factory=dict)
    boots: list[int] = field(default_factory=list)
    start: int = TIME_MAX  # of the dated records
    has_cronie: bool = False


class Artifacts:
    def __init__(self, proxies: Sequence[str] = ()) -> None:
        """`proxies` are the addresses and networks whose forwarded-for headers are believed."""
        self._proxies = [ip_network(proxy, strict=False) for proxy in proxies]
        self._spool = Spool()
        self._logs: dict[str, _Logs] = {}
        self._count = 0

    def add(self, host: str, format: str, record: Record) -> None:
        key, time = host.lower(), record.time
        logs = self._logs.get(key) or self._logs.setdefault(key, _Logs(host))
        is_failure = isinstance(record, SignIn) and record.failed
        topic = Topic.FAILURES if is_failure else _TOPICS.get(type(record), Topic.ACTIVITY)
        if isinstance(record, Request) and record.secondary:
            self._spool.add(key, Topic.SECONDARY_REQUESTS, record)
        elif isinstance(record, Request):
            _add_request(self._spool, key, record)
        else:
            self._spool.add(key, topic, record)
        if isinstance(record, Boot):
            logs.boots.append(time)
        elif isinstance(record, ScheduledJob):
            logs.has_cronie |= record.by_cronie
        first, last = logs.spans.get(topic, (TIME_MAX, UNDATED))
        logs.spans[topic] = min(first, time), max(last, time)
        logs.start = min(logs.start, time or TIME_MAX)
        logs.formats.add(format)
        self._count += 1

    def join(self, store: Store | None, emit: Callable[[Batch], None], report: Report) -> None:
        """Emits the records' nodes and flows. `store` must already hold all that sensors recorded."""
        report.events += self._count
        # The batches wait until the end, or what a look-up finds would depend on how soon the store took them.
        with closing(self._spool), TemporaryFile() as held:
            _Join(self._spool, self._logs, store, partial(pickle.dump, file=held), self._proxies).run()
            end = held.tell()
            held.seek(0)
            while held.tell() < end:
                emit(pickle.load(held))


class _Join:
    def __init__(
        self,
        spool: Spool,
        logs: dict[str, _Logs],
        store: Store | None,
        emit: Callable[[Batch], None],
        proxies: list[IPv4Network | IPv6Network],
    ) -> None:
        self._spool, self._logs, self._store, self._emit, self._proxies = spool, logs, store, emit, proxies
        self._sensed = _sensed_hosts(store)
        self._monitored = {ip for hosts in self._sensed.values() for ip in _addresses_of(hosts)}

    def run(self) -> None:
        for key in self._holding(*_OF_HOST):
            self._join_host(key)
        if sensors := self._holding(*_OF_NETWORK):
            self._join_network(sensors)
        for key in self._holding(Topic.POD_EXECS):
            own, nodes = self._graph(key, KubernetesAudit.name), self._sensed_graphs(KubernetesAudit.name)
            add_pod_execs(own, nodes, self._read(key, Topic.POD_EXECS, PodExec))
            for graph in (own, *nodes):
                graph.close(_BLIND)

    def _holding(self, *topics: Topic) -> list[str]:
        return sorted(key for key, logs in self._logs.items() if logs.spans.keys() & topics)

    def _graph(self, key: str, source: str | None = None) -> HostGraph:
        logs, recorded = self._logs.get(key) or _Logs(key), Recorded(self._store, self._sensed.get(key, []))
        start = min(it.start for it in ([logs] if logs.formats else self._logs.values()))
        return HostGraph(logs.name, source or min(logs.formats), recorded, start, sorted(logs.boots), self._emit)

    def _sensed_graphs(self, source: str) -> list[HostGraph]:
        return [self._graph(key, source) for key in sorted(self._sensed)]

    def _is_proxy(self, client: str) -> bool:
        """Returns whether a client is a proxy that the user named, or a host whose own record shows what it did."""
        is_named = bool(self._proxies and address(client)) and any(ip_address(client) in it for it in self._proxies)
        return is_named or client in self._monitored or is_loopback(client)

    def _join_host(self, key: str) -> None:
        graph, spans = self._graph(key), self._logs[key].spans
        activity = self._read(key, Topic.ACTIVITY, Record)
        sessions = sessions_of(it for it in activity if isinstance(it, SignIn | SignOut | SessionNumber | Boot))
        add_failures(graph, self._read(key, Topic.FAILURES, SignIn), sessions)
        end = max(*(last for _, last in spans.values()), *(host.last for host in graph.recorded.hosts), UNDATED)
        users = Activity(graph, has_cronie=self._logs[key].has_cronie)
        users.replay(self._read(key, Topic.ACTIVITY, Record), sessions, end)
        if span := spans.get(Topic.REQUESTS):
            acts = [*web_acts(graph.recorded, *span), *users.web_acts.values()]
            self._join_requests(key, WebRequests(graph, self._is_proxy), acts)
        graph.close(_BLIND)

    def _join_requests(self, key: str, requests: WebRequests, acts: list[Act]) -> None:
        logged = self._read(key, Topic.REQUESTS, Request)
        for request in unmatched(self._read(key, Topic.SECONDARY_REQUESTS, Request), logged):
            _add_request(self._spool, key, request)
        if acts:
            chooser = RequestChooser(
                acts,
                lambda first, last: list(self._read(key, Topic.REQUESTS, Request, first, last, _MOST_CANDIDATES)),
                lambda *span: list(self._read(key, Topic.NOTABLE_REQUESTS, Request, *span, _MOST_CANDIDATES)),
                self._read(key, Topic.REQUESTS, Request),
            )
            requests.explain(acts, chooser)
        requests.add_rest(self._read(key, Topic.REQUESTS, Request))

    def _join_network(self, sensors: list[str]) -> None:
        hosts = self._sensed_graphs(Zeek.name)
        spans = [span for key in sensors for topic, span in self._logs[key].spans.items() if topic in _OF_NETWORK]
        first, last = min(first for first, _ in spans), max(last for _, last in spans)
        names, joined = Names(), set()
        names.learn(lookup for key in sensors for lookup in self._read(key, Topic.LOOKUPS, Lookup))
        sockets = [HostSockets(graph, _addresses_of(graph.recorded.hosts), first, last) for graph in hosts]
        for key in sensors if sockets else ():
            for connection in self._read(key, Topic.CONNECTIONS, Connection):
                for own in sockets:
                    own.consider(connection)
        for graph, own in zip(hosts, sockets, strict=True):
            joined |= own.join(names)
            graph.close(None)
        for key in sensors:
            graph = self._graph(key)
            connections = self._read(key, Topic.CONNECTIONS, Connection)
            UnrecordedConnections(graph, names).add(it for it in connections if it.identity not in joined)
            add_lookups(graph, self._read(key, Topic.LOOKUPS, Lookup))
            graph.close("a network sensor shows machines and not processes")

    def _read(self, key: str, topic: Topic, kind: type[Kept], *span: int) -> Iterator[Kept]:
        return (record for record in self._spool.read(key, topic, *span) if isinstance(record, kind))


def _add_request(spool: Spool, host: str, request: Request) -> None:
    spool.add(host, Topic.REQUESTS, request)
    if is_notable(request):
        spool.add(host, Topic.NOTABLE_REQUESTS, request)


def _sensed_hosts(store: Store | None) -> dict[str, list[Host]]:
    """Returns the hosts whose processes a sensor recorded, by their names in lower case."""
    by_name = defaultdict(list)
    for host in hosts_of(run for run in (store.runs() if store else ()) if run.writer.source not in _NAMES).values():
        by_name[decode_escaped(host.writer.name).lower()].append(host)
    return dict(by_name)


def _addresses_of(hosts: list[Host]) -> set[str]:
    return {ip for host in hosts for run in host.runs for ip in run.writer.addresses}
