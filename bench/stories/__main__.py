"""Usage: python -m bench.stories score, or first python -m bench.stories record FOLDER for runs of your own.

Recording needs the Debian packages in bench/stories/packages.txt, which tools/setup leaves out: one is an SSH server.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from bench.stories import GROUPS, UNSEEN, recorder, report
from bench.stories.evidence import Evidence
from bench.stories.product import Product
from bench.stories.runs import COMMITTED, Run, Source, runs_in
from bench.stories.scoring import Score, Scorer

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)

Folder = Annotated[Path, typer.Argument(help="By default the committed runs.")]
Stories = Annotated[list[str] | None, typer.Option("--story", help=f"A story, or one of {', '.join(GROUPS)}.")]
Sources = Annotated[list[Source] | None, typer.Option("--source", help="By default all.")]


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
    """Hold traces against the truth, by default on the tuning half. Of the unseen half only totals are printed."""
    scores: list[Score] = []
    for run in _runs(folder, stories or ["tuning"]):
        evidence = Evidence(run)
        for source in sources or Source:
            with TemporaryDirectory() as data:
                product = Product(Path(data))
                product.run("import", *run.files(source))
                scores += Scorer(run, source, evidence, product).scores(*["--all"] * exact)
    seen = [score for score in scores if score.run.story not in UNSEEN]
    groups = {score.run.story: [score.run.story] for score in seen} | {name: [*GROUPS[name]] for name in GROUPS}
    rows = [
        [name, source, *report.trace_figures(own)]
        for name, members in groups.items()
        for source in Source
        if (own := [score for score in scores if score.run.story in members and score.source is source])
    ]
    print(*(line for score in seen for line in report.misses(score)), "", sep="\n")
    print(report.table(("Stories", "Source", *report.TRACE_COLUMNS), rows))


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
