"""The audit parser's two shortcuts must read any log, sound or damaged, exactly as the general parser does."""

import random
import re

import pytest

from backtrail_ingest.logs.audit import records
from backtrail_ingest.logs.formats.audit import Audit
from backtrail_ingest.logs.formats.base import Format, Options
from backtrail_ingest.logs.report import Report
from bench.logs.workload import Workload
from tests.ingest.logs.examples import parsed
from tests.ingest.logs.test_fuzz import mutated

FORMS = {
    "raw": lambda line: line,
    "with a node": lambda line: f"node=web1 {line}",
    "enriched": lambda line: f'{line}\x1dAUID="ann" UID="bob" EUID="root"' if "SYSCALL" in line else line,
}


def parse(content):
    """Returns the events by stamp, with their parts merged, and the report."""
    records._caller.cache_clear()
    events, report = {}, Report()
    for _, entries in parsed([content], Options(format="audit"), report):
        for event in entries:
            events.setdefault((event.host, event.time, event.serial), event).absorb(event)
    for event in events.values():
        event.origin = ""  # the fast path starts a new part after each line that it hands over
    return events, report


@pytest.mark.parametrize("form", FORMS)
def test_both_parsers_give_the_same_events_and_faults(log, lines, monkeypatch, form):
    workload, rng = Workload(log), random.Random(form)
    for _ in range(4):
        workload.step()
    sound = "".join(FORMS[form](line) + "\n" for line in "".join(lines).splitlines()).encode()
    logs = [sound, *(mutated(sound, rng) for _ in range(50))]
    fast = [parse(content) for content in logs]
    assert len(fast[0][0]) == len(lines)

    monkeypatch.setattr(Audit, "read_quickly", Format.read_quickly)
    monkeypatch.setattr(records, "_PIDS", re.compile(rb"(?!)"))
    for content, expected in zip(logs, fast, strict=True):
        assert parse(content) == expected
