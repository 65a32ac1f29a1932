"""Settles a guessed cause by command lines, where a service such as systemd starts commands for local clients."""

from msgspec.structs import replace

from backtrail_graph.model.text import basename
from backtrail_graph.model.types import SECOND, Direction, Edge, Node
from backtrail_graph.store import Window
from backtrail_graph.tracking.reader import Reader

LONGEST_DELAY = 10 * SECOND
"""From an order until its command is started."""

_RECEIVES_READ = 64
_MOST_EXECS = 3  # a launcher may come before the command


def with_ordered_cause(reader: Reader, fork: Edge) -> Edge:
    """Returns the fork with the order as its cause, if just one client's command line spells out the child's."""
    if fork.op != "fork" or not fork.cause_guessed:
        return fork
    before = Window(fork.source, fork.first - LONGEST_DELAY, fork.first)
    [receives] = reader.store.edges(Direction.BACKWARD, [before], _RECEIVES_READ, ops=["receive"])
    local = {it.id for it in reader.load(edge.source for edge in receives) if it.facts.protocol == "unix"}
    latest = {edge.source: edge for edge in reversed(receives) if edge.source in local and not edge.interval}
    if len(latest) < 2:
        return fork
    commands = _commands_of(reader, fork.target)
    orders = [
        latest[socket]
        for socket, client in _clients_of(reader, list(latest)).items()
        if any(_spells_out(client, command) for command in commands)
    ]
    return replace(fork, cause=orders[0].first) if len(orders) == 1 else fork


def _commands_of(reader: Reader, child: str) -> list[Node]:
    images = [child]
    while len(images) <= _MOST_EXECS:
        [page] = reader.store.edges(Direction.FORWARD, [Window(images[-1])], 1, ops=["exec"])
        if not page:
            break
        images.append(page[0].target)
    return reader.load(images[1:])


def _clients_of(reader: Reader, sockets: list[str]) -> dict[str, Node]:
    ends = dict(zip(sockets, sockets, strict=True))
    for op in "transfer", "send":
        pages = reader.store.edges(Direction.BACKWARD, [Window(end) for end in ends.values()], 1, ops=[op])
        ends = {socket: page[0].source for socket, page in zip(ends, pages, strict=True) if page}
    reader.load(ends.values())
    return {socket: reader.node(process) for socket, process in ends.items()}


def _spells_out(client: Node, command: Node) -> bool:
    program, *arguments = command.facts.argv or [b""]
    words = set(client.facts.argv or ())
    return words.issuperset(arguments) and bool(arguments or basename(program) in map(basename, words))
