"""Gathers the limits of a story's evidence, each once however many traces and hosts have it."""

from collections import defaultdict
from typing import NamedTuple

from backtrail_api.exports.story import Story
from backtrail_graph.model.blind_spots import with_sources
from backtrail_query.schemas import OmittedView

_ABOUT_THE_DRAWING = ("budget", "unmonitored_peer")


class Caveat(NamedTuple):
    text: str
    hosts: list[str]
    first: str | None = None
    last: str | None = None


def caveats(story: Story) -> list[Caveat]:
    alike: defaultdict[str, list[OmittedView]] = defaultdict(list)
    for omission in story.omitted:
        if not (omission.minor and omission.reason in _ABOUT_THE_DRAWING):
            alike[omission.message].append(omission)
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
    message = with_sources(message, (it.source for it in omissions))
    if count > 1:
        message = f"{message}: {count:,} in all" if hosts else f"{count:,} {message}"
    firsts, lasts = ([time for it in omissions if (time := getattr(it, end))] for end in ("first", "last"))
    return Caveat(message, hosts, min(firsts, default=None), max(lasts, default=None))
