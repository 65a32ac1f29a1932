"""Restores what a trace needs: it traces, loads the hours to which the answer leads, and traces again."""

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from backtrail_graph.errors import NoMatchError
from backtrail_graph.hosts import hosts_named
from backtrail_graph.model.text import decode_escaped
from backtrail_graph.model.times import format_time
from backtrail_graph.model.types import TIME_MAX, Direction
from backtrail_graph.store import Store
from backtrail_graph.summary.tallies import HOUR
from backtrail_graph.trace import Question
from backtrail_graph.tracking.find import matches
from backtrail_graph.tracking.reader import Deadline, Reader
from backtrail_graph.tracking.selectors import Selector
from backtrail_ingest.archive.catalog import Catalog
from backtrail_ingest.archive.index import Part
from backtrail_ingest.archive.restoring import Restorer, kept_from
from backtrail_ingest.archive.storage import ArchiveStorage
from backtrail_query.history.needs import HostHour, Needs, Planner, can_search_for
from backtrail_query.history.schemas import Phase, RestoredHour, RestoreStatus

_TRACE_SECONDS = 60
_MOST_MATCHES = 1_000
_HOURS_PER_ROUND = 8  # what these show may change which others are needed


def restore(
    like: Reader, storage: ArchiveStorage, question: Question, most_hours: int, tell: Callable[[RestoreStatus], None]
) -> RestoreStatus:
    """Loads up to so many hours into the store of `like`, whose masking and limit of edges each trace has too.

    `tell` gets the status at each step, and may raise to stop. What was loaded stays, and is not loaded again.
    """
    with TemporaryDirectory(prefix="backtrail-index-") as scratch:
        return _Restore(like, storage, Path(scratch), question, tell).run(most_hours)


class _Restore:
    def __init__(
        self,
        like: Reader,
        storage: ArchiveStorage,
        scratch: Path,
        question: Question,
        tell: Callable[[RestoreStatus], None],
    ) -> None:
        self._like, self._question, self._tell = like, question, tell
        self._store: Store = like.store
        self._status = RestoreStatus()
        self._report("indexing", None)
        self._kept_from = kept_from(self._store)
        self._catalog = Catalog(storage, scratch, self._kept_from.__getitem__, partial(self._report, "indexing"))
        self._restorer = Restorer(self._store, self._catalog, self._kept_from)
        self._planner = Planner(self._catalog, question, partial(self._report, "searching"))

    def run(self, most_hours: int) -> RestoreStatus:
        starts, status = Needs(), self._status
        for selector in self._question.selector.parts or [self._question.selector]:
            starts.add(self._starts(selector))
        lacking = self._lacking(starts.hours)
        self._load(dict(islice(lacking.items(), most_hours)))
        while True:
            self._report("tracing", None)
            needs = self._planner.for_trace(self._reader())
            lacking = self._lacking(needs.hours | starts.hours)
            room = min(most_hours - len(status.hours), _HOURS_PER_ROUND)
            if not lacking or room <= 0:
                break
            self._load(dict(islice(lacking.items(), room)))
        status.hours_left = len(lacking)
        status.hours_passed_over = len(self._lacking(needs.passed_over - lacking.keys()))
        status.state, status.phase, status.fraction = "done", None, None
        return status

    def _reader(self) -> Reader:
        like = self._like
        deadline = Deadline(_TRACE_SECONDS) if like.deadline.seconds < float("inf") else Deadline()
        return Reader(self._store, deadline, masked=like.masked, most_edges=like.most_edges)

    def _starts(self, selector: Selector) -> list[Part]:
        """Returns the parts that hold the selector's matches, unless the graph has the one match that is wanted."""
        question = self._question
        every = question.selector.names_many if question.every is None else question.every
        named = self._hosts_named(question.host) if question.host else None
        backward = question.direction is Direction.BACKWARD
        born_by = question.at if backward and question.at is not None else TIME_MAX
        hosts: set[str] = set()
        with suppress(NoMatchError):
            found = matches(self._reader(), selector, hosts=named, born_by=born_by)
            hosts = {node.host for node in islice(found, _MOST_MATCHES)}
        if not hosts and not can_search_for(selector):
            advice = "the archive is searched by a whole path, program, address, name, hash, pid, flow or id"
            raise NoMatchError(f"nothing in the graph matches {selector.text!r}, and {advice}")
        if hosts and not selector.keys:
            return []
        if hosts and not every and (question.at is None or all(question.at >= self._kept_from[it] for it in hosts)):
            return []
        return self._planner.for_selector(selector, self._catalog.hosts if named is None else named, every)

    def _hosts_named(self, name: str) -> list[str]:
        """The archive may hold hosts that the graph has never had."""
        parts = self._catalog.parts(self._catalog.hosts)
        archived = {it.host for it in parts if name.lower() in (it.host, decode_escaped(it.name).lower())}
        try:
            return sorted(archived.union(hosts_named(self._store, name)))
        except NoMatchError:
            if archived:
                return sorted(archived)
            raise

    def _lacking(self, hours: Collection[HostHour]) -> dict[HostHour, list[Part]]:
        """Returns the parts of these hours that the graph lacks, in the order of the hours."""
        lacking: dict[HostHour, list[Part]] = {hour: [] for hour in hours}
        for part in self._catalog.parts({hour.host for hour in hours}):
            if (hour := HostHour(part.host, part.hour)) in lacking and not self._restorer.has(part):
                lacking[hour].append(part)
        return {hour: parts for hour, parts in lacking.items() if parts}

    def _load(self, hours: dict[HostHour, list[Part]]) -> None:
        if not hours:
            return
        self._report("loading", 0)
        parts = sorted((part for own in hours.values() for part in own), key=lambda part: part.first)
        self._restorer.load(parts, partial(self._report, "loading"))
        self._status.warnings = self._restorer.warnings
        self._status.hours += (
            RestoredHour(host=decode_escaped(own[-1].name), host_id=host, hour=format_time(hour * HOUR))
            for (host, hour), own in hours.items()
        )

    def _report(self, phase: Phase, fraction: float | None) -> None:
        self._status.phase, self._status.fraction = phase, fraction
        self._tell(self._status)
