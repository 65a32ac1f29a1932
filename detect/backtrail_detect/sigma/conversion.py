"""Converts one Sigma rule. pySigma applies the modifiers and resolves the condition, which leaves a tree of values."""

import re
from typing import Literal

from sigma import conditions as tree
from sigma import types
from sigma.rule import SigmaRule

from backtrail_detect.model import TACTICS, RuleSummary, Severity
from backtrail_detect.rules import conditions
from backtrail_detect.rules.conditions import ALWAYS, NEVER, Clause, Condition, Matches, Rule
from backtrail_detect.sigma.sources import SOURCES, Record

_SEVERITIES: dict[str, Severity] = {"informational": "info", "low": "low", "high": "high", "critical": "critical"}
_OPERATORS: dict[str, Literal["lt", "le", "gt", "ge", "ne"]] = {
    "LT": "lt",
    "LTE": "le",
    "GT": "gt",
    "GTE": "ge",
    "NEQ": "ne",
}
_WILDCARDS = {types.SpecialChars.WILDCARD_MULTI: ".*", types.SpecialChars.WILDCARD_SINGLE: "."}
_RENAMED_TACTICS = {"stealth": "defense-evasion", "defense-impairment": "defense-evasion"}
_TECHNIQUE = re.compile(r"t\d{4}(\.\d{3})?")


class InapplicableError(Exception):
    """The rule is sound, but asks for what the graph does not hold."""


def convert(sigma: SigmaRule, name: str) -> Rule:
    """Returns the rule. Raises InapplicableError, or ValueError if one of its expressions cannot be used."""
    source = sigma.logsource.category or sigma.logsource.service or ""
    if sigma.logsource.product != "linux":
        raise InapplicableError(f"it is for {sigma.logsource.product or source}, not for Linux")
    if source not in SOURCES:
        raise InapplicableError(f"the graph holds no {source} log")
    converters = [_Converter(record) for record in SOURCES[source]]
    clauses = [
        (converter.record, conditions.any_of(*(converter.node(it.parsed) for it in sigma.detection.parsed_condition)))
        for converter in converters
    ]
    usable = [(record, condition) for record, condition in clauses if condition != NEVER]
    unknown = set.intersection(*(converter.missing for converter in converters))
    # The rest of an audit rule still holds for the kinds of record that we have.
    if unknown and not (usable and source == "auditd"):
        raise InapplicableError(f"the graph does not hold the field {', '.join(sorted(unknown))}")
    if not usable:
        raise InapplicableError("it needs a kind of audit record or a system call that the graph does not hold")
    reason = f"{sigma.title.replace('{', '(').replace('}', ')')}: {usable[0][0].reason}"
    return Rule(_summary(sigma, name), reason, tuple(Clause(record.events, it) for record, it in usable))


def _summary(sigma: SigmaRule, name: str) -> RuleSummary:
    tags = [tag.name.lower().replace("_", "-") for tag in sigma.tags if tag.namespace == "attack"]
    tactics = (_RENAMED_TACTICS.get(tag, tag) for tag in tags)
    return RuleSummary(
        name,
        sigma.title,
        _SEVERITIES.get(str(sigma.level), "medium"),
        next((tactic for tactic in tactics if tactic in TACTICS), ""),
        tuple(tag.upper() for tag in tags if _TECHNIQUE.fullmatch(tag)),
        sigma.author or "",
    )


class _Converter:
    """Converts a condition for one kind of record. A field that the record lacks has no value."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.missing: set[str] = set()

    def node(self, node: object) -> Condition:
        match node:
            case tree.ConditionAND():
                return conditions.all_of(*map(self.node, node.args))
            case tree.ConditionOR():
                return conditions.any_of(*map(self.node, node.args))
            case tree.ConditionNOT():
                return conditions.negated(self.node(node.args[0]))
            case tree.ConditionFieldEqualsValueExpression():
                return self._field(node.field, node.value)
            case tree.ConditionValueExpression():
                return _test(self.record.keywords, node.value, whole=False) if self.record.keywords else NEVER
        raise ValueError("the condition selects nothing")

    def _field(self, name: str, value: types.SigmaType) -> Condition:
        if field := self.record.fields.get(name.lower()):
            return _test(field, value)
        if constant := self.record.constants.get(name.lower()):
            test = _test(name, value)
            return ALWAYS if isinstance(test, Matches) and conditions.found(test.expression, constant) else NEVER
        self.missing.add(name)
        return ALWAYS if isinstance(_test(name, value), conditions.Not) else NEVER  # only a test for absence holds


def _test(field: str, value: types.SigmaType, *, whole: bool = True) -> Condition:
    match value:
        case types.SigmaExpansion():
            return conditions.any_of(*(_test(field, it, whole=whole) for it in value.values))
        case types.SigmaString():
            return Matches(field, conditions.checked(_expression(value, whole)))
        case types.SigmaNumber() | types.SigmaBool():
            return _test(field, types.SigmaString(str(value.to_plain())), whole=whole)
        case types.SigmaRegularExpression():
            flags = "".join(sorted(value.sigma_to_re_flag[flag] for flag in value.flags))
            return Matches(field, conditions.checked((f"(?{flags})" if flags else "") + value.to_plain()))
        case types.SigmaCIDRExpression():
            return conditions.InNetwork(field, str(value.network))
        case types.SigmaCompareExpression():
            return conditions.Compares(field, _OPERATORS[value.op.name], value.number.number)
        case types.SigmaExists() | types.SigmaNull():
            present = Matches(field, "")
            return present if isinstance(value, types.SigmaExists) and value.exists else conditions.Not(present)
    raise InapplicableError("it compares two fields, or has a value that only another backend understands")


def _expression(value: types.SigmaString, whole: bool) -> str:
    """Returns the string as an expression. A wildcard at an end takes the place of its anchor, which is quicker."""
    if any(isinstance(part, types.Placeholder) for part in value.s):
        raise InapplicableError("it has a placeholder that nothing fills")
    parts = [_WILDCARDS[it] if isinstance(it, types.SpecialChars) else re.escape(str(it)) for it in value.s]
    start = "" if not whole or parts[:1] == [".*"] else "^"
    end = "" if not whole or parts[-1:] == [".*"] else "$"
    body = "".join(parts[(parts[:1] == [".*"]) : len(parts) - (parts[-1:] == [".*"])])
    return f"(?{'s' if isinstance(value, types.SigmaCasedString) else 'is'}){start}{body}{end}"
