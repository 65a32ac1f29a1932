"""Chooses, orders and words the rows of each of the overview's lists."""

from collections.abc import Iterable
from itertools import chain, zip_longest

from backtrail_graph.hosts import Host
from backtrail_graph.linux.places import Role, place_of
from backtrail_graph.model.text import endpoint
from backtrail_graph.model.times import format_time
from backtrail_graph.model.types import Direction
from backtrail_graph.summary.addresses import is_local, monitored_addresses
from backtrail_graph.summary.tallies import Activity, Order, Scope, Topic, Total
from backtrail_graph.tracking.joins import Joiner
from backtrail_graph.tracking.reader import Reader
from backtrail_query.overview.schemas import OverviewRow

_CANDIDATES = 2_000  # how many more than the limit are read for a list that is filtered or ordered again here
_MOST_HOSTS = 100_000
_JOINED = 10  # how many more peers than the limit are checked for another end
_NAME_SERVICE = "53"
_RARE = 10  # the most times that something rare has happened


class Lists:
    """Each public method returns one list. It is longer than the limit if there are more rows."""

    def __init__(self, reader: Reader, hosts: dict[str, Host], scope: Scope, limit: int) -> None:
        self._reader = reader
        self._summary = reader.store.summary
        self._hosts = hosts
        self._scope = scope
        self._limit = limit

    def logins(self) -> list[OverviewRow]:
        rows = []
        for total in self._totals(Topic.LOGIN, Order.LATEST, by_host=True):
            account, peer, method = total.parts
            title = f"{account or 'someone'} from {peer}" if peer else f"{account or 'someone'}, locally"
            rows.append(self._row(total, title, method, Direction.FORWARD))
        return rows

    def failures(self) -> list[OverviewRow]:
        totals = self._totals(Topic.FAILURE, Order.COMMONEST)
        nodes = {node.id: node for node in self._reader.load(total.node for total in totals)}
        rows = []
        for total in totals:
            account = nodes[total.node].facts.account if total.node in nodes else None
            named = account and f"as {account.decode(errors='backslashreplace')}"
            detail = f"as {total.users:,} accounts" if total.users > 1 else named or ""
            if peer := total.subject:
                rows.append(self._row(total, peer, detail, Direction.FORWARD, f"ip:{peer}"))
            else:
                rows.append(self._row(total, "locally", detail, Direction.BACKWARD))
        return rows

    def refusals(self) -> list[OverviewRow]:
        rows = []
        for total in self._totals(Topic.REFUSAL, Order.RAREST):
            path, error, attempt, program = total.parts
            detail = f"{attempt}, by {program or 'a process'}: {error}"
            rows.append(self._row(total, path or "an unnamed file", detail, Direction.BACKWARD))
        return rows

    def privilege_changes(self) -> list[OverviewRow]:
        totals = self._totals(Topic.PRIVILEGE, Order.RAREST)
        return [self._row(it, "{} → {}".format(*it.parts), it.parts[2], Direction.FORWARD) for it in totals]

    def peers(self) -> list[OverviewRow]:
        """Takes turns between the rarest that a host connected to, and the busiest that connected to a host."""
        own = monitored_addresses(self._reader.store)

        def outside(topic: Topic, order: Order) -> list[Total]:
            totals = self._totals(topic, order, _CANDIDATES)
            unknown = [it for it in totals if it.parts[0] not in own and not is_local(it.parts[0])]
            unknown.sort(key=lambda it: it.parts[1] == _NAME_SERVICE)
            return self._unjoined(unknown[: self._limit + _JOINED])

        outbound, inbound = [], []
        for total in outside(Topic.OUTBOUND, Order.RAREST):
            peer, port, program = total.parts
            title = endpoint(peer, int(port) if port else None)
            outbound.append(self._row(total, title, f"outbound, from {program}", Direction.BACKWARD))
        for total in outside(Topic.INBOUND, Order.COMMONEST):
            peer, port, program = total.parts
            detail = f"inbound, to {program}" + (f" on port {port}" if port else "")
            inbound.append(self._row(total, peer, detail, Direction.FORWARD, f"ip:{peer}"))
        return [row for row in chain.from_iterable(zip_longest(outbound, inbound)) if row]

    def rare_programs(self) -> list[OverviewRow]:
        return [self._row(it, it.subject, "", Direction.BACKWARD) for it in self._rare(Topic.PROGRAM)]

    def rare_pairs(self) -> list[OverviewRow]:
        totals = (it for it in self._rare(Topic.PAIR) if len(set(it.parts)) > 1)
        return [self._row(it, " → ".join(it.parts), "", Direction.BACKWARD) for it in totals]

    def new_executables(self) -> list[OverviewRow]:
        """Lists each path once. What was run comes before what was not, and installed programs come last."""
        totals = self._totals(Topic.EXECUTABLE, Order.LATEST, _CANDIDATES)
        by_path: dict[str, Total] = {}
        for total in sorted(totals, key=lambda it: (_is_installed(it.parts[0]), not it.subject.endswith("run"))):
            by_path.setdefault(total.parts[0], total)
        return self._files(by_path.values())

    def startup_files(self) -> list[OverviewRow]:
        return self._files(self._totals(Topic.STARTUP, Order.LATEST))

    def hosts(self) -> list[OverviewRow]:
        totals = self._summary.totals(Topic.ACTIVITY, self._scope, Order.COMMONEST, _MOST_HOSTS, by_host=True)
        programs = {it.host: it.times for it in totals if it.subject == Activity.PROGRAMS}
        spans: dict[str, Total] = {}
        for it in totals:
            known = spans.get(it.host, it)
            spans[it.host] = max(it, known, key=lambda total: total.last)._replace(first=min(it.first, known.first))
        return [
            self._row(it._replace(times=programs.get(it.host, 0)), self._host_name(it), "", Direction.BACKWARD)
            for it in sorted(spans.values(), key=lambda it: (-programs.get(it.host, 0), it.host))
        ]

    def users(self) -> list[OverviewRow]:
        rows = []
        for total in self._totals(Topic.USER, Order.COMMONEST):
            name, uid = total.parts
            rows.append(self._row(total, name, f"uid {uid}" if uid != name else "", Direction.FORWARD, f"user:{uid}"))
        return rows

    def sessions(self) -> list[OverviewRow]:
        totals = self._totals(Topic.SESSION, Order.COMMONEST)
        return [
            self._row(
                it,
                f"session {it.subject.rpartition('/')[2]}",
                self._who(it),
                Direction.FORWARD,
                f"session:{it.subject}",
            )
            for it in totals
        ]

    def _unjoined(self, peers: list[Total]) -> list[Total]:
        """Leaves out the peers at which a monitored host took the connection. An audit log omits a host's address."""
        sockets, joiner = self._reader.load(total.node for total in peers), Joiner(self._reader)
        joiner.load(sockets)
        joined = {socket.facts.remote_ip or socket.facts.dns for socket in sockets if joiner.joins(socket)}
        return [total for total in peers if total.parts[0] not in joined]

    def _who(self, session: Total) -> str:
        facts = next((node.facts for node in self._reader.load([session.node])), None)
        if facts is None or facts.login_uid is None:
            return ""
        named = facts.user and facts.uid == facts.login_uid and facts.user.decode(errors="backslashreplace")
        return named or f"uid {facts.login_uid}"

    def _rare(self, topic: Topic) -> list[Total]:
        """Returns what seldom happened, and first what involves a program that is not installed."""
        totals = (it for it in self._totals(topic, Order.RAREST, _CANDIDATES) if it.times <= _RARE)
        return sorted(totals, key=lambda it: all(map(_is_installed, it.parts)))

    def _files(self, totals: Iterable[Total]) -> list[OverviewRow]:
        return [self._row(it, it.parts[0], it.parts[1], Direction.BACKWARD) for it in totals]

    def _totals(self, topic: Topic, order: Order, spare: int = 1, *, by_host: bool = False) -> list[Total]:
        return self._summary.totals(topic, self._scope, order, self._limit + spare, by_host=by_host)

    def _host_name(self, total: Total) -> str:
        return self._hosts[total.host].name if total.host in self._hosts else total.host

    def _row(self, total: Total, title: str, detail: str, direction: Direction, selector: str = "") -> OverviewRow:
        return OverviewRow(
            title=title,
            detail=detail or None,
            count=total.times,
            host=self._host_name(total),
            hosts=total.hosts,
            first=format_time(total.first),
            last=format_time(total.last),
            selector=selector or f"id:{total.node}",
            direction=direction,
        )


def _is_installed(program: str) -> bool:
    """A bare name, which is all that some logs give, says nothing either way."""
    return "/" not in program or (
        place_of(program.encode(), Role.LIBRARY) is not None
        and program.startswith(("/usr/", "/bin/", "/sbin/", "/lib"))
    )
