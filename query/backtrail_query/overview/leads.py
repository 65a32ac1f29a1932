"""The short overview with which an import ends. It needs no tracing, so it loads much sooner than the whole one."""

from collections.abc import Collection

from backtrail_graph.hosts import load_hosts
from backtrail_graph.summary.tallies import Scope
from backtrail_graph.tracking.reader import Reader
from backtrail_query.overview.lists import Lists
from backtrail_query.overview.schemas import OverviewRow

LEADS = ("logins", "failures", "privilege_changes", "peers", "new_executables", "startup_files", "rare_programs")

_MOST_LEADS = 3


def leads(reader: Reader, hosts: Collection[str], first: int, last: int) -> dict[str, list[OverviewRow]]:
    """Returns the first rows of the lists that most often hold a lead, for the named hosts and a span of time."""
    known = load_hosts(reader.store)
    scope = Scope(first, last, [host.id for host in known.values() if host.name in hosts])
    lists = Lists(reader, known, scope, _MOST_LEADS)
    return {name: getattr(lists, name)()[:_MOST_LEADS] for name in LEADS}
