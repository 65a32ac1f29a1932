"""Puts the impact list together: gravest kind first, each item once, and long runs of like items as counted groups."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from backtrail_graph.model.operations import ATTEMPTS
from backtrail_graph.model.text import decode_escaped, short_name
from backtrail_graph.model.types import Edge, Kind
from backtrail_graph.ranking import roles
from backtrail_graph.ranking.impact.connections import connection_impact, peer_of
from backtrail_graph.ranking.impact.files import FileImpact
from backtrail_graph.ranking.impact.footprint import Category, Footprint, Impact
from backtrail_graph.ranking.impact.processes import process_impact
from backtrail_graph.ranking.visits import SearchResult
from backtrail_graph.tracking.reader import Reader

MOST_PER_CATEGORY = 100
_DEEPEST_GROUP = 8


class Effects(NamedTuple):
    items: list[Impact]
    unread: set[str]  # the story's processes whose flows were too many to read


def impact(found: SearchResult, most_inputs: int) -> Effects:
    footprint = Footprint(found, most_inputs)
    files = FileImpact(footprint)
    implants = {
        process.id: file
        for process in footprint.own
        for _, file in footprint.inputs_of(process)
        if file.id in files.run and roles.is_run_by(process, file)
    }
    items: dict[tuple[Category, str, str], Impact] = {}
    for item in chain(files.items(), connection_impact(footprint), process_impact(footprint, implants)):
        items.setdefault((item.category, item.node.host, _subject(item)), item)
    # A service's file or a victim's is no download, whatever its writer fetched meanwhile.
    others = {it.node.id for it in items.values() if it.category in (Category.SHARED_STATE, Category.DAMAGED)}
    kept = [it for it in items.values() if it.category is not Category.DOWNLOADED or it.node.id not in others]
    order = {category: rank for rank, category in enumerate(Category)}
    unread = footprint.unread | (found.own.keys() & (found.sampled.keys() | found.unexplored))
    return Effects(sorted(kept, key=lambda item: order[item.category]), unread)


def _subject(item: Impact) -> str:
    """Many connections to one peer are one item, as are a service's processes, and files that had one name in turn."""
    node = item.node
    if node.kind is Kind.SOCKET:
        return peer_of(node)
    if node.kind is Kind.PROCESS and item.category is Category.SHARED_STATE:
        return short_name(node)
    return decode_escaped(node.path) if node.path else node.id


def doubted_changes(
    reader: Reader, edges: Iterable[Edge], listed: Iterable[Impact], found: SearchResult
) -> list[Impact]:
    """Return the other files that an exact trace's edges change, which ranking does not hold to be the story's."""
    known = {item.node.id for item in listed} | {target for _, target in found.believed}
    items: dict[str, Impact] = {}
    for edge in edges:
        file = reader.node(edge.target)
        if file.kind is Kind.FILE and file.id not in known and edge.op not in ATTEMPTS and not roles.is_device(file):
            reason = f"{short_name(reader.node(edge.source))} changed it, on a path through something that others share"
            items.setdefault(file.id, Impact(file, Category.SHARED_STATE, reason, edge.source, edge))
    return list(items.values())


def grouped(items: list[Impact]) -> Iterator[Impact]:
    """Yield the items, with a long category's most alike ones as counted groups. What ran is always listed singly."""
    ran = {item.node.id for item in items if item.category is Category.CODE_RUN}
    for category in Category:
        own = [item for item in items if item.category is category]
        if len(own) > MOST_PER_CATEGORY and category is not Category.CODE_RUN:
            yield from (item for item in own if item.node.id in ran)
            own = [item for item in own if item.node.id not in ran]
        yield from _grouped(own) if len(own) > MOST_PER_CATEGORY else own


def _grouped(items: list[Impact]) -> Iterator[Impact]:
    """Group by ever higher folders until the groups fit, and open the smallest while there is room."""
    for depth in range(min(max(_folder(item).count("/") for item in items), _DEEPEST_GROUP), -1, -1):
        groups = _by_folder(items, depth)
        if len(groups) <= MOST_PER_CATEGORY // 2:
            break
    room = MOST_PER_CATEGORY - len(groups)
    for (_, name), members in sorted(groups.items(), key=lambda group: len(group[1])):
        room -= len(members) - 1
        if len(members) == 1 or room >= 0:
            yield from members
        else:
            yield members[0]._replace(group=(len(members), name))


def _folder(item: Impact) -> str:
    return posixpath.dirname(decode_escaped(item.node.path or b""))


def _by_folder(items: list[Impact], depth: int) -> dict[tuple[str, str], list[Impact]]:
    groups: defaultdict[tuple[str, str], list[Impact]] = defaultdict(list)
    for item in items:
        if item.node.path:
            name = f"files under {'/'.join(_folder(item).split('/')[: depth + 1]).rstrip('/')}/"
        else:
            name = "peers" if item.node.kind is Kind.SOCKET else f"runs of {short_name(item.node)}"
        groups[item.node.host, name].append(item)
    return groups
