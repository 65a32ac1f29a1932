"""The quality benchmark on its committed runs, and its scorer on views whose faults are known."""

import pytest

from bench.stories import TUNING
from bench.stories.evidence import Evidence, unfolded_part
from bench.stories.holdings import Holdings
from bench.stories.product import Product
from bench.stories.runs import COMMITTED, Run, Source, runs_in
from bench.stories.scoring import Scorer
from bench.stories.truth import Step

RUNS = {run.story: run for run in runs_in(COMMITTED)}

# The default view folds this input of tar into a group with its many others.
FOLDED = {"archive_upload": [Step("orders", "tar")]}

# The host's name for a file that a container wrote through a mount is not recorded, so this starts from the writer.
UNNAMED = {"container_api": [Step("wget", "keys")]}


@pytest.mark.parametrize("story", TUNING)
def test_the_collectors_recording_shows_the_true_steps_and_entry_point(story, tmp_path):
    run, product = Run(COMMITTED / f"{story}-1"), Product(tmp_path)
    product.run("import", *run.recordings)
    scorer = Scorer(run, Source.COLLECTOR, Evidence(run), product)
    default, exact = scorer.scores(), scorer.scores("--all")

    unnamed = UNNAMED.get(story, [])
    assert [step for s in exact for step in s.missed] == unnamed
    assert [step for s in default for step in s.missed if step not in FOLDED.get(story, [])] == unnamed
    assert {s.rank for s in default if s.trace.entry} == {1}
    assert max(s.nodes for s in exact) > 2 * max(s.nodes for s in default)
    assert max(s.nodes for s in default) <= 100


@pytest.fixture(scope="module")
def evidence():
    return Evidence(RUNS["web_shell"])


@pytest.fixture(scope="module", params=[Source.COLLECTOR, Source.FULL])
def view(request, tmp_path_factory):
    run, product = RUNS["web_shell"], Product(tmp_path_factory.mktemp("data"))
    product.run("import", *run.files(request.param))
    return product.trace("backward", run.truth.traces[0].select, "--all")


def test_only_the_intruders_own_nodes_play_a_role(evidence):
    assert {role: len(nodes) for role, nodes in evidence.cast.items() if len(nodes) != 1} == {}


def test_a_step_needs_its_link_and_both_ends_unfolded(evidence, view):
    step, [page] = Step("page", "server"), [node for node in view.nodes if evidence.plays(node, "page")]
    assert evidence.shows(unfolded_part(view), step)
    assert not evidence.shows(unfolded_part(view), Step("drop", "page"))

    unlinked = view.model_copy(update={"edges": [edge for edge in view.edges if edge.source != page.id]})
    assert not evidence.shows(unfolded_part(unlinked), step)

    nodes = [node.model_copy(update={"kind": "group"}) if node is page else node for node in view.nodes]
    assert not evidence.shows(unfolded_part(view.model_copy(update={"nodes": nodes})), step)


def test_a_step_passes_only_the_programs_that_it_names(evidence, view):
    assert not evidence.shows(unfolded_part(view), Step("page", "shell"))
    assert evidence.shows(unfolded_part(view), Step("page", "shell", through=("python3*",)))


def test_a_log_of_execve_holds_starts_and_what_command_lines_state(evidence):
    run = RUNS["web_shell"]
    held = Holdings(run, Source.EXECVE, evidence).steps(run.truth.traces[0])
    assert {(step.source, step.target) for step in held} == {
        *(("server", "shell"), ("shell", "cat"), ("shell", "curl")),
        *(("token", "cat"), ("cat", "curl"), ("curl", "drop")),
    }


def test_the_intruders_files_and_processes_are_told_from_the_servers(evidence):
    own = {role for role in evidence.cast if evidence.is_intruders(evidence.players(role)[0])}
    assert own == {"page", "first shell", "id", "shell", "cat", "curl"}
