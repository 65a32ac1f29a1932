"""Folds several updates into the one set of rows that a store writes in a transaction."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from backtrail_graph.model.origins import batch_origin
from backtrail_graph.model.relays import RelayPack, pack_relays
from backtrail_graph.model.runs import LIVE, Run, run_key
from backtrail_graph.model.types import NO_BATCH, TIME_MAX, Edge, Finding, Gap, Measurement, Move, Node, Update

_KEY_OF = attrgetter("source", "target", "op", "thread", "first")  # `Edge.key`, without the cost of a property


def owner_mark(dataset: str) -> str:
    """Returns a dataset's mark. A node or edge joins its datasets' marks in `owners`, and is deleted with the last."""
    return "*" if dataset == LIVE else f"<{blake2b(dataset.encode(), digest_size=6).hexdigest()}>"


def record_key(record: Move | Gap | Finding | Measurement, dataset: str) -> str:
    return blake2b(msgspec.json.encode((record, dataset)), digest_size=16).hexdigest()


def later_end(old: int, new: int) -> int:
    """Merges two reports of a flow's end. A flow that has ended stays ended, whichever report comes first."""
    return min(old, new) if TIME_MAX in (old, new) else max(old, new)


@dataclass
class Changes:
    applied: int = 0
    noted: int = field(default_factory=time.time_ns)
    batches: list[Update] = field(default_factory=list)  # those that are new
    runs: dict[str, Run] = field(default_factory=dict)
    nodes: dict[str, Node] = field(default_factory=dict)
    edges: dict[tuple[str, str, str, int, int], Edge] = field(default_factory=dict)
    relays: list[RelayPack] = field(default_factory=list)
    moves: list[Move] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    measurements: list[Measurement] = field(default_factory=list)
    sealed: dict[str, Update] = field(default_factory=dict)  # by the origin that their edges give

    @classmethod
    def of(cls, updates: Sequence[Update], dataset: str, known: dict[str, Run]) -> "Changes":
        """Collects what the updates add, skipping the batches that the stored runs already have."""
        changes = cls()
        for update in updates:
            key = run_key(update.writer, dataset)
            run = known.setdefault(key, Run(update.writer, dataset))
            if update.seq == NO_BATCH:
                changes._add(update)
            elif not run.has(update.seq):
                run.add(update, changes.noted)
                changes.runs[key] = run
                changes.batches.append(update)
                changes._add(update)
        return changes

    def _add(self, update: Update) -> None:
        self.applied += 1
        self.relays += pack_relays(update.relays)
        self.moves += update.moves
        self.gaps += update.gaps
        self.findings += update.findings
        self.measurements += update.measurements
        if update.frame and (update.nodes or update.moves or update.gaps):  # a heartbeat is evidence of no trace
            self.sealed[batch_origin(update.writer.run, update.seq)] = update
        for node in update.nodes:
            if (old := self.nodes.setdefault(node.id, node)) is not node:
                self.nodes[node.id] = replace(
                    old,
                    first_seen=min(old.first_seen, node.first_seen),
                    last_seen=max(old.last_seen, node.last_seen),
                    facts=old.facts.overlaid(node.facts),
                    names=old.names + node.names,
                )
        for edge in update.edges:
            if (seen := self.edges.setdefault(_KEY_OF(edge), edge)) is not edge:
                self.edges[edge.key] = replace(
                    seen,
                    last=later_end(seen.last, edge.last),
                    count=max(seen.count, edge.count),
                    attempted=seen.attempted and edge.attempted,
                )
