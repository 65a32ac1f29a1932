"""Parses Backtrail's own form of detection rule, which docs/reference/detections.md describes."""

import ipaddress
import re
from collections.abc import Collection, Iterator

from backtrail_detect.events.event import EVENTS, START
from backtrail_detect.events.fields import FIELDS, PLACES
from backtrail_detect.events.relations import RELATIONS
from backtrail_detect.events.roles import ROLES
from backtrail_detect.model import SEVERITIES, TACTICS, OriginKind, RuleSummary, Severity
from backtrail_detect.rules import conditions
from backtrail_detect.rules.conditions import Clause, Condition, Escalation, Rule, Threshold
from backtrail_graph.model.types import Kind
from backtrail_ingest.rules.yaml_tree import RuleError, Value

PLACEHOLDER = re.compile(r"\{(\w+)\}")

_KEYS = ("name", "title", "severity", "tactic", "techniques", "author", "outcome", "supporting", "reason", "when")
_CHOICES: dict[str, Collection[str]] = {
    "role": ROLES,
    "place": PLACES,
    "code_place": PLACES,
    "event": EVENTS,
    "origin": tuple(OriginKind),
    "kind": tuple(Kind),
}
_ENTRIES = frozenset({*FIELDS, *RELATIONS, "all", "any", "not"})
_OPERATORS = ("matches", "network", "at_least", "at_most")
_MOST_TESTS = 2_000  # in one rule; aliases could otherwise multiply without bound
_SURELY_VALID_LENGTH = 1_000  # escaped text this short needs no trial by RE2
_MOST_NESTED_RELATIONS = 3
_WIDE_RELATIONS = ("sibling", "written_by", "fed_by", "caused_by")


def parse_rules(document: Value) -> Iterator[Rule | RuleError]:
    """Yields each rule of a document, or why it is refused. A document is a rule, a list, or a map with `rules`."""
    keys = _keys(document)
    listed = document.fields("definitions", "rules")["rules"] if "rules" in keys else document
    for value in listed.each():
        try:
            yield _rule(value)
        except RuleError as error:
            yield error


def _keys(value: Value) -> list[str]:
    return [pair[1].name for pair in value.content if isinstance(pair, tuple)]


def _rule(value: Value) -> Rule:
    given = value.fields(*_KEYS, "threshold", "escalate")
    if missing := [key for key in ("name", "title", "severity", "when") if key not in given]:
        raise value.refused(f"a rule needs {' and '.join(missing)}")

    def text(key: str) -> str:
        return given[key].matching(r"[^\n]{1,500}", "one line of text") if key in given else ""

    techniques = given["techniques"].each() if "techniques" in given else []
    summary = RuleSummary(
        given["name"].matching(r"[\w.-]{1,100}", "letters, digits, dots and dashes"),
        text("title"),
        _severity(given["severity"]),
        given["tactic"].one_of(TACTICS) if "tactic" in given else "",
        tuple(it.matching(r"T\d{4}(\.\d{3})?", "an ATT&CK id such as T1059.004") for it in techniques),
        text("author"),
        text("outcome"),
        "supporting" in given and given["supporting"].flag(),
    )
    if unknown := [name for name in PLACEHOLDER.findall(text("reason")) if name not in FIELDS]:
        raise given["reason"].refused(f"reason quotes {{{unknown[0]}}}, which is no field")
    parser = _ConditionParser()
    return Rule(
        summary,
        text("reason") or summary.title + ": {command}",
        tuple(map(parser.clause, given["when"].each())),
        _threshold(given["threshold"]) if "threshold" in given else None,
        parser.escalation(given["escalate"]) if "escalate" in given else None,
    )


def _severity(value: Value) -> Severity:
    return SEVERITIES[SEVERITIES.index(value.one_of(SEVERITIES))]


def _required(value: Value, keys: tuple[str, ...], *optional: str) -> dict[str, Value]:
    given = value.fields(*keys, *optional)
    if missing := [key for key in keys if key not in given]:
        raise value.refused(f"{value.name} needs {' and '.join(missing)}")
    return given


