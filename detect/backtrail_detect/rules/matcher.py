"""Finds the rules that an event matches.

All the expressions of a field form one RE2 set, so a value is read once however many rules test it, and values repeat
enough for a cache to answer most. A clause is tried only if an expression that it cannot do without has matched.
"""

import ipaddress
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, lru_cache

import re2

from backtrail_detect.events.event import Event
from backtrail_detect.events.fields import FIELDS, PROCESS_FIELDS, Field, Value
from backtrail_detect.events.process import Process
from backtrail_detect.events.relations import RELATIONS
from backtrail_detect.rules.conditions import AllOf, AnyOf, Compares, Condition, InNetwork, Matches, Not, Related, Rule

Test = Callable[[Event], bool]
_Trigger = tuple[Field, Callable[[Value], list[int]]]  # a field, and the clauses that each of its values calls for

_SET_MEMORY = 64 * 2**20


class _Expressions:
    """The expressions that test one field, by number."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self.found_in = lru_cache(maxsize=8192)(self._found_in)
        self._sets = cache(lambda: _compile_sets(list(self._numbers)))

    def number(self, expression: str) -> int:
        return self._numbers.setdefault(expression, len(self._numbers))

    def _found_in(self, value: Value) -> frozenset[int]:
        texts = () if value is None else value if isinstance(value, frozenset) else (str(value),)
        return frozenset(
            first + index
            for text in texts
            for first, expressions in self._sets().items()
            for index in expressions.Match(text.encode(errors="backslashreplace")) or ()
        )


def _compile_sets(expressions: list[str], first: int = 0) -> dict[int, re2.Set]:
    """Returns sets by the number of their first expression. There is one, unless RE2 finds that too large."""
    options = re2.Options()
    options.max_mem, options.log_errors = _SET_MEMORY, False
    together = re2.Set.SearchSet(options)
    for expression in expressions:
        together.Add(expression)
    try:
        together.Compile()
    except re2.error:
        if not (half := len(expressions) // 2):
            raise
        return _compile_sets(expressions[:half], first) | _compile_sets(expressions[half:], first + half)
    return {first: together}


class Matcher:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self._expressions: defaultdict[str, _Expressions] = defaultdict(_Expressions)
        self._clauses: list[tuple[Rule, Test]] = []
        self._escalations: dict[str, Test] = {}
        self._always: defaultdict[str, list[int]] = defaultdict(list)
        triggered: defaultdict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
        for rule in rules:
            if rule.escalation:
                self._escalations[rule.summary.name] = self._compile(rule.escalation.condition)
            for clause in rule.clauses:
                triggers = _triggers(clause.condition)
                for op in clause.events:
                    self._always[op] += [len(self._clauses)] if triggers is None else []
                    for it in triggers or ():
                        number = self._expressions[it.field].number(it.expression)
                        triggered[op, it.field].append((number, len(self._clauses)))
                self._clauses.append((rule, self._compile(clause.condition)))
        self._events = frozenset(self._always)
        self._by_process: defaultdict[str, list[_Trigger]] = defaultdict(list)
        self._by_target: defaultdict[str, list[_Trigger]] = defaultdict(list)
        self._for_process = lru_cache(maxsize=16)(self._clauses_for_process)  # a process's events come together
        for (op, field), pairs in triggered.items():
            kind = self._by_process if field in PROCESS_FIELDS else self._by_target
            kind[op].append((FIELDS[field], self._clauses_by_value(field, pairs)))

    @property
    def events(self) -> frozenset[str]:
        """Returns the kinds of event that some rule looks at."""
        return self._events

    def matches(self, event: Event) -> Iterable[Rule]:
        candidates = self._for_process(event.process, event.op)[:]
        for field, clauses in self._by_target[event.op]:
            candidates += clauses(field(event))
        if not candidates:
            return ()
        found: dict[str, Rule] = {}
        for rule, test in map(self._clauses.__getitem__, sorted(set(candidates))):
            if rule.summary.name not in found and test(event):
                found[rule.summary.name] = rule
        return found.values()

    def escalates(self, rule: Rule, event: Event) -> bool:
        return rule.escalation is not None and self._escalations[rule.summary.name](event)

    def _clauses_for_process(self, process: Process, op: str) -> list[int]:
        start = Event(process)
        return self._always[op] + [it for field, clauses in self._by_process[op] for it in clauses(field(start))]

    def _clauses_by_value(self, field: str, pairs: list[tuple[int, int]]) -> Callable[[Value], list[int]]:
        found_in, by_number = self._expressions[field].found_in, defaultdict(list)
        for number, clause in pairs:
            by_number[number].append(clause)
        return lru_cache(maxsize=8192)(lambda value: [it for number in found_in(value) for it in by_number[number]])

    def _compile(self, condition: Condition) -> Test:
        match condition:
            case Matches(field, expression):
                value, expressions = FIELDS[field], self._expressions[field]
                number, found_in = expressions.number(expression), expressions.found_in
                return lambda event: number in found_in(value(event))
            case Compares(field, name, bound):
                value, compare = FIELDS[field], getattr(operator, name)
                return lambda event: isinstance(it := value(event), int) and compare(it, bound)
            case InNetwork(field, text):
                value, network = FIELDS[field], ipaddress.ip_network(text, strict=False)
                return lambda event: (address := _address(value(event))) is not None and address in network
            case Related(relation, inner):
                related, test = RELATIONS[relation], self._compile(inner)
                return lambda event: any(map(test, related(event)))
            case Not(inner):
                test = self._compile(inner)
                return lambda event: not test(event)
            case AllOf(parts):
                return _until(False, [self._compile(part) for part in parts])
            case AnyOf(parts):
                return _until(True, [self._compile(part) for part in parts])


def _until(decisive: bool, tests: list[Test]) -> Test:
    """Returns a test that gives `decisive` as soon as one of the tests does. A loop is quicker here than `all`."""

    def combined(event: Event) -> bool:
        for test in tests:
            if test(event) == decisive:
                return decisive
        return not decisive

    return combined


def _triggers(condition: Condition) -> list[Matches] | None:
    """Returns tests of which one must hold for the condition to hold, taking the first that a rule gives."""
    match condition:
        case Matches():
            return [condition]
        case AllOf(parts):
            return next((found for found in map(_triggers, parts) if found is not None), None)
        case AnyOf(parts):
            alternatives = [_triggers(part) for part in parts]
            return None if None in alternatives else [it for found in alternatives for it in found or ()]
    return None


@lru_cache(maxsize=4096)
def _address(value: Value) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(value) if isinstance(value, str) else None
    except ValueError:
        return None
