"""Turns one batch into one graph update. It keeps no state, so a consumer can start, die or move anywhere."""

from hashlib import blake2b

from msgspec.structs import replace

from backtrail_graph.model.five_tuple import canonical_ip
from backtrail_graph.model.operations import LINEAGE
from backtrail_graph.model.origins import batch_origin
from backtrail_graph.model.types import (
    TIME_MAX,
    Edge,
    Facts,
    Finding,
    Gap,
    Kind,
    Measurement,
    Move,
    Name,
    Node,
    Relay,
    Update,
    Writer,
)
from backtrail_ingest import decisions
from backtrail_ingest.stream.events import (
    Batch,
    Decision,
    Description,
    DirectoryMove,
    Envelope,
    Flow,
    Interval,
    KnownObject,
    LevelChange,
    Naming,
    Notice,
    Object,
    ObjectKind,
    RelayedSend,
)

_KINDS = {int(kind): Kind[kind.name] for kind in ObjectKind}
_ADDRESSES = ("local_ip", "remote_ip", "nat_local_ip", "nat_remote_ip")
_NO_BOOT = bytes(16)


def node_id(host: bytes, boot: bytes, named: Object) -> str:
    if isinstance(named, KnownObject):
        return named.id
    identity = bytes([named.kind]) + host + (_NO_BOOT if named.durable else boot) + named.key
    return blake2b(identity, digest_size=16).hexdigest()


def build(batch: Batch) -> Update:
    return _Builder(batch).update


def _writer(envelope: Envelope) -> Writer:
    ids = envelope.host.hex(), envelope.boot.hex(), envelope.run.hex()
    software = envelope.source, envelope.version, envelope.kernel
    return Writer(
        *ids,
        envelope.name,
        envelope.site,
        *software,
        envelope.delta,
        envelope.rules,
        envelope.groups,
        envelope.addresses,
    )


class _Builder:
    def __init__(self, batch: Batch) -> None:
        envelope = batch.envelope
        writer = _writer(envelope)
        self._base = envelope.base
        self._origin = batch_origin(writer.run, envelope.seq)
        self._described: set[int] = set()
        self._decided: list[tuple[Decision, Edge]] = []
        self._nodes = {
            index: Node(
                node_id(envelope.host, envelope.boot, named),
                _KINDS[named.kind],
                writer.host,
                writer.boot,
                TIME_MAX,
                -TIME_MAX,
                Facts(pid=named.pid),
            )
            for index, named in enumerate(batch.objects)
            if named.kind in _KINDS
        }
        self.update = Update(
            writer, envelope.seq, envelope.base, envelope.until, envelope.utc_offset, envelope.final, envelope.blind
        )
        unknown = batch.unknown + self._add_events(batch)
        self.update.nodes = [node for node in self._nodes.values() if node.first_seen != TIME_MAX]
        self.update.gaps = [
            Gap(writer.host, "lost_events", loss.count, loss.first, loss.last, f"events were lost ({loss.reason})")
            for loss in envelope.lost
        ]
        self.update.hidden = [decisions.hidden_gap(writer.host, hidden) for hidden in envelope.hidden]
        self.update.findings += decisions.findings(writer.host, self._decided)
        if unknown:
            message = "this version cannot read some events"
            self.update.gaps.append(Gap(writer.host, "unknown_events", unknown, envelope.base, envelope.until, message))

    def _add_events(self, batch: Batch) -> int:
        """Returns how many events name an object of an unknown kind, or hold a value that this version cannot read."""
        unknown = 0
        host = self.update.writer.host
        for event in batch.events:
            try:
                match event:
                    case Flow():
                        self._add_flow(event)
                    case Description():
                        self._describe(event)
                    case RelayedSend():
                        self._add_relay(event)
                    case Naming():
                        at = self._base + event.at
                        seen, gone = (0, at) if event.gone else (at, 0)
                        self._touch(event.object, at, at).names.append(
                            Name(event.path, event.namespace, at, seen, gone)
                        )
                    case DirectoryMove():
                        self.update.moves.append(
                            Move(host, self._base + event.at, event.old, event.new, event.namespace)
                        )
                    case Notice():
                        at = self._base + event.at
                        node = self._touch(event.object, at, at)
                        self.update.findings.append(Finding(host, at, node.id, event.rule, event.message))
                    case Decision():
                        self._add_flow(decisions.as_flow(event))
                        self._decided.append((event, self.update.edges[-1]))
                    case LevelChange() if event.object is not None:  # the envelope has the host's own level
                        detail = decisions.describe_level(event)
                        self._add_flow(Flow("level", event.object, event.object, event.at, 0, detail=detail))
            except (KeyError, ValueError):
                unknown += 1
        return unknown

    def _touch(self, index: int, first: int, last: int) -> Node:
        node = self._nodes[index]
        if first < node.first_seen:
            node.first_seen = first
        if last > node.last_seen:
            node.last_seen = last
        return node

    def _add_flow(self, flow: Flow) -> None:
        first = self._base + flow.first
        reported = first + (flow.span or 0)
        if reported >= TIME_MAX:
            raise ValueError("the flow ends past the last time that a store can hold")
        source, target = self._nodes[flow.source], self._nodes[flow.target]
        for node in (source, target):  # `_touch`, written out for the most frequent event
            if first < node.first_seen:
                node.first_seen = first
            if reported > node.last_seen:
                node.last_seen = reported
        if flow.op in LINEAGE:
            target.facts.parent = source.id
        last = TIME_MAX if flow.span is None or flow.interval is Interval.OPEN else reported
        detail, origin = flow.detail or "", flow.origin or self._origin
        self.update.edges.append(
            Edge(
                source.id,
                target.id,
                flow.op,
                first,
                last,
                flow.count,
                flow.thread,
                flow.inferred,
                detail,
                origin,
                flow.from_command,
                flow.attempted,
                flow.interval is not Interval.NONE,
                flow.position,
                0 if flow.cause is None else self._base + flow.cause,
                flow.cause_guessed,
            )
        )

    def _add_relay(self, send: RelayedSend) -> None:
        at, nodes = self._base + send.at, self._nodes
        if at < send.wait:
            raise ValueError("the relay's cause lies before the first time that a store can hold")
        sent = nodes[send.process].id, at, nodes[send.upstream].id, send.thread, send.position
        client = "" if send.client is None else nodes[send.client].id
        heard = client, at - send.wait, send.heard_thread, send.heard_position
        self.update.relays.append(Relay(*sent, *heard, send.guessed))

    def _describe(self, description: Description) -> None:
        facts = description.facts
        if facts.protocol or facts.remote_ip or facts.local_ip or facts.nat_remote_ip or facts.nat_local_ip:
            facts = replace(facts, **{name: canonical_ip(ip) for name in _ADDRESSES if (ip := getattr(facts, name))})
        at = self._base + description.at
        node = self._touch(description.object, at, at)
        if description.object in self._described:
            node.facts = node.facts.overlaid(facts)
        else:  # the usual case, and much quicker
            self._described.add(description.object)
            pid = node.facts.pid if facts.pid is None else facts.pid
            node.facts = replace(facts, pid=pid, parent=facts.parent or node.facts.parent)
        if facts.sha256 or facts.measured:
            self.update.measurements.append(Measurement(node.host, at, node.id, (facts.sha256 or "").lower()))
