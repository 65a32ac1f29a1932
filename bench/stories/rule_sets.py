"""Derives what auditd would have logged under each rule set, from one log made under all of them.

The guest loads the execve rule, then the watches, then Backtrail's rules, and the kernel gives an event the key of the
first that matches. So the key says which sets hold the event, except that a watched call may also be one of
Backtrail's, which its name and result decide. An event without a key, such as a login, is logged under any rules.
Serials are then counted anew, as the kernel would have counted them.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from importlib.resources import files

from bench.stories.guest.auditing import EXEC_KEY, OUTSIDE
from bench.stories.runs import Source

SHIPPED_RULES = files("backtrail_ingest.logs") / "audit.rules"

_SHIPPED_KEY = "backtrail"
_SHIPPED_CALLS = {call for calls in re.findall(r"-S (\S+)", SHIPPED_RULES.read_text()) for call in calls.split(",")}
_STAMP = re.compile(r"(msg=audit\([\d.]+):(\d+)\)")


@dataclass
class AuditEvent:
    lines: list[str] = field(default_factory=list)

    def values(self, name: str) -> list[str]:
        return re.findall(rf'[\s\x1d]{name}="?([^\s"\x1d]+)', "".join(self.lines))

    def value(self, name: str) -> str | None:
        return next(iter(self.values(name)), None)

    @property
    def key(self) -> str | None:
        key = self.value("key")
        return None if key == "(null)" else key

    @property
    def is_watched(self) -> bool:
        return self.key not in (None, EXEC_KEY, _SHIPPED_KEY)

    @property
    def is_outside(self) -> bool:
        return str(OUTSIDE) in (self.value("auid"), self.value("old-auid"))


def audit_events(lines: Iterable[str]) -> list[AuditEvent]:
    """Returns a log's events in the order of their serials."""
    events: defaultdict[int, AuditEvent] = defaultdict(AuditEvent)
    for line in lines:
        if stamp := _STAMP.search(line):
            events[int(stamp[2])].lines.append(line)
    return [events[serial] for serial in sorted(events)]


def derived_log(events: list[AuditEvent], rule_set: Source, host: str, clock_error: float) -> Iterator[str]:
    """Yields the lines that the host would have logged under the rule set, by its own clock."""
    for serial, event in enumerate((event for event in events if _is_logged(event, rule_set)), 1000):
        key = event.key
        for line in event.lines:
            stamp = _STAMP.search(line)
            assert stamp
            time = float(stamp[1].partition("(")[2]) + clock_error
            rest = line[stamp.end() :]
            if rule_set is Source.FULL:
                rest = rest.replace(f' key="{key}"', f' key="{_SHIPPED_KEY}"')
            yield f"node={host} {line[: stamp.start()]}msg=audit({time:.3f}:{serial}){rest}"


def _is_logged(event: AuditEvent, rule_set: Source) -> bool:
    if event.key in (None, EXEC_KEY):
        return True
    if not event.is_watched:
        return rule_set is Source.FULL
    if rule_set is Source.FULL:
        return event.value("SYSCALL") in _SHIPPED_CALLS and event.value("success") == "yes"
    return rule_set is Source.WATCHES
