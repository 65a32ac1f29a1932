"""Gathers the limits of a story's evidence, each once however many traces and hosts have it."""

import re
from collections import defaultdict
from typing import NamedTuple

from backtrail_api.exports.story import Story
from backtrail_query.schemas import OmittedView

_ABOUT_THE_DRAWING = ("budget", "unmonitored_peer")
_WITH_SOURCE = re.compile(r"(.*) \(([\w-]+)\)", re.DOTALL)  # as in "no forks were logged (sysmon)"


class Caveat(NamedTuple):
    text: str
    hosts: list[str]
    first: str | None = None
    last: str | None = None


def caveats(story: Story) -> list[Caveat]:
    alike: defaultdict[str, list[OmittedView]] = defaultdict(list)
    for omission in story.omitted:
        if not (omission.minor and omission.reason in _ABOUT_THE_DRAWING):
            sourced = _WITH_SOURCE.fullmatch(omission.message)
            alike[sourced[1] if sourced else omission.message].append(omission)
    found = [_caveat(message, omissions) for message, omissions in alike.items()]
    seals: defaultdict[str, set[str]] = defaultdict(set)
    for seal in (seal for frozen in story.contents.evidence for seal in frozen.trace.evidence):
        if seal.status != "verified":
            seals[seal.message].add(seal.host)
    return found + [Caveat(message, sorted(hosts)) for message, hosts in seals.items()]


def _caveat(message: str, omissions: list[OmittedView]) -> Caveat:
    """An omission without a host counts nodes or connections, and its message begins with that noun."""
    hosts = sorted({it.host for it in omissions if it.host})
    count = max(it.count for it in omissions)
    if sources := sorted({found[2] for it in omissions if (found := _WITH_SOURCE.fullmatch(it.message))}):
        message = f"{message} ({', '.join(sources)})"
    if count > 1:
        message = f"{message}: {count:,} in all" if hosts else f"{count:,} {message}"
    firsts, lasts = ([time for it in omissions if (time := getattr(it, end))] for end in ("first", "last"))
    return Caveat(message, hosts, min(firsts, default=None), max(lasts, default=None))
