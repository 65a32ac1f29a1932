"""What holds for every default view, on random hosts."""

import random

import networkx as nx
import pytest

from backtrail_graph.tracking.filters import Filters
from tests.support.scene import Scene, ask


def random_host(seed, steps=None):
    chance, scene = random.Random(seed), Scene()
    processes, things = [scene.process("/sbin/init")], [scene.file("/lib/libc.so")]
    for number in range(steps or chance.choice([30, 300, 1500])):
        process, thing = chance.choice(processes[-12:] + processes[:1]), chance.choice(things[-20:] + things[:1])
        match chance.randrange(9):
            case 0:
                processes.append(scene.fork(process))
            case 1:
                processes.append(scene.fork(process))
                processes.append(
                    scene.exec(
                        processes[-1], f"/bin/{chance.choice('abcdefgh')}", chance.choice("xyz") * chance.randrange(9)
                    )
                )
            case 2:
                things.append(scene.create(process, f"/srv/{chance.choice('ab')}/{number}"))
            case 3:
                things.append(chance.choice([scene.pipe, lambda n=number: scene.file(f"/data/{n}")])())
            case 4:
                near, far = ("10.0.0.1", 2000 + number), ("10.0.0.1", 80)
                things += [scene.connect(process, near, far), scene.accept(chance.choice(processes[:3]), far, near)]
            case 5 | 6:
                scene.read(process, thing, thread=chance.randrange(3))
            case _:
                scene.write(process, thing, thread=chance.randrange(3))
    return scene, [chance.choice(processes[:3]), chance.choice(processes), processes[-1]]


@pytest.mark.parametrize("seed", range(15))
def test_a_view_is_a_small_connected_part_of_the_exact_trace(store, seed):
    scene, starts = random_host(seed)
    scene.into(store)
    for start, direction, filters in (
        (start, direction, filters)
        for start in starts
        for direction in ("backward", "forward")
        for filters in (Filters(), Filters(depth=4, exclude=["/bin/a"]))
    ):
        question = store, direction, f"id:{scene.id(start)}"
        view, exact = ask(*question, filters=filters), ask(*question, filters=filters, exact=True)
        shown, groups = {node.id for node in view.nodes}, {group.fold.id: group.fold for group in view.story.groups}
        assert len(shown) + len(groups) <= 100
        assert shown | {member for fold in groups.values() for member in fold.members} <= {
            node.id for node in exact.nodes
        }
        drawn = nx.DiGraph(
            (edge.near(view.story.found.direction), edge.far(view.story.found.direction)) for edge in view.edges
        )
        drawn.add_node(view.start.id)
        assert nx.descendants(drawn, view.start.id) | {view.start.id} == shown | set(groups) == set(drawn)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("selector", ["ip:10.0.0.1", "exe:/bin/a", "file:/srv/*"])
def test_a_view_from_many_starts_is_a_small_part_of_the_exact_trace(store, seed, selector):
    random_host(seed, steps=300)[0].into(store)
    for direction in ("backward", "forward"):
        view, exact = (ask(store, direction, selector, every=True, exact=exact) for exact in (False, True))
        held = {node.id for node in view.nodes} | {it for group in view.story.groups for it in group.fold.members}
        assert len(view.nodes) + len(view.story.groups) <= 100
        copies = {edge.source for edge in exact.edges if edge.op == "exec"}
        assert {start.id for start in view.starts} - copies <= held <= {node.id for node in exact.nodes}
        assert {item.category for item in view.impact} <= {item.category for item in exact.impact}
