"""Renaming or moving a story's files, or adding unrelated work, changes neither its entry point nor its leftovers."""

from random import Random

import pytest

from bench.stories import ORDINARY, TUNING
from bench.stories.evidence import Evidence
from bench.stories.product import Product
from bench.stories.runs import COMMITTED, Source, runs_in
from bench.stories.scoring import NO_EFFECT, Scorer
from tests.bench.variations import Renaming, renameable, unrelated_work

pytestmark = pytest.mark.slow

RUNS = {run.story: run for run in runs_in(COMMITTED)}
WORK = [run for run in RUNS.values() if run.story in ORDINARY]
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 6))]


class Story:
    """A story from one source, with the questions that a responder would ask of it."""

    def __init__(self, run, source, evidence, data):
        self.files = run.files(source)
        self.paths = _paths(evidence, run.truth.roles)
        if source is Source.EXECVE:  # no command line names the table that crontab writes
            self.paths = {path for path in self.paths if not path.startswith("/var/spool/cron/")}
            self.paths = renameable(self.paths, self.files)
        self._leftovers = _paths(evidence, run.truth.leftovers)
        product = _imported(data, self.files)
        scores = Scorer(run, source, evidence, product).scores()
        self._questions = [score.asked for score in scores if score.holds_entry or score.leftovers]
        self.conclusions = self.conclude(product)

    def conclude(self, product, renamed=str):
        """Returns the first entry point of each backward trace, and the leftovers that each forward trace lists."""
        conclusions = []
        for question in self._questions:
            view = product.trace(*map(renamed, question))
            effects = product.nodes({item.node for item in view.impact if item.category not in NO_EFFECT})
            listed = {path for node in effects for path in node.paths or []}
            leftovers = {path for path in self._leftovers if renamed(path) in listed}
            conclusions.append(([entry.name for entry in view.entry_points[:1]], leftovers))
        return conclusions


def _paths(evidence, roles):
    return {path for role in roles for node in evidence.players(role) for path in node.paths or []}


def _imported(data, files):
    product = Product(data)
    product.run("import", "--no-detect", *files)
    return product


@pytest.fixture(
    scope="module", params=[*TUNING[:8], *(pytest.param(story, marks=pytest.mark.long) for story in TUNING[8:])]
)
def sources(request, tmp_path_factory):
    run = RUNS[request.param]
    evidence = Evidence(run)
    return {s: Story(run, s, evidence, tmp_path_factory.mktemp("data")) for s in (Source.COLLECTOR, Source.EXECVE)}


@pytest.mark.parametrize("source", [Source.COLLECTOR, Source.EXECVE])
@pytest.mark.parametrize("seed", SEEDS)
def test_the_names_of_files_do_not_matter(sources, source, seed, tmp_path):
    story = sources[source]
    renamed = Renaming(story.paths, Random(f"{seed} {sorted(story.paths)}"))
    product = _imported(tmp_path / "data", [renamed.copy(path, tmp_path) for path in story.files])
    assert story.conclude(product, renamed) == story.conclusions


@pytest.mark.parametrize("seed", SEEDS)
def test_unrelated_work_does_not_matter(sources, seed, tmp_path):
    story = sources[Source.COLLECTOR]
    random = Random(f"{seed} {sorted(story.paths)}")
    work = unrelated_work(random.choice(WORK).recordings[-1], random.choice(story.files), tmp_path)
    assert story.conclude(_imported(tmp_path / "data", [*story.files, work])) == story.conclusions
