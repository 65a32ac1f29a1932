"""Backward: finds the receive that made a process act, and the send that a receive took in."""

from msgspec.structs import replace

from backtrail_graph.model.types import TIME_MAX, Direction, Edge, Kind, Relay
from backtrail_graph.ranking.causes.orders import with_ordered_cause
from backtrail_graph.ranking.causes.relays import LONGEST_WAIT, RECEIVES, SENDS, Relays, bytes_between
from backtrail_graph.ranking.visits import Visit
from backtrail_graph.store import Window
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.steps import Bound, Step

_PACKS_OPENED = 40
_SENDS_READ = 32


class BackwardCauses:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._relays = Relays(reader)
        self._opened: dict[tuple[str, int], Edge] = {}  # the receives found so far, by process and time
        self.of: dict[Visit, Edge] = {}  # the recorded cause of what a process did at a visit

    def sharpen(self, samples: dict[Visit, list[Edge]]) -> None:
        """Puts the deciding flow among each visit's edges, in place of its routine neighbours."""
        self._load_causes([visit for visit in samples if visit.edge and visit.edge.cause])
        for visit, edges in samples.items():
            if cause := self.of.get(visit):
                samples[visit] = [cause, *_beside(cause, edges)]
            elif visit.location.on_wire or self._reader.node(visit.node).kind not in (Kind.SOCKET, Kind.PIPE):
                continue
            elif (heard := _receive_behind(visit)) and (send := self._send_of(heard, visit.bound, edges)):
                samples[visit] = [send, *(edge for edge in edges if edge.source != send.source)]

    def was_prompted(self, wire: Visit, step: Step) -> bool:
        """Returns whether the other end sent what was received because a third party had asked, as a queue does."""
        heard = _receive_behind(wire)
        if not heard or self._reader.host(self._reader.node(step.location.node).host).writer.source != "collector":
            return False
        window = Window(step.location.node, high=step.bound.time)
        [edges] = self._reader.store.edges(Direction.BACKWARD, [window], _SENDS_READ)
        send = self._send_of(heard, step.bound, edges)
        return bool(send and send.cause)

    def _load_causes(self, visits: list[Visit]) -> None:
        wanted = {
            visit: (visit.node, with_ordered_cause(self._reader, visit.edge).cause) for visit in visits if visit.edge
        }
        windows = [Window(node, at, at) for node, at in set(wanted.values()) - self._opened.keys()]
        pages = self._reader.store.edges(Direction.BACKWARD, windows, 1, ops=(*RECEIVES, "accept")) if windows else []
        self._opened |= {(edge.target, edge.first): edge for page in pages for edge in page}
        self.of |= {visit: self._opened[key] for visit, key in wanted.items() if key in self._opened}

    def _send_of(self, heard: Edge, bound: Bound, inflows: list[Edge]) -> Edge | None:
        """Returns the send whose data was received, if any of the channel's sends has a cause."""
        sends = [edge for edge in inflows if edge.op in SENDS and edge.first <= bound.time]
        relays = self._relays_before(bound, [edge for edge in sends if edge.interval])
        candidates = [edge for edge in sends if not edge.interval] + list(relays)
        if not any(edge.cause for edge in candidates):
            return None
        distances = {edge: bytes_between(edge.position, heard.position) for edge in candidates}
        if before := {edge: distance for edge, distance in distances.items() if distance}:
            send, sure = min(before, key=before.__getitem__), True
        else:
            timely = [edge for edge in candidates if edge.first <= bound.strict] or candidates[:1]
            send, sure = max(timely, key=lambda edge: edge.first), not (bound.slack or heard.interval or heard.position)
        if send in relays and (receive := self._relays.receive(relays[send])):
            self._opened[receive.target, receive.first] = receive
        return send if sure else replace(send, cause_guessed=True)

    def _relays_before(self, bound: Bound, intervals: list[Edge]) -> dict[Edge, Relay]:
        found: dict[Edge, Relay] = {}
        for process, channel in {(edge.source, edge.target) for edge in intervals}:
            end = min(bound.time, max(edge.last for edge in intervals))
            end = self._reader.node(channel).last_seen + LONGEST_WAIT if end == TIME_MAX else end
            packs = list(self._relays.naming({channel}, self._relays.packs(process, end - LONGEST_WAIT, end)))
            relays = self._relays.into(channel, packs[-_PACKS_OPENED:])
            found |= {self._relays.send(relay): relay for relay in relays if relay.at <= bound.time}
        return found


def _receive_behind(visit: Visit) -> Edge | None:
    """Returns the receive by which the path entered this channel, or the connection of which it is an end."""
    edge = next((step.edge for step in visit.path() if step.op != "transfer"), None)
    return edge if edge and edge.op in RECEIVES else None


def _beside(cause: Edge, inflows: list[Edge]) -> list[Edge]:
    """Leaves out the cause's other receives, and each interval within which a rival request was reported singly."""
    latest: dict[str, int] = {}
    for edge in (edge for edge in inflows if edge.op == "receive" and not edge.interval):
        latest[edge.source] = max(latest.get(edge.source, 0), edge.first)
    others = (edge for edge in inflows if edge.source != cause.source or edge.op not in (*RECEIVES, cause.op))
    return [edge for edge in others if not (edge.interval and latest.get(edge.source, 0) > edge.first)]
