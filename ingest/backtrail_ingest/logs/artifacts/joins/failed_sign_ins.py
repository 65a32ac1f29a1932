"""Counts failed sign-ins by peer and account, so that a year of password guessing stays small."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from backtrail_graph.model.index_keys import Key
from backtrail_graph.model.text import decode_escaped
from backtrail_graph.model.types import SECOND, Direction, Facts
from backtrail_graph.store import Window
from backtrail_ingest.logs.artifacts.joins.host_graph import Basis, HostGraph
from backtrail_ingest.logs.artifacts.joins.recorded import SLACK
from backtrail_ingest.logs.artifacts.joins.sessions import Session
from backtrail_ingest.logs.artifacts.records import SignIn

_CONNECTION = 130 * SECOND  # the longest that sshd lets one client try
_PAUSE = 3600 * SECOND  # a peer that returns after this begins a new run
_ACCOUNTS_PER_RUN = 10  # the rest are counted together
_MOST_PEERS = 20_000


@dataclass
class _Attempts:
    first: SignIn
    last: int
    count: int


def add_failures(graph: HostGraph, records: Iterable[SignIn], sessions: list[Session]) -> None:
    signed_in = {(pid, it.sign_in.time // _CONNECTION + near) for it in sessions for pid in it.pids for near in (-1, 0)}

    @cache
    def recorded_span(ip: str) -> range:
        """Returns the span in which a sensor has this peer's failures."""
        sockets = graph.recorded.having(Key.IP, [ip])
        edges = (edge for node in sockets for edge in graph.recorded.edges(Direction.FORWARD, Window(node.id)))
        times = [time for edge in edges if edge.op == "login_failed" for time in (edge.first, edge.last)]
        return range(min(times) - 2 * SLACK, max(times) + 2 * SLACK) if times else range(0)

    runs: dict[object, dict[bytes | None, _Attempts]] = {}
    for attempts in _by_connection(records):
        first = attempts.first
        if first.secondary and (first.pid, first.time // _CONNECTION) in signed_in:
            continue  # the client only offered another key or method first
        if first.peer and graph.recorded.covers(first.time, first.time) and first.time in recorded_span(first.peer.ip):
            continue
        peer = first.peer.ip if first.peer else first.peer_name or first.program
        run = runs.pop(peer, {})
        if run and first.time - max(it.last for it in run.values()) > _PAUSE:
            _add_run(graph, run)
            run = {}
        runs[peer] = run
        account = first.account if first.account in run or len(run) < _ACCOUNTS_PER_RUN else None
        if (total := run.setdefault(account, attempts)) is not attempts:
            total.count, total.last = total.count + attempts.count, max(total.last, attempts.last)
        if len(runs) > _MOST_PEERS:
            _add_run(graph, runs.pop(next(iter(runs))))
    for run in runs.values():
        _add_run(graph, run)


def _by_connection(records: Iterable[SignIn]) -> Iterator[_Attempts]:
    """Yields the attempts of each connection. Several lines of several logs may report one attempt."""
    connections: dict[object, list[SignIn]] = {}
    for record in records:
        while connections and record.time - next(iter(connections.values()))[0].time > _CONNECTION:
            yield _counted(connections.pop(next(iter(connections))))
        connections.setdefault(record.pid or record.origin, []).append(record)
    yield from map(_counted, connections.values())


def _counted(lines: list[SignIn]) -> _Attempts:
    by_file: Counter[str] = Counter()
    for line in lines:
        by_file[line.file] += 0 if line.secondary else line.count
    fullest = min(lines, key=lambda it: (it.secondary, not it.account, it.peer is None, it.method is None, it.time))
    return _Attempts(fullest, lines[-1].time, max(1, *by_file.values()))


def _add_run(graph: HostGraph, run: dict[bytes | None, _Attempts]) -> None:
    start = min((attempts.first for attempts in run.values()), key=lambda it: it.time)
    process = graph.process(("refuser", start.pid, start.peer), start.time, Facts(pid=start.pid, comm=start.program))
    for account, attempts in run.items():
        first = attempts.first
        facts = Facts(account=account, auth_method=first.method)
        if first.peer or first.peer_name:
            facts.protocol, facts.role, facts.dns = "tcp", "server", first.peer_name
            if first.peer:
                facts.remote_ip, facts.remote_port = first.peer.ip, first.peer.port if attempts.count == 1 else None
            source = graph.socket(("failures", first.peer, first.peer_name, account), first.time, facts)
        else:
            graph.describe(source := process, first.time, facts)
        said = "other accounts" if account is None else decode_escaped(account)
        basis = Basis(first.origin, ", ".join(filter(None, (said, first.method))))
        graph.flow("login_failed", source, process, first.time, basis, last=attempts.last, count=attempts.count)
