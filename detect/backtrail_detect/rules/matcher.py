"""Finds the rules that an event matches.

All the expressions of a field form one RE2 set, so a value is read once however many rules test it, and values repeat
enough for a cache to answer most. A clause is tried only if an expression that it cannot do without has matched.
The expressions on a process are looked at once for all its events.
"""

import ipaddress
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, lru_cache, reduce
from weakref import WeakKeyDictionary

import re2

from backtrail_detect.events.event import Event
from backtrail_detect.events.fields import FIELDS, PROCESS_FIELDS, Field, Value
from backtrail_detect.events.process import Process
from backtrail_detect.events.relations import RELATIONS
from backtrail_detect.rules.conditions import AllOf, AnyOf, Compares, Condition, InNetwork, Matches, Not, Related, Rule

Test = Callable[[Event], bool]
_Trigger = tuple[Field, Callable[[Value], int]]
"""A field, and the clauses that each of its values calls for. A set of clauses is an integer with a bit for each."""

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
        self._of_op: defaultdict[str, int] = defaultdict(int)
        self._any_process = self._any_target = 0  # the clauses that need no expression of that kind
        by_process: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)
        by_target: defaultdict[tuple[str, str], list[tuple[str, int]]] = defaultdict(list)
        for rule in rules:
            if rule.escalation:
                self._escalations[rule.summary.name] = self._compile(rule.escalation.condition)
            for clause in rule.clauses:
                bit = 1 << len(self._clauses)
                self._clauses.append((rule, self._compile(clause.condition)))
                triggers = _triggers(clause.condition)
                of_process = triggers is not None and all(it.field in PROCESS_FIELDS for it in triggers)
                self._any_process |= bit * (not of_process)
                self._any_target |= bit * (of_process or triggers is None)
                for op in clause.events:
                    self._of_op[op] |= bit
                    for it in triggers or ():
                        (by_process[it.field] if of_process else by_target[op, it.field]).append((it.expression, bit))
        self._events = frozenset(self._of_op)
        self._by_process = [self._trigger(field, pairs) for field, pairs in by_process.items()]
        self._by_target: defaultdict[str, list[_Trigger]] = defaultdict(list)
        for (op, field), pairs in by_target.items():
            self._by_target[op].append(self._trigger(field, pairs))
        self._of_process: WeakKeyDictionary[Process, int] = WeakKeyDictionary()  # one holds all that was read with it

    @property
    def events(self) -> frozenset[str]:
        """Returns the kinds of event that some rule looks at."""
        return self._events

    def may_match(self, process: Process, op: str) -> bool:
        """Returns False if no event of this kind by this process can match, so that those need not be read."""
        return bool(self._for_process(process) & self._of_op[op])

    def matches(self, event: Event) -> Iterable[Rule]:
        candidates = self._for_process(event.process) & self._of_op[event.op]
        if candidates & ~self._any_target:
            called_for = self._any_target
            for field, clauses in self._by_target[event.op]:
                called_for |= clauses(field(event))
            candidates &= called_for
        if not candidates:
            return ()
        found: dict[str, Rule] = {}
        while candidates:
            lowest = candidates & -candidates
            candidates ^= lowest
            rule, test = self._clauses[lowest.bit_length() - 1]
            if rule.summary.name not in found and test(event):
                found[rule.summary.name] = rule
        return found.values()

    def escalates(self, rule: Rule, event: Event) -> bool:
        return rule.escalation is not None and self._escalations[rule.summary.name](event)

    def _for_process(self, process: Process) -> int:
        if (called_for := self._of_process.get(process)) is None:
            start, called_for = Event(process), self._any_process
            for field, clauses in self._by_process:
                called_for |= clauses(field(start))
            self._of_process[process] = called_for
        return called_for

    def _trigger(self, field: str, pairs: list[tuple[str, int]]) -> _Trigger:
        expressions, by_number = self._expressions[field], defaultdict[int, int](int)
        for expression, bit in pairs:
            by_number[expressions.number(expression)] |= bit

        @lru_cache(maxsize=8192)
        def clauses(value: Value) -> int:
            return reduce(operator.or_, map(by_number.__getitem__, expressions.found_in(value)), 0)

        return FIELDS[field], clauses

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
