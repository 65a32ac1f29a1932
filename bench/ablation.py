"""Usage: python -m bench.ablation [--source SOURCE]...

Leaves out each factor of ranking in turn, and prints what that costs on the tuning set of the stories. For a factor
that costs nothing there, it names the first of ranking's scenario tests that fails without it.
"""

from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, NamedTuple

import pytest
import typer

from backtrail_graph.ranking import factors
from bench.stories import TUNING, report
from bench.stories.evidence import Evidence
from bench.stories.product import Product
from bench.stories.runs import COMMITTED, Source, runs_in
from bench.stories.scoring import Scorer

_SCENARIOS = [
    "tests/graph/ranking",
    "tests/faults/test_answers.py",
    "--deselect=tests/graph/ranking/test_invariants.py",
]


class Errors(NamedTuple):
    steps_missed: int
    wrong_entries: int
    leftovers_missed: int
    wrong_clean_up: int
    nodes: int


class _FirstFailure:
    name = ""

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self.name = report.nodeid.rpartition("::")[2]


def main(source: Annotated[list[Source] | None, typer.Option(help="By default all.")] = None) -> None:
    with TemporaryDirectory() as folder:
        scorers = list(_scorers(Path(folder), source or list(Source)))
        whole = _errors(scorers)
        rows = []
        for name, table in vars(factors).items():
            for factor in list(table) if isinstance(table, list) else ():
                with _without(table, factor):
                    added = [now - before for now, before in zip(_errors(scorers), whole, strict=True)]
                    scenario = "" if any(count > 0 for count in added) else _failing_scenario() or "none"
                rows.append([name, factor.applies.__name__, *(f"{count:+d}" for count in added), scenario])
    print(f"With all factors: {whole}")
    print(report.table(("Table", "Without", *Errors._fields, "Fails"), rows))


def _scorers(folder: Path, sources: list[Source]) -> Iterator[Scorer]:
    latest = {run.story: run for run in runs_in(COMMITTED) if run.story in TUNING}
    for run in latest.values():
        evidence = Evidence(run)
        for source in sources:
            product = Product(folder / f"{run.story}-{source}")
            product.run("import", *run.files(source), "--no-detect")
            yield Scorer(run, source, evidence, product)


def _errors(scorers: list[Scorer]) -> Errors:
    scores = [score for scorer in scorers for score in scorer.scores()]
    return Errors(
        sum(len(score.missed) for score in scores),
        sum(score.holds_entry and score.rank != 1 for score in scores),
        sum(len(score.unlisted) for score in scores),
        sum(len(score.innocent) for score in scores),
        sum(score.nodes for score in scores),
    )


@contextmanager
def _without(table: list[factors.Factor[Any]], factor: factors.Factor[Any]) -> Iterator[None]:
    place = table.index(factor)
    del table[place]
    try:
        yield
    finally:
        table.insert(place, factor)


def _failing_scenario() -> str:
    failure = _FirstFailure()
    with redirect_stdout(StringIO()):
        pytest.main(["--exitfirst", "--quiet", *_SCENARIOS], plugins=[failure])
    return failure.name


if __name__ == "__main__":
    typer.run(main)
