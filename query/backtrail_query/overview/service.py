"""Answers the overview from the store's tallies, for everything or for one host, user or session."""

from dataclasses import replace

from backtrail_graph.errors import NoMatchError
from backtrail_graph.hosts import hosts_named, load_hosts
from backtrail_graph.model.index_keys import digest, session_of
from backtrail_graph.model.times import format_time
from backtrail_graph.model.types import SECOND, TIME_MAX, Node
from backtrail_graph.summary.catching_up import catch_up
from backtrail_graph.summary.counting import login_key
from backtrail_graph.summary.tallies import HOUR, MOMENT, Activity, Order, Scope, Summary, Topic
from backtrail_graph.tracking.filters import Filters
from backtrail_graph.tracking.reader import Reader
from backtrail_query.incidents.schemas import IncidentQuery, IncidentSummary
from backtrail_query.incidents.service import incident_list
from backtrail_query.overview.leads import LEADS
from backtrail_query.overview.lists import Lists
from backtrail_query.overview.schemas import ActivityBucket, ActivityView, Overview, OverviewQuery
from backtrail_query.overview.sessions import commands_across_hops
from backtrail_query.params import References, Subject
from backtrail_query.serializers import node_views

_LISTS = (*LEADS, "refusals", "rare_pairs", "hosts", "users", "sessions")
_MOST_USERS = 100_000
_MOST_INCIDENTS = 1_000
_MOST_BUCKETS = 60
_STEPS = (
    *(n * MOMENT for n in (1, 3, 6, 30, 60)),
    *(n * HOUR for n in (1, 3, 6, 12, 24, 7 * 24, 30 * 24, 365 * 24, 3_650 * 24)),
)


def overview(reader: Reader, query: OverviewQuery, references: References) -> Overview:
    store = reader.store
    catch_up(store)
    span = Filters.parse(query.since, query.until, None, None)
    scope = Scope(max(span.since, 0), span.until, hosts_named(store, query.host) if query.host else None)
    commands = None
    if query.session:
        select = f"session:{query.session}" if query.session.isdigit() else query.session
        commands, _ = commands_across_hops(reader, Subject(select, references, host=query.host).node(reader))
        scope = replace(scope, hosts=None, sessions=list({digest(session_of(it) or "") for it in commands}))
    if query.user:
        scope = _of_user(store.summary, scope, query.user)

    lists = Lists(reader, load_hosts(store), scope, query.limit)
    rows = {name: getattr(lists, name)() for name in _LISTS}
    rows["incidents"] = _incidents(reader, query, scope)
    active = _span(store.summary, scope)
    return Overview(
        first=format_time(active[0]) if active else None,
        last=format_time(active[1]) if active else None,
        activity=_activity(store.summary, scope, *active) if active else ActivityView(step_seconds=1, buckets=[]),
        more=[name for name, found in rows.items() if len(found) > query.limit],
        commands=None if commands is None else node_views(reader, commands),
        **{name: found[: query.limit] for name, found in rows.items()},
    )


def _of_user(summary: Summary, scope: Scope, user: str) -> Scope:
    """Narrows the scope to what ran as the user, and what ran as anyone under the user's login."""
    known = summary.totals(Topic.USER, Scope(hosts=scope.hosts), Order.LATEST, _MOST_USERS, by_host=True)
    own = [total for total in known if user in total.parts]
    names = {user, *(name for total in own for name in total.parts)}
    scope = replace(scope, users=sorted(names), logins=[login_key(total.host, total.parts[1]) for total in own])
    ever = replace(scope, since=0, until=TIME_MAX)
    attempts = Topic.LOGIN, Topic.FAILURE, Topic.REFUSAL
    if not own and not any(summary.totals(topic, ever, Order.LATEST, 1) for topic in attempts):
        raise NoMatchError(f"no user called {user!r} has run a program or tried to sign in")
    return scope


def _incidents(reader: Reader, query: OverviewQuery, scope: Scope) -> list[IncidentSummary]:
    def is_in_scope(process: Node) -> bool:
        facts = process.facts
        if scope.sessions is not None and digest(session_of(process) or "") not in scope.sessions:
            return False
        names = {str(facts.uid), (facts.user or b"").decode(errors="backslashreplace")}
        logged_in = login_key(process.host, str(facts.login_uid)) in (scope.logins or ())
        return scope.users is None or logged_in or not names.isdisjoint(scope.users)

    narrowed = bool(query.user or query.session)
    limit = _MOST_INCIDENTS if narrowed else min(query.limit + 1, _MOST_INCIDENTS)
    wanted = IncidentQuery(host=query.host, since=query.since, until=query.until, limit=limit)
    found = incident_list(reader, wanted, quick=True)
    return [
        incident
        for incident in found.incidents
        if not narrowed or any(map(is_in_scope, reader.load(it.node.id for it in incident.detections)))
    ]


def _span(summary: Summary, scope: Scope) -> tuple[int, int] | None:
    totals = summary.totals(Topic.ACTIVITY, scope, Order.LATEST, len(Activity))
    if not totals:
        return None
    return max(scope.since, min(it.first for it in totals)), min(scope.until, max(it.last for it in totals))


def _activity(summary: Summary, scope: Scope, first: int, last: int) -> ActivityView:
    step = next(step for step in _STEPS if last // step - first // step < _MOST_BUCKETS)
    buckets = {at: ActivityBucket(at=format_time(at)) for at in range(first - first % step, last + 1, step)}
    within = replace(scope, since=first, until=last)
    for start, activity, times in summary.series(Topic.MOMENTS if step < HOUR else Topic.ACTIVITY, within, step):
        setattr(buckets[start], activity, times)
    return ActivityView(step_seconds=step // SECOND, buckets=list(buckets.values()))
