"""Lists and deletes what imports have added."""

from collections import defaultdict
from dataclasses import dataclass

from backtrail_graph.errors import NoMatchError
from backtrail_graph.model.runs import LIVE, Run
from backtrail_graph.model.text import decode_escaped
from backtrail_graph.store import Store


@dataclass(frozen=True)
class Dataset:
    name: str
    hosts: list[str]
    formats: list[str]
    flows: int
    first: int
    last: int
    imported: int


def datasets(store: Store) -> list[Dataset]:
    """Returns the datasets, the most recently imported first."""
    runs: defaultdict[str, list[Run]] = defaultdict(list)
    for run in store.runs():
        if run.dataset != LIVE:
            runs[run.dataset].append(run)
    return sorted((_dataset(name, own) for name, own in runs.items()), key=lambda dataset: -dataset.imported)


def _dataset(name: str, runs: list[Run]) -> Dataset:
    # A log that was imported again has a second run with the same beginning.
    flows = {(r.writer.host, r.writer.source, r.first): r.flows for r in sorted(runs, key=lambda run: run.flows)}
    return Dataset(
        name,
        sorted({decode_escaped(run.writer.name) for run in runs}),
        sorted({run.writer.source for run in runs}),
        sum(flows.values()),
        min(run.first for run in runs),
        max(run.last for run in runs),
        max(run.applied_at for run in runs),
    )


def delete_dataset(store: Store, name: str) -> None:
    known = [dataset.name for dataset in datasets(store)]
    if name not in known:
        raise NoMatchError(f"no dataset is called {name!r}; known datasets: {', '.join(known[:10]) or 'none'}")
    store.delete_dataset(name)
