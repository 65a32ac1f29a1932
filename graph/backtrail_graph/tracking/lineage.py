"""Questions about who started whom: a process's ancestry, and the commands of a login."""

from backtrail_graph.errors import BadInputError, NoMatchError
from backtrail_graph.model.index_keys import Key, session_of
from backtrail_graph.model.operations import LINEAGE
from backtrail_graph.model.text import short_name
from backtrail_graph.model.types import Direction, Edge, Kind, Node
from backtrail_graph.store import Window
from backtrail_graph.tracking.reader import Reader

NO_LOGIN = 2**32 - 1
"""The session and login user of a process that no login started."""

_FIRST_EDGES = 16
_MOST_IMAGES = 20_000


def ancestry(reader: Reader, process: Node) -> list[Node]:
    """Return the line of processes from the oldest known ancestor down to this one."""
    line = {_require_process(process).id: process}
    while (parent := process.facts.parent) and parent not in line and not reader.deadline.passed:
        process = line[parent] = reader.node(parent)
    return list(reversed(line.values()))


def commands(reader: Reader, process: Node) -> tuple[list[Node], bool]:
    """Return the programs run in the process's login session, oldest first, and whether the list is complete."""
    if _require_process(process).facts.session in (None, NO_LOGIN):
        raise NoMatchError(f"{short_name(process)} belongs to no login session")
    matches = reader.store.lookup(Key.SESSION, [session_of(process) or ""], _MOST_IMAGES + 1)
    images = {node.id: node for node in reader.load(match.id for match in matches[:_MOST_IMAGES])}

    def is_copy(image: Node) -> bool:
        parent = images.get(image.facts.parent or "")
        return parent is not None and parent.facts.pid != image.facts.pid and parent.facts.argv == image.facts.argv

    ran = sorted((image for image in images.values() if not is_copy(image)), key=lambda it: (it.first_seen, it.id))
    return ran, len(matches) <= _MOST_IMAGES


def births(reader: Reader, processes: list[Node]) -> list[Edge]:
    """Return the fork and exec edges between these processes."""
    ids = {process.id for process in processes}
    windows = [Window(process.id) for process in processes if process.facts.parent in ids]
    pages = reader.store.edges(Direction.BACKWARD, windows, _FIRST_EDGES, farthest=True)
    return [edge for page in pages for edge in page if edge.op in LINEAGE and edge.source in ids]


def _require_process(node: Node) -> Node:
    if node.kind is not Kind.PROCESS:
        raise BadInputError(f"{short_name(node)} is a {node.kind}; select a process, such as pid:412")
    return node
