"""Matches one host's events against the rules, and passes what fires to a recorder."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from backtrail_detect.events.event import Event
from backtrail_detect.events.fields import FIELDS, Value
from backtrail_detect.events.process import Processes
from backtrail_detect.likeness import describe_likeness
from backtrail_detect.model import Detection
from backtrail_detect.recording import Recorder
from backtrail_detect.rules.conditions import Rule, Threshold
from backtrail_detect.rules.matcher import Matcher
from backtrail_detect.rules.parsing import PLACEHOLDER
from backtrail_detect.ties import TieFinder, root_of
from backtrail_graph.masking.text import mask_text
from backtrail_graph.model.operations import SIGN_INS
from backtrail_graph.model.types import SECOND, Edge
from backtrail_graph.tracking.reader import Reader

_LONGEST_QUOTE = 200
_MASKED_LENGTH = 4_000
_QUOTED_VALUES = 5


class _Tally(NamedTuple):
    """A match of a rule with a threshold, without the graph behind it."""

    at: int
    value: Value
    process: str
    edge: Edge | None

    @property
    def times(self) -> int:
        """Returns how many matches it stands for. A log's failed sign-ins from one peer are one edge."""
        return self.edge.count if self.edge and self.edge.op in SIGN_INS else 1

    def times_within(self, span: int) -> int:
        """Returns how many of those fall in a span of time, if they are spread evenly."""
        lasted = self.edge.last - self.edge.first if self.edge else 0
        return max(self.times * span // max(lasted, span), 1)


class Examiner:
    """Thresholds need their matches in order of time, so those wait until `settle` is called."""

    def __init__(self, matcher: Matcher) -> None:
        self._matcher = matcher
        self._rules: dict[str, Rule] = {}
        self._tallies: defaultdict[tuple[str, Value], set[_Tally]] = defaultdict(set)

    def examine(self, recorder: Recorder, events: Iterable[Event]) -> None:
        """Examines events that were all read through one `Processes`."""
        if not (matched := [(event, rule) for event in events for rule in self._matcher.matches(event)]):
            return
        finder = TieFinder(matched[0][0].process.processes)
        at_start = {(event.process, rule.summary.name) for event, rule in matched if not event.edge}
        for event, rule in sorted(matched, key=lambda pair: (pair[0].at, pair[0].process.node.id)):
            if not (threshold := rule.threshold):
                if not (event.edge and (event.process, rule.summary.name) in at_start):  # one act, seen two ways
                    self._record(recorder, finder, rule, event)
                continue
            self._rules[rule.summary.name] = rule
            scope = FIELDS[threshold.by](event) if threshold.by else finder.scope(event)
            value = event.at if threshold.distinct == "time" else FIELDS[threshold.distinct](event)
            self._tallies[rule.summary.name, scope].add(_Tally(event.at, value, event.process.node.id, event.edge))

    def settle(self, reader: Reader, recorder: Recorder, now: int) -> None:
        """Records the bursts that pass their thresholds, and forgets the matches too old to join a later one."""
        processes = Processes(reader)
        finder = TieFinder(processes)
        for key, tallies in list(self._tallies.items()):
            rule = self._rules[key[0]]
            assert rule.threshold
            in_order = sorted(tallies, key=lambda it: (it.at, it.process, str(it.value)))
            for burst in _bursts(in_order, rule.threshold):
                first = Event(processes.get(burst[0].process), burst[0].edge)
                self._record(recorder, finder, rule, first, burst)
                tallies.difference_update(burst)
            self._tallies[key] = {it for it in tallies if now - it.at <= rule.threshold.seconds * SECOND}
            if not self._tallies[key]:
                del self._tallies[key]

    def _record(
        self, recorder: Recorder, finder: TieFinder, rule: Rule, event: Event, burst: list[_Tally] | None = None
    ) -> None:
        summary = rule.summary
        if rule.escalation and self._matcher.escalates(rule, event):
            summary = replace(summary, severity=rule.escalation.severity, supporting=False)
        at = event.process.processes.reader.host(event.process.node.host).to_utc(event.at)

        def make() -> Detection:
            target = event.target.id if event.edge else ""
            reason, ties = _reason(rule, event, burst), finder.ties(event, summary.tactic)
            detection = Detection(at, at, event.process.node.id, reason, ties, target)
            if event.edge and FIELDS["is_code"](event) == "false":  # that its code ran is on record
                detection.from_command, detection.attempted = event.edge.from_command, event.edge.attempted
            return detection

        recorder.add(summary, describe_likeness(event, of_burst=bool(burst)), at, root_of(event), make)


def _bursts(tallies: list[_Tally], threshold: Threshold) -> Iterator[list[_Tally]]:
    """Yields each run of matches that begins with enough different values in time, and lasts until a pause."""
    span = threshold.seconds * SECOND
    window: deque[_Tally] = deque()
    values: Counter[Value] = Counter()
    passed = False
    for tally in chain(tallies, [None]):
        if passed and (tally is None or tally.at - window[-1].at > span):
            yield list(window)
            window, values, passed = deque(), Counter(), False
        if tally is None:
            return
        window.append(tally)
        values[tally.value] += tally.times_within(span)
        while not passed and tally.at - window[0].at > span:
            oldest = window.popleft()
            values -= Counter({oldest.value: oldest.times_within(span)})
        passed = passed or (values.total() if threshold.distinct == "time" else len(values)) >= threshold.at_least


def _reason(rule: Rule, event: Event, burst: list[_Tally] | None) -> str:
    template = rule.reason if event.process.invocation.command else rule.reason.replace("{command}", "{program}")
    reason = PLACEHOLDER.sub(lambda match: _quote(FIELDS[match[1]](event)), template)
    if not (burst and rule.threshold):
        return reason
    if rule.threshold.distinct == "time":
        return f"{reason}, {sum(it.times for it in burst):,} times"
    values = list(dict.fromkeys(it.value for it in burst))
    more = f" and {len(values) - _QUOTED_VALUES:,} more" if len(values) > _QUOTED_VALUES else ""
    return f"{reason}: {', '.join(map(_quote, values[:_QUOTED_VALUES]))}{more}"


def _quote(value: Value) -> str:
    """Returns a value as short text. Secrets are masked before it is cut, since half of one has no known form."""
    text = (
        ", ".join(sorted(value))
        if isinstance(value, frozenset)
        else "something unrecorded"
        if value in (None, "")
        else str(value)
    )
    text = mask_text(text[:_MASKED_LENGTH])
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…"
