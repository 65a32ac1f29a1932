"""A rule and its conditions, in the one form that our own rules and Sigma's are both turned into."""

from functools import lru_cache
from typing import Literal

import re2
from msgspec import Struct

from backtrail_detect.model import RuleSummary, Severity

_LARGEST_EXPRESSION = 20_000  # RE2's instructions; a match takes at worst this many steps for each byte


class Matches(Struct, frozen=True, tag=True):
    """Holds if an RE2 expression is found in the field. RE2 takes time in proportion to the text."""

    field: str
    expression: str


class Compares(Struct, frozen=True, tag=True):
    field: str
    operator: Literal["lt", "le", "gt", "ge", "ne"]
    number: float


class InNetwork(Struct, frozen=True, tag=True):
    field: str
    network: str


class Related(Struct, frozen=True, tag=True):
    """Holds if the condition does for one of the events that the relation leads to."""

    relation: str
    condition: "Condition"


class Not(Struct, frozen=True, tag=True):
    condition: "Condition"


class AllOf(Struct, frozen=True, tag=True):
    conditions: "tuple[Condition, ...]"


class AnyOf(Struct, frozen=True, tag=True):
    conditions: "tuple[Condition, ...]"


Condition = Matches | Compares | InNetwork | Related | Not | AllOf | AnyOf

ALWAYS, NEVER = AllOf(()), AnyOf(())


class Clause(Struct, frozen=True):
    events: tuple[str, ...]
    condition: Condition


class Threshold(Struct, frozen=True):
    """Makes a rule fire only when its matches within some time have enough different values of a field."""

    distinct: str
    at_least: int
    seconds: int
    by: str = ""  # the field whose value the matches share; by default, their session, client or process tree


class Escalation(Struct, frozen=True):
    severity: Severity
    condition: Condition


class Rule(Struct, frozen=True, omit_defaults=True):
    summary: RuleSummary
    reason: str  # in which `{field}` stands for the field's value
    clauses: tuple[Clause, ...]
    threshold: Threshold | None = None
    escalation: Escalation | None = None


def all_of(*conditions: Condition) -> Condition:
    kept = tuple(it for it in conditions if it != ALWAYS)
    return NEVER if NEVER in kept else kept[0] if len(kept) == 1 else AllOf(kept)


def any_of(*conditions: Condition) -> Condition:
    kept = tuple(it for it in conditions if it != NEVER)
    return ALWAYS if ALWAYS in kept else kept[0] if len(kept) == 1 else AnyOf(kept)


def negated(condition: Condition) -> Condition:
    return NEVER if condition == ALWAYS else ALWAYS if condition == NEVER else Not(condition)


def found(expression: str, text: str) -> bool:
    return re2.search(expression, text) is not None


@lru_cache(maxsize=1024)  # an alias repeats its expressions
def checked(expression: str) -> str:
    """Returns the expression, or raises ValueError with the reason why RE2 cannot match it quickly."""
    options = re2.Options()
    options.log_errors = False
    try:
        size = re2.compile(expression, options).programsize
    except re2.error as error:
        problem = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        raise ValueError(f"the expression is not valid RE2: {problem[:200]}") from None
    if size > _LARGEST_EXPRESSION:
        raise ValueError("the expression is too large")
    return expression
