"""Opens a group, one page at a time."""

from collections import defaultdict
from typing import Annotated, NamedTuple

from msgspec import Meta
from msgspec.structs import replace

from backtrail_graph.errors import NoMatchError
from backtrail_graph.model.types import Direction, Edge, Kind, Node
from backtrail_graph.ranking.folding import Fold
from backtrail_graph.ranking.view import Group, Story
from backtrail_graph.tracking.hops import Position, hop


class GroupCursor(NamedTuple):
    members: Annotated[int, Meta(ge=0)] = 0  # how many of those that the search read were served
    position: Position | None = None  # how far the rest has been read from the store


class GroupPage(NamedTuple):
    members: list[str]
    edges: list[Edge]  # those that tie the members to the view
    next: GroupCursor | None


def unfold(story: Story, group_id: str, limit: int, after: GroupCursor | None) -> GroupPage:
    """Return the next members of a group, or the next hidden neighbours of a node in the view."""
    group = next((group for group in story.groups if group.fold.id == group_id), None)
    if hidden := story.hidden.get(group_id):
        group = Group(Fold(group_id, Kind.FILE, "", hidden), group_id, list(story.found.edges[group_id]))
    if not group:
        raise NoMatchError(f"this trace has no group {group_id[:40]!r}; ask for the trace again")
    fold, (served, position) = group.fold, after or GroupCursor()
    if served < len(fold.members) or not fold.rest:
        page = fold.members[served : served + limit]
        more = served + limit < len(fold.members) or fold.rest
        return GroupPage(page, _ties(story, group, page), GroupCursor(served + len(page)) if more else None)
    known = {*fold.members, *(node.id for node in story.nodes)}

    def is_member(_: Edge, far: Node) -> bool:
        return far.kind is fold.kind and far.id not in known

    edges, position = hop(story.found.stepper.reader, story.found.direction, fold.rest, is_member, limit, position)
    members = [edge.far(story.found.direction) for edge in edges]
    return GroupPage(members, edges, GroupCursor(served, position) if position else None)


def _ties(story: Story, group: Group, members: list[str]) -> list[Edge]:
    """A member that is reached only through nodes out of view hangs from the group's anchor, by an inferred edge."""
    direction, shown = story.found.direction, {node.id for node in story.nodes}
    reaching = defaultdict(list)
    for edge in group.edges:
        reaching[edge.far(direction)].append(edge)
    near = "target" if direction is Direction.BACKWARD else "source"
    ties = []
    for member in filter(reaching.__contains__, members):
        bridge = replace(reaching[member][0], **{near: group.anchor}, inferred=True, detail="through nodes out of view")
        ties += [edge for edge in reaching[member] if edge.near(direction) in shown] or [bridge]
    return ties
