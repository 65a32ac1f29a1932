"""Usage: python -m bench.stories score|detect|cost, on the committed runs or on a FOLDER that `record` has filled.

Recording needs the Debian packages in bench/stories/packages.txt, which tools/setup leaves out: one is an SSH server.
"""

import itertools
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, TypeVar

import typer

from bench.stories import GROUPS, UNSEEN, recorder, report
from bench.stories.cost import COST_COLUMNS, cost_rows
from bench.stories.evidence import Evidence
from bench.stories.incidents import Finding, add_sigma, finding
from bench.stories.product import Product
from bench.stories.runs import COMMITTED, Run, Source, runs_in
from bench.stories.scoring import Score, Scorer

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)

Folder = Annotated[Path, typer.Argument(help="By default the committed runs.")]
Stories = Annotated[list[str] | None, typer.Option("--story", help=f"A story, or one of {', '.join(GROUPS)}.")]
Sources = Annotated[list[Source] | None, typer.Option("--source", help="By default all.")]
Sigma = Annotated[Path | None, typer.Option(help="A folder of Sigma rules, such as a clone of SigmaHQ.")]
Result = TypeVar("Result", bound=Score | Finding)


@app.command()
def record(folder: Path, stories: Stories = None, seed: list[int] | None = None) -> None:
    """Record the runs that FOLDER lacks. Install the Debian packages in bench/stories/packages.txt first."""
    recorder.record(folder, [f"{story}-{number}" for number in seed or [1] for story in _chosen(stories or [*GROUPS])])


@app.command()
def score(
    folder: Folder = COMMITTED,
    stories: Stories = None,
    sources: Sources = None,
    exact: Annotated[bool, typer.Option("--all", help="Score `trace --all`, which shows what the graph has.")] = False,
) -> None:
    """Hold traces against the truth, by default on the tuning set. Of the unseen stories only totals are printed."""
    scores = [
        score
        for run, source, evidence, product in _imports(_runs(folder, stories or ["tuning"]), sources)
        for score in Scorer(run, source, evidence, product).scores(*["--all"] * exact)
    ]
    _print(scores, report.misses, report.TRACE_COLUMNS, report.trace_figures)


@app.command()
def detect(folder: Folder = COMMITTED, stories: Stories = None, sources: Sources = None, sigma: Sigma = None) -> None:
    """Hold incidents against the truth, by default of the tuning set and ordinary work; with --sigma, its own."""
    with TemporaryDirectory() as prepared:
        if sigma:
            add_sigma(Product(Path(prepared)), sigma, alone=True)
        runs = _runs(folder, stories or ["tuning", "ordinary"])
        findings = [finding(*imported) for imported in _imports(runs, sources, Path(prepared))]
    _print(findings, report.wrong_incidents, report.INCIDENT_COLUMNS, report.incident_figures)


@app.command()
def cost(
    folder: Folder = COMMITTED,
    stories: Stories = None,
    sources: Sources = None,
    sigma: Sigma = None,
    megabytes: Annotated[float, typer.Option(help="Import made-up long logs of this size, and not the stories.")] = 0,
    repeats: Annotated[int, typer.Option(min=1, help="Take the least time of this many.")] = 3,
) -> None:
    """Measure what detections add to an import's CPU time."""
    runs = _runs(folder, stories or [*GROUPS])
    print(report.table(COST_COLUMNS, [*cost_rows(runs, sources or [*Source], megabytes, sigma, repeats)]))


def _imports(
    runs: list[Run], sources: list[Source] | None, prepared: Path | None = None
) -> Iterator[tuple[Run, Source, Evidence, Product]]:
    """Imports each run from each source into data of its own, which starts as a copy of `prepared`."""
    for run in runs:
        evidence = Evidence(run)
        for source in sources or Source:
            with TemporaryDirectory() as data:
                if prepared:
                    shutil.copytree(prepared, data, dirs_exist_ok=True)
                product = Product(Path(data))
                product.run("import", *run.files(source))
                yield run, source, evidence, product


def _print(
    results: list[Result],
    faults: Callable[[Result], Iterator[str]],
    columns: Sequence[str],
    figures: Callable[[list[Result]], list[str]],
) -> None:
    """Prints each fault and each story's figures, except of the unseen stories, and then the totals."""
    seen = [result for result in results if result.run.story not in UNSEEN]
    groups = {result.run.story: [result.run.story] for result in seen} | {name: [*GROUPS[name]] for name in GROUPS}
    rows = []
    for (name, members), source in itertools.product(groups.items(), Source):
        if own := [result for result in results if result.run.story in members and result.source is source]:
            rows.append([name, source, *figures(own)])
    print(*(line for result in seen for line in faults(result)), "", sep="\n")
    print(report.table(("Stories", "Source", *columns), rows))


def _runs(folder: Path, names: list[str]) -> list[Run]:
    if runs := [run for run in runs_in(folder) if run.story in _chosen(names)]:
        return runs
    raise typer.BadParameter(f"{folder} holds no run of these stories")


def _chosen(names: list[str]) -> list[str]:
    known = [story for group in GROUPS.values() for story in group]
    stories = [story for name in names for story in GROUPS.get(name, [name])]
    if unknown := [story for story in stories if story not in known]:
        raise typer.BadParameter(f"there is no story {unknown[0]!r}; choose from {', '.join(known)}")
    return stories


app()
