"""Holds each profile to the manual's table of what it records, in a real kernel."""

import pytest

from tests.collector.guest import ROOT

pytestmark = pytest.mark.guest

OPS = {
    "a sign-in": "login",
    "a failed sign-in": "login_failed",
    "a refused access": "refused",
    "a program's start": "exec",
    "a change of user": "setuid",
    "a connection": "connect",
    "a change of the clock": "clock",
    "that a program was setuid": "recorded",
    "creating another file": "create",
    "deleting another file": "unlink",
    "a change of mode": "chmod",
    "a change of an ACL": "setxattr",
}
"""The edge that shows each event. For the others it is a read or a write."""


def documented():
    """Returns each event's cells, by profile."""
    page = (ROOT / "docs/guides/publishing-rules.md").read_text()
    heading, _, *rows = page[page.index("| Event |") :].partition("\n\n")[0].splitlines()
    names = [cell.strip("` ") for cell in heading.split("|")[2:-1]]
    cells = ([cell.strip() for cell in row.split("|")[1:-1]] for row in rows)
    return {event: dict(zip(names, rest, strict=True)) for event, *rest in cells}


@pytest.mark.parametrize(("event", "expected"), documented().items(), ids=documented())
def test_each_profile_does_what_the_table_says(ruled, judged, event, expected):
    def outcome(pid):
        process = judged.images(pid)[0]
        ops = {edge.op for edge in judged.edges_into(process) + judged.edges_from(process)}
        if OPS.get(event, "read" if "read" in event else "write") not in ops:
            return "no"
        return "alert" if "alert" in ops else "yes"

    assert {name: outcome(pids[event]) for name, pids in ruled.notes("profiles").items()} == expected


def test_each_profile_includes_those_that_it_builds_on():
    strength = ["no", "yes", "alert"].index
    assert all(strength(it["capp"]) <= strength(it["lspp"]) <= strength(it["rbac"]) for it in documented().values())
