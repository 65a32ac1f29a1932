"""The names that clients looked up: which one led to an address, and a node for each that led to no connection."""

from bisect import bisect_right
from collections import OrderedDict, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from sys import intern
from typing import NamedTuple

from backtrail_graph.model.types import SECOND, Facts
from backtrail_ingest.logs.artifacts.joins.host_graph import Basis, HostGraph
from backtrail_ingest.logs.artifacts.joins.recorded import SLACK
from backtrail_ingest.logs.artifacts.records import Lookup
from backtrail_ingest.stream.events import Object

_CACHED = 86_400 * SECOND  # the longest that a client is taken to remember an answer
_REFRESH = 3600 * SECOND
_MOST_ANSWERS = 1_000_000
_MOST_OPEN = 30_000  # pairs of a client and a domain
_RECENT = 200
_NAMES_PER_DOMAIN = 20  # for one client; a DNS tunnel asks for millions
_SECOND_LEVELS = ("co", "com", "org", "net", "ac", "gov", "edu")  # as in example.co.uk


class Answer(NamedTuple):
    time: int
    name: str
    client: str
    origin: str


class Names:
    def __init__(self) -> None:
        self._by_address: defaultdict[str, list[Answer]] = defaultdict(list)
        self._count = 0

    def learn(self, lookups: Iterable[Lookup]) -> None:
        for lookup in lookups:
            for ip in lookup.answers if self._count < _MOST_ANSWERS else ():
                answers = self._by_address[ip]
                new = Answer(lookup.time, intern(lookup.name), intern(lookup.client), lookup.origin)
                if not (answers and answers[-1][1:3] == new[1:3] and 0 <= new.time - answers[-1].time < _REFRESH):
                    answers.append(new)
                    self._count += 1
        for answers in self._by_address.values():
            answers.sort()

    def leading_to(self, ip: str, at: int, clients: Collection[str]) -> Answer | None:
        """Returns the last answer with this address that one of the clients got, or that all who asked agree on."""
        answers = self._by_address.get(ip, [])
        end = bisect_right(answers, at + SLACK, key=lambda answer: answer.time)
        recent = [answer for answer in answers[max(end - _RECENT, 0) : end] if answer.time >= at - _CACHED]
        own = [answer for answer in recent if answer.client in clients]
        if not own and len({answer.client for answer in recent}) > 1 and len({it.name for it in recent}) > 1:
            return None  # many sites share the address
        before = [answer for answer in own or recent if answer.time <= at]
        return before[-1] if before else next(iter(own or recent), None)


@dataclass(slots=True)
class _Asked:
    first: Lookup
    last: int = 0
    count: int = 0
    answers: dict[str, None] = field(default_factory=dict)


def add_lookups(graph: HostGraph, lookups: Iterable[Lookup]) -> None:
    """Adds a node for each client and name. Past a few names in one domain, the rest share the domain's node."""
    domains: OrderedDict[tuple[str, str], dict[str | None, _Asked]] = OrderedDict()
    machines: dict[str, Object] = {}
    for lookup in lookups:
        name = lookup.name.lower().rstrip(".")
        if name.endswith(".arpa"):
            continue
        if lookup.client not in machines:
            facts = Facts(comm=lookup.client.encode())
            machines[lookup.client] = graph.process(("asker", lookup.client), lookup.time, facts)
        names = domains.setdefault(key := (lookup.client, _domain_of(name)), {})
        domains.move_to_end(key)
        asked = names.setdefault(name if name in names or len(names) < _NAMES_PER_DOMAIN else None, _Asked(lookup))
        asked.last = lookup.time
        asked.count += not lookup.answers or lookup.resolver is not None  # dnsmasq logs each answer apart
        if len(asked.answers) < 4:
            asked.answers |= dict.fromkeys(lookup.answers[:4])
        if len(domains) > _MOST_OPEN:
            (client, domain), names = domains.popitem(last=False)
            _add_domain(graph, machines[client], domain, names)
    for (client, domain), names in domains.items():
        _add_domain(graph, machines[client], domain, names)


def _add_domain(graph: HostGraph, machine: Object, domain: str, names: dict[str | None, _Asked]) -> None:
    for name, asked in names.items():
        first = asked.first
        facts = Facts(protocol="udp", role="client", local_ip=first.client, dns=name or domain)
        facts.label = f"DNS {name or '*.' + domain}".encode()
        said = "looked up" if name else f"looked up other names, such as {first.name}"
        said += f"; answered {', '.join(asked.answers)}" if asked.answers else ""
        socket = graph.socket(("lookup", first.client, domain, name), first.time, facts)
        basis = Basis(first.origin, said)
        graph.flow("connect", machine, socket, first.time, basis, last=asked.last, count=max(asked.count, 1))


def _domain_of(name: str) -> str:
    labels = name.split(".")
    return ".".join(labels[-3 if len(labels) > 2 and labels[-2] in _SECOND_LEVELS else -2 :])
