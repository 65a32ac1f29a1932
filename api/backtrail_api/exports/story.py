"""Joins an export's evidence into one story, from which the report's parts are written."""

import posixpath
import re
from functools import cached_property

from backtrail_api.exports.contents import ExportContents
from backtrail_graph.model.times import parse_time
from backtrail_graph.model.types import SECOND, TIME_MAX
from backtrail_graph.summary.addresses import is_local
from backtrail_query.aftermath import Aftermath, Effect
from backtrail_query.incidents.schemas import DetectionView
from backtrail_query.schemas import EdgeView, EntryPointView, NodeView, OmittedView

_CLOSE_RIVAL = 0.6  # of the best entry point's score
_PRONOUN = re.compile(r"\bit\b|\bthis peer\b")


class Story:
    def __init__(self, contents: ExportContents) -> None:
        self.contents = contents
        self.marks = contents.marks()
        # The analyst's own forward traces say where the story goes. So does the aftermath of a backward trace from
        # the same start, or of any if there is no forward one: another may have been frozen only for comparison.
        forward = [frozen for frozen in contents.evidence if frozen.trace.direction == "forward"]
        asked = {frozen.snapshot.query.select for frozen in forward}
        self._followed = [it for it in contents.evidence if not forward or it.snapshot.query.select in asked]
        self._aftermaths: list[Aftermath] = [frozen.aftermath for frozen in self._followed if frozen.aftermath]
        self.was_followed = bool(forward or self._aftermaths)

    @cached_property
    def nodes(self) -> dict[str, NodeView]:
        detected = {it.node.id: it.node for it in self.detections}
        return detected | {node.id: node for it in self._aftermaths for node in it.graph.nodes} | self.contents.nodes()

    @cached_property
    def edges(self) -> list[EdgeView]:
        edges = [*(edge for it in self._aftermaths for edge in it.graph.edges), *self.contents.edges()]
        unique = {(edge.source, edge.target, edge.op, edge.first): edge for edge in edges}
        known = (edge for edge in unique.values() if edge.source in self.nodes and edge.target in self.nodes)
        return sorted(known, key=lambda edge: edge.first)

    @cached_property
    def commands(self) -> list[NodeView]:
        every = (it.aftermath.commands if it.aftermath else it.trace.nodes for it in self._followed)
        return [node for nodes in every for node in nodes if node.argv and self.marks.get(node.id) != "benign"]

    @cached_property
    def effects(self) -> list[Effect]:
        """Returns each effect once, but not shared state, a package manager's routine, or what is marked benign."""
        found: dict[tuple[str, str], Effect] = {}
        for frozen in self._followed:
            older = (Effect(**dict(item), new=" created " in item.reason) for item in frozen.trace.impact)
            found |= {(it.category, it.node): it for it in (frozen.aftermath.effects if frozen.aftermath else older)}
        own = (it for it in found.values() if it.category != "shared_state" and self.marks.get(it.node) != "benign")
        return [it for it in own if not (it.installed and it.category in ("damaged", "data_sent"))]

    def of(self, *categories: str) -> list[Effect]:
        return [effect for effect in self.effects if effect.category in categories]

    @cached_property
    def ran(self) -> set[str]:
        return {effect.node for effect in self.of("code_run")}

    @cached_property
    def sent_outside(self) -> list[Effect]:
        """Returns the connections that the story opened to peers that are not monitored."""
        sockets = ((effect, self.nodes.get(effect.node)) for effect in self.of("data_sent"))
        return [effect for effect, node in sockets if node and node.role != "server" and self.is_outside(node)]

    @cached_property
    def detections(self) -> list[DetectionView]:
        every = (it for frozen in self.contents.evidence if frozen.aftermath for it in frozen.aftermath.detections)
        unique = {(it.rule, it.node.id, it.at): it for it in every if self.marks.get(it.node.id) != "benign"}
        return sorted(unique.values(), key=lambda it: it.at)

    @cached_property
    def entries(self) -> list[EntryPointView]:
        """Returns the entry points, best first. The analyst's marks overrule the scores."""
        every = (it for frozen in self.contents.evidence for it in frozen.trace.entry_points)
        ranked = sorted(every, key=lambda it: (self.marks.get(it.node) != "malicious", -it.score))
        unique = {it.node: it for it in ranked if self.marks.get(it.node) != "benign" and it.node in self.nodes}
        return list(unique.values())

    @cached_property
    def rivals(self) -> list[EntryPointView]:
        """Returns the other outside clients that score nearly as well as the best entry point, if that is unsure."""
        if not self.entries or self.marks.get(self.entries[0].node) == "malicious":
            return []
        best, *others = self.entries
        close = (it for it in others if it.score >= best.score * _CLOSE_RIVAL)
        client = self.nodes[best.node].remote
        sockets = ((it, self.nodes[it.node]) for it in close)
        return [
            entry
            for entry, node in sockets
            if node.role == "server"
            and self.is_outside(node)
            and not (client and node.remote and node.remote.ip == client.ip)
        ]

    @cached_property
    def omitted(self) -> list[OmittedView]:
        drawn = (omission for frozen in self.contents.evidence for omission in frozen.trace.omitted)
        return [*drawn, *(omission for it in self._aftermaths for omission in it.graph.omitted)]

    @cached_property
    def hosts(self) -> list[str]:
        """Returns the hosts that the story touched, in the order in which it reached them."""
        starts = [it.node for it in self.entries[:1]] + [frozen.trace.start for frozen in self.contents.evidence]
        named = [self.nodes[node].host for node in starts if node in self.nodes]
        deeds = [*((it.at, it.host) for it in self.effects), *((it.at, it.node.host) for it in self.detections)]
        deeds.sort(key=lambda deed: self.on_one_clock(deed[0], deed[1]) if deed[0] else TIME_MAX)
        return list(dict.fromkeys([*named[:1], *(host for _, host in deeds), *named]))

    def on_one_clock(self, time: str, host: str) -> int:
        """Returns a host's time without what its clock is known to be ahead by."""
        return parse_time(time) - self._clocks_ahead.get(host, 0)

    @cached_property
    def _clocks_ahead(self) -> dict[str, int]:
        return {host: round(it.ahead_seconds * SECOND) for host, it in self.contents.clock_offsets().items()}

    @cached_property
    def stand_ins(self) -> set[str]:
        """Returns the files that took the place of one that is listed too, as an encrypted copy does."""
        damaged = self.of("damaged")
        names = {(effect.host, effect.name) for effect in damaged}
        originals = ((effect, effect.reason.partition("it took the place of ")[2]) for effect in damaged)
        return {effect.node for effect, name in originals if name != effect.name and (effect.host, name) in names}

    def is_outside(self, socket: NodeView) -> bool:
        """Returns whether a socket's peer is neither the host itself nor another monitored one."""
        peer = socket.remote.ip if socket.remote else socket.dns
        return peer is not None and not is_local(peer) and peer.lower() not in self._internal

    @cached_property
    def _internal(self) -> set[str]:
        known = {it for frozen in self.contents.evidence if frozen.aftermath for it in frozen.aftermath.internal}
        own = {node.local.ip for node in self.nodes.values() if node.local}
        return known | own | {node.host.lower() for node in self.nodes.values()}

    def is_confirmed(self, effect: Effect) -> bool:
        """Returns whether a file is surely the story's. A busy server's may be another client's, unless it was used."""
        if not effect.likely or effect.node in self.ran or self.marks.get(effect.node) == "malicious":
            return True
        requests = (self.nodes[entry.node].request or "" for entry in self.entries[:1])
        return any(f"/{posixpath.basename(effect.name)}" in request for request in requests)

    def name_of(self, effect: Effect) -> str:
        node = self.nodes.get(effect.node)
        if node and node.kind == "process":
            return f"{node.name} (pid {node.pid})" if node.pid else node.name
        return f"{node.dns} ({effect.name})" if node and node.dns and node.remote else effect.name

    def sentence(self, effect: Effect) -> str:
        """Returns an effect's reason with its name in place of "it", and says so if nothing confirms it."""
        name = self.name_of(effect)
        text, named = _PRONOUN.subn(lambda _: name, effect.reason, count=1)
        return (text if named else f"{text}, in {name}") + doubt(effect)


def doubt(item: Effect) -> str:
    if item.likely:
        return " (likely; the server had other clients too)"
    return " (attempted; nothing confirms it)" if item.attempted else " (inferred)" if item.inferred else ""
