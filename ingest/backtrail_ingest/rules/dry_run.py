"""Works out what a rule document would have done if it had been in force during a recording."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from backtrail_graph.errors import BadInputError
from backtrail_graph.hosts import load_hosts
from backtrail_graph.model.types import SECOND, TIME_MAX, Kind
from backtrail_graph.tracking.coverage import omissions
from backtrail_ingest.integrity.hash_sources import read_hashes
from backtrail_ingest.rules.language import Document, Rule
from backtrail_ingest.rules.matching import CHANGES, Matcher, is_collector
from backtrail_ingest.rules.parsing import LEVELS
from backtrail_ingest.rules.replay import Operation, Replay

_CAN_BE_HIDDEN = CHANGES | {"read", "send", "receive", "connect", "accept"}
_OUTCOMES = {"alert": "alert", "escalate": "escalated", "record": "recorded"}


class Match(NamedTuple):
    rule: str
    outcome: str
    operation: Operation


@dataclass
class DryRun:
    operations: int = 0
    matches: list[Match] = field(default_factory=list)
    hidden: Counter[str] = field(default_factory=Counter)  # by the name of the rule, or "" for the level
    caveats: list[str] = field(default_factory=list)


def try_rules(document: Document, replay: Replay) -> DryRun:
    """Returns the rules' matches. What followed a denied operation is included, though it might not have happened."""
    rules, matcher = [_with_listed_hashes(rule) for rule in document.rules], Matcher(replay)
    result = DryRun(caveats=list(_caveats(document, replay)))
    filters = [rule for rule in rules if _is_filter(rule)]
    acting = sorted(
        (rule for rule in rules if rule.then != "measure" and not _is_filter(rule)),
        key=lambda rule: rule.then == "deny" and not rule.enforced,
    )
    escalated: dict[tuple[str, int | None], int] = {}  # until when, by boot and pid
    used: set[str] = set()
    for operation in replay.operations():
        if is_collector(operation.process):
            continue
        result.operations += 1
        matched = [
            rule for rule in acting if (rule.what or operation.op == "start") and matcher.strength(rule, operation)
        ]
        for rule in {rule.then: rule for rule in reversed(matched)}.values():
            outcome = _OUTCOMES.get(rule.then, "denied" if rule.enforced else "would_deny")
            result.matches.append(Match(rule.name, outcome, operation))
            if rule.then == "escalate":
                root = operation.process.boot, operation.process.facts.pid
                escalated[root] = max(escalated.get(root, 0), operation.at + rule.seconds * SECOND)
        tree = replay.lineage(operation.process) if escalated else ()
        if operation.op in _CAN_BE_HIDDEN and not any(
            escalated.get((it.boot, it.facts.pid), 0) > operation.at for it in tree
        ):
            needed = _level_needed(operation, first_use=operation.target.id not in used)
            result.hidden.update(_hidden_by(document.level, needed, filters, matcher, operation))
        used.add(operation.target.id)
    return result


def _is_filter(rule: Rule) -> bool:
    """Says whether the rule selects which flows are recorded. Other `record` rules report their matches."""
    return rule.then in ("record", "ignore") and (not rule.what or rule.what.key in ("file", "connect"))


def _level_needed(operation: Operation, *, first_use: bool) -> str:
    if operation.op in ("connect", "accept") or (first_use and operation.target.facts.protocol == "udp"):
        return "vital"
    return "standard" if operation.op in CHANGES and operation.target.kind is Kind.FILE else "full"


def _hidden_by(level: str, needed: str, rules: list[Rule], matcher: Matcher, operation: Operation) -> list[str]:
    ranked = [(bool(rule.what), strength, rule) for rule in rules if (strength := matcher.strength(rule, operation))]
    if ranked:
        *_, rule = max(ranked, key=lambda it: it[:2])
        return [rule.name] if rule.then == "ignore" else []
    return [""] if LEVELS.index(needed) > LEVELS.index(level) else []


def _with_listed_hashes(rule: Rule) -> Rule:
    if not (rule.what and rule.what.lists):
        return rule
    try:
        listed = {file.sha256 for path in rule.what.lists for file in read_hashes(Path(path), root=False)}
    except BadInputError as error:
        raise BadInputError(f"the rule {rule.name} needs its lists on this machine too: {error}") from error
    return replace(rule, what=replace(rule.what, hashes=rule.what.hashes | listed))


def _caveats(document: Document, replay: Replay) -> Iterator[str]:
    about = {rule.what.key for rule in document.rules if rule.what}
    if "listen" in about:
        yield "a recording shows that a process listens only where it accepted a TCP connection"
    if "unknown_code" in about:
        code = {it.target.id: it.target.facts for it in replay.operations() if it.op in ("exec", "load")}
        if unhashed := sum(not (facts.sha256 or facts.measured) for facts in code.values()):
            yield f"{unhashed:,} of {len(code):,} programs and libraries were not hashed, and are taken as known"
    always = dict.fromkeys(load_hosts(replay.reader.store), (-TIME_MAX, TIME_MAX))
    for omission in omissions(replay.reader, always, always):
        yield f"not in the recording of {replay.reader.host(omission.host or '').name}: {omission.message}"
