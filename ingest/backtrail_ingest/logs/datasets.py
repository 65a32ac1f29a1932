"""Lists and deletes what imports have added."""

from collections import defaultdict
from dataclasses import dataclass
from tempfile import TemporaryFile

from backtrail_graph.errors import NoMatchError
from backtrail_graph.model.imports import UNFINISHED
from backtrail_graph.model.runs import BUILD_PREFIX, LIVE, Run
from backtrail_graph.model.text import decode_escaped
from backtrail_graph.store import Store
from backtrail_ingest.logs.builds import Builder
from backtrail_ingest.logs.evidence.catalog import (
    NETWORK,
    SourceFile,
    imported_files,
    remove_files,
    save_files,
    source_files,
)
from backtrail_ingest.logs.evidence.lock import import_lock
from backtrail_ingest.logs.progress import Progress
from backtrail_ingest.logs.report import REPORTS, Report
from backtrail_ingest.logs.run import Detector
from backtrail_ingest.logs.sinks import StoreSink
from backtrail_ingest.logs.tally import Tally


@dataclass(frozen=True)
class Dataset:
    name: str
    hosts: list[str]
    formats: list[str]
    flows: int
    first: int
    last: int
    imported: int
    complete: bool


def datasets(store: Store) -> list[Dataset]:
    """Returns the datasets, the most recently imported first."""
    runs: defaultdict[str, list[Run]] = defaultdict(list)
    for run in store.runs():
        if run.dataset != LIVE and not run.dataset.startswith(BUILD_PREFIX):
            runs[run.dataset].append(run)
    logs: defaultdict[str, list[SourceFile]] = defaultdict(list)
    for file in imported_files(store.metadata):
        if file.text:
            logs[file.dataset].append(file)
    unfinished = store.metadata.namespace(UNFINISHED)
    listed = (_dataset(name, runs[name], logs[name], unfinished.get(name)) for name in {*runs, *logs, *unfinished})
    return sorted(listed, key=lambda dataset: (-dataset.imported, dataset.name))


def _dataset(name: str, runs: list[Run], logs: list[SourceFile], unfinished_since: str | None) -> Dataset:
    # A log that was followed again has a second run with the same beginning.
    flows = {(r.writer.host, r.writer.source, r.first): r.flows for r in sorted(runs, key=lambda run: run.flows)}
    parts = [part for file in logs for part in file.parts]
    imported = max([*(run.applied_at for run in runs), *(file.imported for file in logs), int(unfinished_since or 0)])
    spans = [*((run.first, run.last) for run in runs), *((part.first, part.last) for part in parts if part.first)]
    return Dataset(
        name,
        sorted({*(decode_escaped(run.writer.name) for run in runs), *(part.host for part in parts)}),
        sorted({*(run.writer.source for run in runs), *(part.format for part in parts)}),
        sum(flows.values()) + sum({file.label: file.flows for file in logs}.values()),
        min((first for first, _ in spans), default=0),
        max((last for _, last in spans), default=0),
        imported,
        unfinished_since is None and all(file.built for file in logs),
    )


def delete_dataset(store: Store, name: str, detect: Detector | None = None) -> None:
    """Removes a dataset and its lines, and rebuilds its hosts from the files that remain."""
    known = {dataset.name: dataset for dataset in datasets(store)}
    if name not in known:
        raise NoMatchError(f"no dataset is called {name!r}; known datasets: {', '.join([*known][:10]) or 'none'}")
    metadata, tally = store.metadata, Tally(Report())
    with import_lock(metadata), TemporaryFile() as scratch:
        metadata.put(UNFINISHED, {name: str(known[name].imported)})
        files = source_files(metadata)
        own, others = [it for it in files if it.dataset == name], [it for it in files if it.dataset != name]
        replayed = [file for file in others if not file.sent]
        changed = {host for file in own for host in file.hosts} | {host.lower() for host in known[name].hosts}
        # A network sensor's logs add to the connections of every host.
        stale = [file for file in replayed if file.text and (NETWORK in changed or file.hosts & changed)]
        for file in stale:
            file.built = False
        save_files(metadata, stale)
        remove_files(metadata, own, others)
        for run in (run for run in store.runs() if run.dataset == name):
            tally.widen(run.writer.host, run.first, run.last)
        store.delete_dataset(name)
        Builder(store, StoreSink(store), tally, Progress(), scratch).rebuild(replayed, changed, {})
        if detect:
            detect(store, tally.spans)
        metadata.remove(REPORTS, name)
        metadata.remove(UNFINISHED, name)
