"""Adds the commands that cron ran, and ties each new one to the edit of the crontab before it."""

from dataclasses import dataclass

from backtrail_graph.model.types import Facts
from backtrail_ingest.logs.artifacts.formats.cron import CRONTABS
from backtrail_ingest.logs.artifacts.joins.commands import LoggedCommand, script_of
from backtrail_ingest.logs.artifacts.joins.host_graph import Basis, HostGraph, known
from backtrail_ingest.logs.artifacts.joins.recorded import SLACK, program_of
from backtrail_ingest.logs.artifacts.records import CrontabReload, ScheduledJob
from backtrail_ingest.stream.events import Object

_PACKAGED = (b"/etc/cron.", b"/usr/lib/", b"/usr/libexec/", b"debian-sa1")  # marks of the jobs in /etc/cron.d
_NEW_SINCE_EDIT = "the command first ran after this crontab was changed"


@dataclass
class _Series:
    """The runs of one command that no sensor saw. They share a node, since a job may run every minute for years."""

    first: ScheduledJob
    last: int
    count: int = 0


class ScheduledJobs:
    def __init__(self, graph: HostGraph) -> None:
        self._graph = graph
        self._edited: dict[bytes | None, Object] = {}  # each account's changed crontab, the latest last
        self._crontab_of: dict[tuple[bytes, bytes], Object | None] = {}  # by account and command
        self._series: dict[tuple[bytes, bytes], _Series] = {}

    def note_edit(self, account: bytes | None, crontab: Object) -> None:
        self._edited.pop(account, None)
        self._edited[account] = crontab

    def note_reload(self, reload: CrontabReload) -> None:
        paths = [reload.path, *(folder + reload.account for folder in CRONTABS if reload.account)]
        # The edit's own line may have made the node, under either folder.
        crontab = self._edited.get(reload.account) if reload.account else None
        self.note_edit(reload.account, crontab or self._graph.file(paths, reload.time))

    def add(self, job: ScheduledJob) -> None:
        graph, key = self._graph, (job.account, job.command)
        is_packaged = any(mark in job.command for mark in _PACKAGED)
        edited = (file for account, file in reversed(self._edited.items()) if account in (None, job.account))
        crontab = self._crontab_of.setdefault(key, None if is_packaged else next(edited, None))
        images = graph.recorded.images(job.pid, b"", job.time - SLACK, job.time + SLACK)
        if not images:
            series = self._series.setdefault(key, _Series(job, job.time))
            series.last, series.count = job.time, series.count + 1
            return
        seen = next((it for it in images if not (program_of(it) or b"").startswith(b"cron")), images[-1])
        if not seen.facts.argv:
            graph.describe(known(seen), seen.first_seen, Facts(argv=[b"/bin/sh", b"-c", job.command]))
        if crontab:
            graph.flow("read", crontab, known(seen), seen.first_seen, Basis(job.origin, _NEW_SINCE_EDIT, True))

    def close(self) -> None:
        graph = self._graph
        for key, series in self._series.items():
            job, times = series.first, series.count
            facts = Facts(user=job.account, uid=0 if job.account == b"root" else None)
            cron = graph.process(("cron", key), job.time, facts.overlaid(Facts(pid=job.pid, comm=b"cron")))
            if crontab := self._crontab_of[key]:
                basis = Basis(job.origin, _NEW_SINCE_EDIT, True)
                graph.flow("read", crontab, cron, job.time, basis, last=series.last, count=times)
            facts.cwd = b"~"
            basis = Basis(job.origin, f"cron ran it {times:,} times" if times > 1 else None)
            LoggedCommand(graph, job.time, facts, basis, series.last, times).add(cron, script_of(job.command))
