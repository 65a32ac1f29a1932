"""The quality benchmark on its committed seed, and its scorer on views whose faults are known."""

import pytest

from backtrail_graph.model.types import Direction
from backtrail_graph.stores import open_store
from backtrail_graph.trace import Question
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.selectors import parse_selector
from backtrail_query.service import trace_view
from bench.stories import HELD_OUT, TUNING
from bench.stories.evidence import Evidence
from bench.stories.runs import COMMITTED, Run
from bench.stories.scoring import Method, score, unfolded_part
from bench.stories.truth import Step

# The default view folds this input of tar into a group with its many others.
FOLDED = {"archive_upload": [Step("orders", "tar")]}


@pytest.mark.parametrize("story", TUNING + HELD_OUT)
def test_a_story_is_wholly_recorded_and_its_true_steps_and_entry_point_are_shown(story):
    scores = score(Run(COMMITTED / f"{story}-1"))
    default, exact, reachable = ([s for s in scores if s.method is method] for method in Method)

    assert [s.missed for s in exact + reachable if s.missed] == []
    assert [step for s in default for step in s.missed if step not in FOLDED.get(story, [])] == []
    assert {s.rank for s in default if s.trace.entry} == {1}
    assert max(s.nodes for s in exact) > 300
    assert max(s.nodes for s in default) <= 100


@pytest.fixture
def web_shell(tmp_path):
    run = Run(COMMITTED / "web_shell-1")
    with open_store(tmp_path) as store:
        question = Question(parse_selector(run.truth.traces[0].select), Direction.BACKWARD, exact=True)
        yield Evidence(run, store), trace_view(Reader(store), question)


def test_only_the_intruders_own_nodes_play_a_role(web_shell):
    evidence, _ = web_shell
    assert {role: len(nodes) for role, nodes in evidence.cast.items() if len(nodes) != 1} == {}


def test_a_step_needs_its_link_and_both_ends_unfolded(web_shell):
    evidence, view = web_shell
    step, [token] = Step("token", "cat"), evidence.cast["token"]
    assert evidence.shows(unfolded_part(view), step)
    assert not evidence.shows(unfolded_part(view), Step("cat", "token"))

    unlinked = view.model_copy(update={"edges": [edge for edge in view.edges if edge.source != token]})
    assert not evidence.shows(unfolded_part(unlinked), step)

    next(node for node in view.nodes if node.id == token).kind = "group"
    assert not evidence.shows(unfolded_part(view), step)


def test_a_step_passes_only_the_programs_that_it_names(web_shell):
    evidence, view = web_shell
    assert not evidence.shows(unfolded_part(view), Step("token", "curl"))
    assert evidence.shows(unfolded_part(view), Step("token", "curl", through=("cat",)))