def _threshold(value: Value) -> Threshold:
    given = _required(value, ("distinct", "at_least", "seconds"), "by")
    by = given["by"].one_of(FIELDS) if "by" in given else ""
    at_least, seconds = given["at_least"].number(2, 10_000), given["seconds"].number(1, 86_400)
    return Threshold(given["distinct"].one_of([*FIELDS, "time"]), at_least, seconds, by)


class _ConditionParser:
    def __init__(self) -> None:
        self._tests = 0

    def clause(self, value: Value) -> Clause:
        given = self._fields(value)
        events = tuple(it.one_of(EVENTS) for it in given.pop("event").each()) if "event" in given else (START,)
        return Clause(events, conditions.all_of(*(self._entry(it, ()) for it in given.values())))

    def escalation(self, value: Value) -> Escalation:
        given = _required(value, ("to", "when"))
        return Escalation(_severity(given["to"]), self._any(given["when"], ()))

    def _fields(self, value: Value) -> dict[str, Value]:
        if not value.is_map:
            raise value.expected("a map of fields, such as `program: curl`")
        for key, entry in (pair for pair in value.content if isinstance(pair, tuple)):
            if entry.name not in _ENTRIES:
                raise key.refused(f"{entry.name[:80]!r} is no field; docs/reference/detections.md lists them")
        return value.fields(*_keys(value))

    def _all(self, value: Value, within: tuple[str, ...]) -> Condition:
        return conditions.all_of(*(self._entry(it, within) for it in self._fields(value).values()))

    def _any(self, value: Value, within: tuple[str, ...]) -> Condition:
        return conditions.any_of(*(self._all(it, within) for it in value.each()))

    def _entry(self, value: Value, within: tuple[str, ...]) -> Condition:
        self._tests += 1
        if self._tests > _MOST_TESTS:
            raise value.refused(f"a rule may have at most {_MOST_TESTS:,} tests")
        match value.name:
            case "all":
                return conditions.all_of(*(self._all(it, within) for it in value.each()))
            case "any":
                return self._any(value, within)
            case "not":
                return conditions.negated(self._any(value, within))
            case relation if relation in RELATIONS:
                too_wide = relation in _WIDE_RELATIONS and {*_WIDE_RELATIONS, "ancestor"} & {*within}
                if too_wide or "did" in within or len(within) >= _MOST_NESTED_RELATIONS:
                    raise value.refused(f"{relation} cannot stand inside {within[-1]}, since that would take too long")
                return conditions.Related(relation, self._any(value, (*within, relation)))
        return _test(value)


def _test(value: Value) -> Condition:
    """Returns the test of one field: any of some patterns, or a map of operators."""
    field = value.name
    if not value.is_map:
        patterns = (it.one_of(_CHOICES[field]) if field in _CHOICES else _text(it) for it in value.each())
        expression = f"(?s)^(?:{'|'.join(map(_expression_of, patterns))})$"
        is_plain = len(expression) < _SURELY_VALID_LENGTH and expression.isascii() and expression.isprintable()
        return conditions.Matches(field, expression) if is_plain else _matches(field, value, expression)
    tests: list[Condition] = []
    for name, operand in value.fields(*_OPERATORS).items():
        if name == "matches":
            each = [_matches(field, it, _text(it)).expression for it in operand.each()]
            tests.append(_matches(field, operand, "|".join(f"(?:{it})" for it in each) if each[1:] else each[0]))
        elif name == "network":
            tests.append(conditions.any_of(*(conditions.InNetwork(field, _network(it)) for it in operand.each())))
        else:
            tests.append(conditions.Compares(field, "ge" if name == "at_least" else "le", operand.number(0, 2**53)))
    return conditions.all_of(*tests)


def _text(value: Value) -> str:
    return value.matching(".*", "text")


def _expression_of(pattern: str) -> str:
    return ".*".join(map(re.escape, pattern.split("*")))


def _matches(field: str, value: Value, expression: str) -> conditions.Matches:
    try:
        return conditions.Matches(field, conditions.checked(expression))
    except ValueError as error:
        raise value.refused(str(error)) from None


def _network(value: Value) -> str:
    try:
        return str(ipaddress.ip_network(_text(value), strict=False))
    except ValueError:
        raise value.expected("a network such as 192.0.2.0/24") from None
