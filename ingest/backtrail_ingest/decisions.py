"""Turns a collector's decisions and refusals into edges and findings, and what the rules hid into gaps."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from backtrail_graph.model.operations import DECISIONS
from backtrail_graph.model.types import SECOND, Edge, Finding, Gap
from backtrail_ingest.stream.events import Decision, Flow, LevelChange, Loss

_ALERTS: dict[str, tuple[str, Literal["low", "medium", "high"]]] = {
    "denied": ("Denied", "high"),
    "would_deny": ("Would be denied", "medium"),
    "alert": ("Matched", "high"),
    "escalated": ("Escalated", "low"),
}
_MAX_SEPARATE_FINDINGS = 10  # per process, rule and batch; a process can be denied thousands of times a second


def as_flow(decision: Decision) -> Flow:
    if decision.outcome not in DECISIONS:  # a trace would take its edge for a flow
        raise ValueError(decision.outcome)
    ends, detail = (decision.process, decision.target), f"{decision.rule}: {_attempt(decision)}"
    return Flow(decision.outcome, *ends, decision.at, 0, thread=decision.thread, detail=detail)


def findings(host: str, decided: list[tuple[Decision, Edge]]) -> Iterator[Finding]:
    """Yields a finding for each decision. In a long burst, the last finding counts all the remaining decisions."""
    bursts: defaultdict[tuple[str, str, str], list[tuple[Decision, Edge]]] = defaultdict(list)
    for decision, edge in decided:
        if decision.outcome in _ALERTS:
            bursts[edge.source, decision.rule, decision.outcome].append((decision, edge))
    for (process, rule, outcome), burst in bursts.items():
        verdict, severity = _ALERTS[outcome]
        for number, (decision, edge) in enumerate(burst[:_MAX_SEPARATE_FINDINGS], 1):
            more = f" (and {len(burst) - number:,} more)" if number == _MAX_SEPARATE_FINDINGS < len(burst) else ""
            yield Finding(
                host, edge.first, process, rule, f"{verdict}{more}: {_attempt(decision)}", severity, edge.target
            )


def describe_level(change: LevelChange) -> str:
    span = f" for {change.span / SECOND:,.0f} s" if change.span else ""
    cause = "a command" if change.cause == "control" else change.cause.replace("rule:", "the rule ", 1)
    return f"{change.level}{span}, by {cause}"


def hidden_gap(host: str, hidden: Loss) -> Gap:
    if hidden.reason == "refusal_rate":
        message = "a user was refused so often that some refused attempts were only counted"
        return Gap(host, hidden.reason, hidden.count, hidden.first, hidden.last, message)
    causes = {"level": "a level below full", "budget": "the CPU budget"}
    cause = causes.get(hidden.reason) or hidden.reason.replace("rule:", "the rule ", 1)[:100]
    reason = "cpu_budget" if hidden.reason == "budget" else "rules"
    return Gap(host, reason, hidden.count, hidden.first, hidden.last, f"{cause} hid operations")


def _attempt(decision: Decision) -> str:
    return f"{decision.op} {decision.detail}".strip()
