"""Accounts for every byte of a set of recordings."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from backtrail_graph.errors import BadInputError
from backtrail_graph.integrity.seal_status import doubt_about
from backtrail_graph.model.text import shown
from backtrail_graph.model.times import format_time
from backtrail_graph.model.types import Seal
from backtrail_ingest.integrity.seals import ForgedError, check_seal
from backtrail_ingest.stream.events import Envelope
from backtrail_ingest.stream.frames import CUT_SHORT, NO_FRAME, Damage, Frame, read_frames

Pins = Callable[[str], Collection[str]]
"""The keys that a host may have used."""


class Place(NamedTuple):
    file: int  # its position among those given
    offset: int


class Link(NamedTuple):
    """A frame without its events. Its seal is None unless that held."""

    place: Place
    size: int
    envelope: Envelope
    seal: Seal | None

    @property
    def run(self) -> tuple[bytes, bytes]:
        return self.envelope.host, self.envelope.run

    def __str__(self) -> str:
        return f"frame {self.envelope.seq} of run {self.envelope.run.hex()[:8]}"


class Fault(NamedTuple):
    kind: str
    file: str
    offset: int
    message: str


class RunReport(NamedTuple):
    host: str
    host_id: str
    run: str
    key: str | None
    frames: int
    first: str
    last: str
    clean_end: bool


@dataclass
class Report:
    pinned: bool
    excerpt: bool
    size: int = 0
    runs: list[RunReport] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)  # in the order of the files


def verify(paths: Sequence[Path], pins: Pins | None = None, *, excerpt: bool = False) -> Report:
    """Without pins, each host is held to the first key seen for it. An excerpt may leave frames out."""
    return _Verifier(paths, pins, excerpt).report()


class _Verifier:
    def __init__(self, paths: Sequence[Path], pins: Pins | None, excerpt: bool) -> None:
        self._paths = paths
        self._pins = pins
        self._excerpt = excerpt
        self._first_keys: dict[str, str] = {}
        self._faults: list[tuple[Place, str, str]] = []
        self._damaged: set[Place] = set()  # where stretches of damage end
        self._size = 0

    def report(self) -> Report:
        pieces: defaultdict[tuple[bytes, bytes], list[list[Link]]] = defaultdict(list)
        for file in range(len(self._paths)):
            links = self._without_splices(list(self._read(file)))
            for run, own in groupby(sorted(links, key=lambda link: link.run), key=lambda link: link.run):
                pieces[run].append(list(own))
        # A run may span files, such as the segments of a spool, and these may be given in any order.
        runs = [
            [link for piece in sorted(own, key=lambda piece: piece[0].envelope.seq) for link in piece]
            for own in pieces.values()
        ]
        for links in runs:
            self._follow(links)
        faults = [
            Fault(kind, str(self._paths[place.file]), place.offset, message)
            for place, kind, message in sorted(self._faults, key=lambda fault: fault[0])
        ]
        summaries = [_summary(links) for links in sorted(runs, key=lambda links: links[0].place)]
        return Report(self._pins is not None, self._excerpt, self._size, summaries, faults)

    def _fault(self, place: Place, kind: str, message: str) -> None:
        self._faults.append((place, kind, message))

    def _read(self, file: int) -> Iterator[Link]:
        path, before, size, foreign = self._paths[file], None, 0, True
        try:
            with path.open("rb") as stream:
                for item in read_frames(stream):
                    size = item.offset + (item.length if isinstance(item, Damage) else len(item.raw))
                    foreign &= isinstance(item, Damage) and item.cause == NO_FRAME
                    if isinstance(item, Damage):
                        self._note_damage(file, item, before)
                    else:
                        before = self._link(Place(file, item.offset), item)
                        yield before
        except OSError as error:
            raise BadInputError(f"cannot read {path}: {error.strerror}") from error
        if foreign:
            raise BadInputError(f"{path} is not a Backtrail recording" if size else f"{path} is empty")
        self._size += size

    def _note_damage(self, file: int, damage: Damage, before: Link | None) -> None:
        self._damaged.add(Place(file, damage.offset + damage.length))
        what = f"what follows {before}" if before else "the first frame"
        kind = "cut" if damage.cause == CUT_SHORT and damage.at_end else "changed"
        self._fault(
            Place(file, damage.offset), kind, f"{what} cannot be read ({damage.length:,} bytes): {damage.cause}"
        )

    def _link(self, place: Place, frame: Frame) -> Link:
        link, host = Link(place, len(frame.raw), frame.batch.envelope, None), frame.batch.envelope.host.hex()
        try:
            seal = check_seal(frame.batch)
        except ForgedError as error:
            self._fault(place, "changed", f"{link} was changed: {error}")
            return link
        if not seal:
            self._fault(place, "unsealed", f"{link} has no seal")
        elif seal.key not in (self._pins(host) if self._pins else [self._first_keys.setdefault(host, seal.key)]):
            expected = "a pinned key" if self._pins else "the key of this host's first frame"
            self._fault(place, "wrong_key", f"{link} is sealed under {seal.key}, which is not {expected}")
        else:
            return link._replace(seal=seal)
        return link

    def _without_splices(self, links: list[Link]) -> list[Link]:
        """Runs follow one another in a file, and each but the first begins with its frame 0."""
        ends = {link.run: link.place for link in links}
        kept: list[Link] = []
        for link in links:
            if kept and link.run != (current := kept[-1]).run:
                starts = link.envelope.seq == 0 or link.place in self._damaged or current.envelope.final
                if ends[current.run] > link.place or not (starts or self._excerpt):
                    self._fault(link.place, "spliced", f"{link} was spliced in after {current}")
                    continue
            kept.append(link)
        return kept

    def _follow(self, links: list[Link]) -> None:
        present = {link.envelope.seq for link in links}
        seen: dict[int, Link] = {}
        newest: Link | None = None
        for link in links:
            seq, due = link.envelope.seq, newest.envelope.seq + 1 if newest else 0
            if seq in seen:
                self._fault(link.place, "repeated", f"{link} is there a second time")
                continue
            seen[seq] = link
            if newest and newest.envelope.final and seq >= due:
                self._fault(link.place, "appended", f"{link} comes after the run's last frame")
            elif seq > due and due in present:
                self._fault(link.place, "reordered", f"{link} comes before frame {due}")
            elif seq > due and not self._excerpt and link.place not in self._damaged:
                lost = f"frame {due} was" if seq == due + 1 else f"frames {due} to {seq - 1} were"
                self._fault(link.place, "dropped", f"{lost} dropped before {link}")
            before = seen.get(seq - 1)
            if link.seal and (doubt := doubt_about(link.seal, before.seal if before else None)):
                self._fault(link.place, doubt.name.lower(), f"{link} {doubt}")
            newest = link if seq >= due else newest
        if newest and not newest.envelope.final and not self._excerpt:
            after = Place(links[-1].place.file, links[-1].place.offset + links[-1].size)
            self._fault(after, "cut", f"the run ends at {newest}, without a clean stop")


def _summary(links: list[Link]) -> RunReport:
    first, last = links[0].envelope, max(links, key=lambda link: link.envelope.seq).envelope
    key = next((link.seal.key for link in links if link.seal), None)
    times = format_time(first.until), format_time(last.until)
    return RunReport(shown(first.name), first.host.hex(), first.run.hex(), key, len(links), *times, last.final)
