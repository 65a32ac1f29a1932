"""Runs a trace, and says where older events could carry it further."""

from dataclasses import replace
from typing import NamedTuple

from backtrail_graph.model.types import Node
from backtrail_graph.store import Window
from backtrail_graph.trace import Question, trace
from backtrail_graph.tracking.exact import track
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.steps import Stepper


class Frontier(NamedTuple):
    windows: list[Window]  # of the trace's nodes, the most believed first
    whole: set[str]  # the nodes of which every flow belongs to the answer
    blind_spots: list[Node]  # the sockets whose other end the graph lacks
    affected: list[Node]  # forward: what the impact list names


def frontier_of(reader: Reader, question: Question) -> Frontier:
    answer = trace(reader, replace(question, exact=False, list_each=True))
    assert answer.story
    found, stepper = answer.story.found, Stepper(reader, question.direction)
    if question.exact:
        bounds = list(track(stepper, answer.starts, question.at, question.filters).bounds.items())
    else:
        shown = {node.id for node in (*answer.starts, *answer.nodes, *(it.node for it in answer.impact))}
        visits = [it for table in (found.best, found.wires) for it in table.values() if it.node in shown]
        visits = sorted([*visits, *found.own.values()], key=lambda visit: -visit.weight)
        bounds = [(visit.location, visit.bound) for visit in visits]
    times: dict[str, int] = {}
    for location, bound in bounds:
        times[location.node] = max(times.get(location.node, bound.time), bound.time)
    wires = reader.load(location.node for location, _ in bounds if location.on_wire)
    stepper.joiner.load(wires)
    return Frontier(
        [stepper.window(node, time) for node, time in times.items()],
        set(times if question.exact else found.own),
        [socket for socket in wires if stepper.joiner.is_blind_spot(socket)],
        [item.node for item in answer.impact],
    )
