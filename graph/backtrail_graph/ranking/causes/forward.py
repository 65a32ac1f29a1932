"""Forward: finds what a server did for the story's requests, and which part of a shared connection carried them on."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from backtrail_graph.model.relays import RelayPack
from backtrail_graph.model.types import SECOND, Direction, Edge, Kind, Node
from backtrail_graph.ranking.causes.orders import LONGEST_DELAY, with_ordered_cause
from backtrail_graph.ranking.causes.relays import LONGEST_WAIT, MOST_PACKS, RECEIVES, SENDS, Relays, bytes_between
from backtrail_graph.ranking.visits import BELIEVED, Visit
from backtrail_graph.store import Window
from backtrail_graph.tracking.steps import Stepper

_MOST_HOPS = 5
_MOST_EDGES = 5_000  # of one channel, or that one process made for the story
_MOST_RELAYS = 20_000  # that are opened in search of the story's, or of another's
_MOST_CHANNELS = 300
_MOST_ORDERS = 16


class Stretch(NamedTuple):
    """The part of a shared connection or pipe from one of the story's sends until the next that is another's."""

    send: Edge
    following: Edge | None
    is_first: bool  # nothing was sent before it, so the channel was opened for the story
    shift: int = 0  # from the sender's clock to the receiver's
    slack: int = 0

    def goes_on_with(self, send: Edge) -> bool:
        """Returns whether a later send of the story's comes soon, and before anyone else's."""
        is_soon = send.first - self.send.first < SECOND
        return is_soon and (self.following is None or send.first < self.following.first)

    def holds(self, receive: Edge) -> bool:
        since, following = receive.first - self.send.first - self.shift, self.following
        if not -self.slack <= since <= LONGEST_WAIT + self.slack:
            return False
        if receive.op == "accept":
            return self.is_first
        if self.send.position and receive.position:
            length = bytes_between(self.send.position, following.position) if following else None
            distance = bytes_between(self.send.position, receive.position)
            return bool(distance) and (length is None or (distance or 0) <= length)
        return following is None or receive.first - self.shift < following.first


class ForwardCauses:
    def __init__(self, stepper: Stepper) -> None:
        self._stepper = stepper
        self._reader = stepper.reader
        self._relays = Relays(stepper.reader)
        self._room = _MOST_CHANNELS
        self._followed: set[str] = set()  # the channels whose every request is the story's
        self._deeds: defaultdict[tuple[str, str], dict[Edge, None]] = defaultdict(dict)  # by channel and process
        self._forks: dict[tuple[str, str, str, int, int], Edge] = {}  # with the causes that command lines give them
        self._recording: set[str] = set()  # the processes that did something with one of the story's causes
        self.unread: set[str] = set()  # the processes that passed on more requests than were followed
        self.heard: defaultdict[str, set[int]] = defaultdict(set)  # when each process received from the story
        self.shared: dict[str, dict[Edge, None]] = {}  # the story's receives from channels that others use too

    def sharpen(self, samples: dict[Visit, list[Edge]]) -> None:
        """Adds the story's own receives and deeds to the visits' edges, and leaves out the receives of others."""
        self._follow_whole({visit.node for visit in samples if self._is_the_storys(visit)} - self._followed)
        for visit, edges in samples.items():
            if visit.node in self.shared and not visit.location.on_wire:
                samples[visit] = list(self.shared[visit.node]) or edges[:1]
            elif self.covers(visit):
                corrected = (self._forks.get(edge.key, edge) for edge in edges) if self._forks else edges
                samples[visit] = list(dict.fromkeys([*self.deeds_after(visit), *corrected]))

    def deeds_after(self, visit: Visit) -> Iterable[Edge]:
        """Returns what the process did for the requests on the channel by which the visit reached it."""
        return self._deeds.get((visit.edge.source, visit.node), ()) if visit.edge else ()

    def covers(self, visit: Visit) -> bool:
        """Returns whether recorded causes say what the process did for this visit.

        They do if it came by a request that was followed, or comes back with a child's output or an upstream's reply.
        """
        if not visit.edge or visit.edge.source in self._followed or visit.edge.source in self.shared:
            return visit.edge is not None
        returns = visit.parent is not None and any(step.node == visit.node for step in visit.parent.path())
        by_file = self._reader.node(visit.edge.source).kind is Kind.FILE
        return (returns and visit.node in self._recording and not by_file) or self.is_routine_reply(visit)

    def lacks_own_moment(self, visit: Visit) -> bool:
        """Returns whether the visit came by a flow whose time says nothing of when the process worked for the story.

        That is another's part of a shared channel, or routine on a channel that no request of the story's was put into.
        """
        if not visit.edge or visit.edge.source in self._followed:
            return False
        if (own := self.shared.get(visit.edge.source)) is not None:
            return visit.edge not in own
        return visit.edge.interval and self.covers(visit)

    def is_routine_reply(self, visit: Visit) -> bool:
        """Returns whether the visit came by a service's answer on a connection that carries such answers all day."""
        if not (visit.edge and visit.edge.interval and visit.parent) or visit.edge.source in self._followed:
            return False
        is_reply = self._reader.node(visit.edge.source).facts.role == "client"
        return is_reply and self._was_sent_by_service(visit.parent)

    def _was_sent_by_service(self, channel: Visit) -> bool:
        sender = next((step for step in channel.path() if self._reader.node(step.node).kind is Kind.PROCESS), None)
        return bool(sender and sender.in_service)

    def _is_the_storys(self, visit: Visit) -> bool:
        node = self._reader.node(visit.node)
        if node.kind is not Kind.SOCKET or node.facts.protocol == "udp" or node.id in self.shared:
            return False
        recorded = self._reader.host(node.host).writer.source == "collector"
        believed = visit.weight >= BELIEVED and not visit.location.on_wire
        return recorded and believed and not self._was_sent_by_service(visit)

    def _follow_whole(self, channels: set[str]) -> None:
        self._followed |= channels
        self._follow(dict.fromkeys(channels), _MOST_HOPS)

    def _follow(self, parts: dict[str, list[Stretch] | None], hops: int) -> None:
        """Follows the requests within each channel's stretches, or with None all of them."""
        if not parts or not hops or self._reader.deadline.passed:
            return
        windows = [
            Window(it, min(s.send.first + s.shift - s.slack for s in own)) if (own := parts[it]) else Window(it)
            for it in parts
        ]
        pages = self._reader.store.edges(Direction.FORWARD, windows, _MOST_EDGES, ops=(*RECEIVES, "accept"))
        by_process: defaultdict[str, list[Edge]] = defaultdict(list)
        for edge in chain(*pages):
            by_process[edge.target].append(edge)
        onward: dict[str, list[Stretch] | None] = {}
        for process, inflows in by_process.items():
            for channel, stretches in self._follow_through(process, inflows, parts):
                if stretches:
                    onward[channel] = [*(onward.get(channel) or ()), *stretches]
                    self.shared.setdefault(channel, {})
                elif channel not in self._followed and channel not in self.shared:
                    onward[channel] = None
                    self._followed.add(channel)
        self._follow(onward, hops - 1)

    def _follow_through(
        self, process: str, inflows: list[Edge], parts: dict[str, list[Stretch] | None]
    ) -> Iterator[tuple[str, list[Stretch]]]:
        """Notes what the process did for the story, and yields the channels into which it passed that on."""

        def is_ours(receive: Edge) -> bool:
            stretches = parts[receive.source]
            return stretches is None or any(stretch.holds(receive) for stretch in stretches)

        receives = {edge.first: edge for edge in inflows if not edge.interval and is_ours(edge)}
        packs = self._packs_around(process, inflows, parts)
        channels = {edge.source for edge in inflows}
        named = self._relays.naming(channels, packs)
        relays = (it for pack in named for it in self._relays.of(pack) if it.client in channels)
        deeds: list[Edge] = []
        for number, relay in enumerate(relays):
            if len(deeds) == _MOST_EDGES or number == _MOST_RELAYS or self._reader.deadline.passed:
                self.unread.add(process)
                break
            receive = self._relays.receive(relay)
            if receive and is_ours(receive) and self._reader.load([relay.upstream]):
                receives.setdefault(receive.first, receive)
                deeds.append(self._relays.send(relay))
        if len(packs) == MOST_PACKS:
            self.unread.add(process)
        deeds += self._deeds_for(process, receives) if receives else []

        self.heard[process].update(receives)
        for receive in (it for it in receives.values() if it.source in self.shared):
            self.shared[receive.source][receive] = None
        sends: defaultdict[str, list[Edge]] = defaultdict(list)
        for deed in deeds:
            self._recording.add(process)
            self._deeds[receives[deed.cause].source, process][deed] = None
            if deed.op in SENDS:
                sends[deed.target].append(deed)
        for upstream in (it for it in self._reader.load(sends) if it.kind in (Kind.SOCKET, Kind.PIPE)):
            if self._room > 0 and not self._reader.deadline.passed:
                self._room -= 1
                yield from self._at_the_other_end(upstream, self._stretches(sends[upstream.id], packs))
            else:
                self.unread.add(process)

    def _deeds_for(self, process: str, receives: dict[int, Edge]) -> list[Edge]:
        store = self._reader.store
        deeds = {edge.key: edge for edge in store.caused(process, receives, _MOST_EDGES)}
        orders = {
            it.source: it.first for it in receives.values() if self._reader.node(it.source).facts.protocol == "unix"
        }
        windows = [Window(process, at, at + LONGEST_DELAY) for at in orders.values()][:_MOST_ORDERS]
        for fork in chain(*store.edges(Direction.FORWARD, windows, _MOST_ORDERS, ops=["fork"]) if windows else ()):
            if fork.key not in self._forks:
                self._forks[fork.key] = with_ordered_cause(self._reader, fork)
            deeds[fork.key] = self._forks[fork.key]
        return [deed for deed in deeds.values() if deed.cause in receives]

    def _packs_around(
        self, process: str, inflows: list[Edge], parts: dict[str, list[Stretch] | None]
    ) -> list[RelayPack]:
        times = []
        for channel in self._reader.load(edge.source for edge in inflows):
            sent = [stretch.send.first + stretch.shift for stretch in parts[channel.id] or ()]
            times += sent or [channel.first_seen, channel.last_seen]
        return self._relays.packs(process, min(times) - LONGEST_WAIT, max(times) + 2 * LONGEST_WAIT)

    def _stretches(self, sends: list[Edge], packs: list[RelayPack]) -> list[Stretch]:
        """Returns a stretch for each of the story's sends into one channel, or none if no one else's went into it."""
        process, channel = sends[0].source, sends[0].target
        first = min(send.first for send in sends)
        around = [Window(channel, first - LONGEST_WAIT)]
        [page] = self._reader.store.edges(Direction.BACKWARD, around, _MOST_EDGES, farthest=True, ops=SENDS)
        single = [edge for edge in page if not edge.interval]

        def is_anothers(send: Edge) -> bool:
            return send.source != process or send.cause not in self.heard[process]

        def relayed(packs: list[RelayPack]) -> Iterator[Edge]:
            return map(self._relays.send, islice(self._relays.into(channel, packs), _MOST_RELAYS))

        if not any(send.cause and is_anothers(send) for send in chain(single, relayed(packs))):
            return []
        stretches: list[Stretch] = []
        for send in sorted(sends, key=lambda it: it.first):
            if stretches and stretches[-1].goes_on_with(send):
                continue
            later = single, relayed([pack for pack in packs if pack.last > send.first])
            nearest = (next((it for it in own if it.first > send.first and is_anothers(it)), None) for own in later)
            following = min(filter(None, nearest), key=lambda it: it.first, default=None)
            stretches.append(Stretch(send, following, all(edge.first >= send.first for edge in page)))
        return stretches

    def _at_the_other_end(self, channel: Node, stretches: list[Stretch]) -> Iterator[tuple[str, list[Stretch]]]:
        if channel.kind is Kind.PIPE:
            yield channel.id, stretches
        elif channel.facts.protocol == "unix":
            [page] = self._reader.store.edges(Direction.FORWARD, [Window(channel.id)], 1, ops=["transfer"])
            yield from ((edge.target, stretches) for edge in page)
        else:
            for join in self._stepper.joiner.joins(channel):
                yield join.peer.id, [it._replace(shift=join.shift, slack=join.slack) for it in stretches]
