"""What a forward trace's story did: the list from which a clean-up starts."""

from collections.abc import Iterator
from typing import NamedTuple

from backtrail_graph.model.operations import DECISIONS
from backtrail_graph.model.text import short_name
from backtrail_graph.model.types import TIME_MAX, Direction, Kind, Node
from backtrail_graph.ranking import path_classes
from backtrail_graph.ranking.search import SearchResult
from backtrail_graph.ranking.visits import Visit
from backtrail_graph.store import Window

MIN_IMPACT_WEIGHT = 0.45
_MOST_PROCESSES = 200
_READS_PER_PROCESS = 256
_MOST_PER_CATEGORY = 100
_CHANGES = {"create": "created", "write": "wrote", "rename": "renamed", "link": "linked", "map": "wrote"}
_ORDER = ("secret_read", "persistence", "data_sent", "file_left", "process_alive")


class Impact(NamedTuple):
    node: Node
    category: str
    reason: str
    actor: str | None  # the process that did it


def impact(found: SearchResult) -> tuple[list[Impact], int]:
    """The list, gravest kind first, and how many more items there were."""
    visits = sorted(
        (v for v in found.best.values() if v.weight >= MIN_IMPACT_WEIGHT), key=lambda v: (-v.weight, v.node)
    )
    items = [*_secrets(found, visits), *(item for visit in visits for item in _left(found, visit))]
    items = list({_subject(item): item for item in reversed(items)}.values())[::-1]
    by_category = [[item for item in items if item.category == category] for category in _ORDER]
    listed = [item for own in by_category for item in own[:_MOST_PER_CATEGORY]]
    return listed, len(items) - len(listed)


def _subject(item: Impact) -> tuple[str, str, str]:
    """Many connections to one peer are one item."""
    return item.category, item.node.host, short_name(item.node) if item.category == "data_sent" else item.node.id


def _is_own(found: SearchResult, visit: Visit) -> bool:
    """Whether the story started this process, as against passing through it."""
    parent = found.best.get(found.node(visit.node).facts.parent or "")
    return visit.op in (None, "load") or (parent is not None and visit.shared_process_since is None)


def _secrets(found: SearchResult, visits: list[Visit]) -> Iterator[Impact]:
    """A secret flows into the story, so the forward trace itself does not hold it."""
    reader = found.stepper.reader
    processes = [
        visit for visit in visits if found.node(visit.node).kind is Kind.PROCESS and not visit.location.only_tried
    ]
    del processes[_MOST_PROCESSES:]
    windows = [
        Window(visit.node) if _is_own(found, visit) else Window(visit.node, low=-visit.bound.time)
        for visit in processes
    ]
    pages = reader.store.edges(Direction.BACKWARD, windows, _READS_PER_PROCESS, farthest=True) if windows else []
    readers: dict[str, str] = {}
    for visit, page in zip(processes, pages, strict=True):
        for edge in page:
            if edge.op == "accept" and visit.edge and edge.source != visit.edge.source and not _is_own(found, visit):
                break  # a server has turned to someone else
            if edge.op in ("read", "map"):
                readers.setdefault(edge.source, edge.target)
    for file in reader.load(readers):
        if path_classes.is_secret(file):
            yield Impact(file, "secret_read", f"{short_name(found.node(readers[file.id]))} read it", readers[file.id])


def _left(found: SearchResult, visit: Visit) -> Iterator[Impact]:
    node = found.node(visit.node)
    if node.kind is Kind.PROCESS:
        if _is_own(found, visit) and _is_alive(found, node):
            yield Impact(node, "process_alive", "it had not ended when the record ends", None)
    elif visit.parent and visit.edge and visit.op != "transfer":
        actor = found.node(visit.parent.node)
        ops = {edge.op for edge in found.edges[actor.id] if edge.target == node.id}
        if node.facts.remote_ip and ops - DECISIONS and not path_classes.is_name_lookup(node):
            yield Impact(node, "data_sent", _sent(found, actor, node, "send" in ops), actor.id)
        elif (verb := next((verb for op, verb in _CHANGES.items() if op in ops), None)) and _remains(node):
            why = path_classes.persistence(node)
            reason = f"{short_name(actor)} {verb} it" + (f", and {why}" if why else "")
            yield Impact(node, "persistence" if why else "file_left", reason, actor.id)


def _remains(file: Node) -> bool:
    lasting = path_classes.persistence(file) or not (
        path_classes.system_file(file) is path_classes.SystemFile.SYSTEM or path_classes.is_shared_state(file)
    )
    return file.kind is Kind.FILE and file.name is not None and file.name.until == TIME_MAX and bool(lasting)


def _sent(found: SearchResult, actor: Node, socket: Node, sent: bool) -> str:
    peers = [join.peer.host for join in found.stepper.joiner.joins(socket)]
    where = f"on {found.stepper.reader.host(peers[0]).name}" if peers else "which is not monitored"
    return f"{short_name(actor)} {'sent data' if sent else 'connected'} to this peer, {where}"


def _is_alive(found: SearchResult, process: Node) -> bool:
    writer = found.stepper.reader.host(process.host).writer
    replaced = any(edge.op == "exec" for edge in found.edges.get(process.id, ()))
    # Most logs do not record exits, so there a missing end means nothing.
    return process.facts.ended is None and not replaced and writer.source == "collector" and writer.boot == process.boot
