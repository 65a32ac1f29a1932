"""Verifies the seals and the sequence of frames in a set of recordings, accounting for every byte."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from backtrail_graph.errors import BadInputError
from backtrail_graph.integrity.seal_status import seal_fault
from backtrail_graph.model.text import decode_escaped
from backtrail_graph.model.times import format_time
from backtrail_graph.model.types import Seal
from backtrail_ingest.integrity.seals import ForgedError, check_seal
from backtrail_ingest.stream.events import Envelope
from backtrail_ingest.stream.frames import CUT_SHORT, NO_FRAME, Damage, Frame, read_frames
from backtrail_ingest.stream.segments import segment_files

PinnedKeys = Callable[[str], Collection[str]]
"""Returns the keys that a host, given by its id, may have used."""


class Position(NamedTuple):
    file: int  # its index among the files given
    offset: int


class FrameSummary(NamedTuple):
    """A frame without its events. Its seal is None unless the seal is valid."""

    position: Position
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
class VerificationReport:
    pinned: bool
    excerpt: bool
    size: int = 0
    runs: list[RunReport] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)  # in the order of the files


def verify(paths: Sequence[Path], pins: PinnedKeys | None = None, *, excerpt: bool = False) -> VerificationReport:
    """Verifies recordings and folders of segments. Without `pins`, each host must keep its first key."""
    files = [file for path in paths for file in (_segments_in(path) if path.is_dir() else [path])]
    return _Verifier(files, pins, excerpt).report()


def _segments_in(folder: Path) -> list[Path]:
    if not (segments := segment_files(folder)):
        raise BadInputError(f"{folder} holds no segment of a recording")
    return segments


class _Verifier:
    def __init__(self, paths: Sequence[Path], pins: PinnedKeys | None, excerpt: bool) -> None:
        self._paths = paths
        self._pins = pins
        self._excerpt = excerpt
        self._first_keys: dict[str, str] = {}
        self._faults: list[tuple[Position, str, str]] = []
        self._damaged: set[Position] = set()  # the ends of damaged ranges
        self._size = 0

    def report(self) -> VerificationReport:
        pieces: defaultdict[tuple[bytes, bytes], list[list[FrameSummary]]] = defaultdict(list)
        for file in range(len(self._paths)):
            frames = self._without_splices(list(self._read(file)))
            for run, own in groupby(sorted(frames, key=lambda frame: frame.run), key=lambda frame: frame.run):
                pieces[run].append(list(own))
        # A run may span files, such as the segments of a spool, and these may be given in any order.
        runs = [
            [frame for piece in sorted(own, key=lambda piece: piece[0].envelope.seq) for frame in piece]
            for own in pieces.values()
        ]
        segmented = (frame for frames in runs for frame in frames if frame.seal and frame.envelope.segment)
        by_host = groupby(sorted(segmented, key=lambda frame: frame.envelope.host), lambda frame: frame.envelope.host)
        after_ageing = {position for _, frames in by_host for position in self._check_segments(list(frames))}
        for frames in runs:
            self._check_sequence(frames, frames[0].envelope.seq if frames[0].position in after_ageing else 0)
        faults = [
            Fault(kind, str(self._paths[position.file]), position.offset, message)
            for position, kind, message in sorted(self._faults, key=lambda fault: fault[0])
        ]
        summaries = [_run_report(frames) for frames in sorted(runs, key=lambda frames: frames[0].position)]
        return VerificationReport(self._pins is not None, self._excerpt, self._size, summaries, faults)

    def _fault(self, position: Position, kind: str, message: str) -> None:
        self._faults.append((position, kind, message))

    def _read(self, file: int) -> Iterator[FrameSummary]:
        path, before, size, foreign = self._paths[file], None, 0, True
        try:
            with path.open("rb") as stream:
                for item in read_frames(stream):
                    size = item.offset + (item.length if isinstance(item, Damage) else len(item.raw))
                    foreign &= isinstance(item, Damage) and item.cause == NO_FRAME
                    if isinstance(item, Damage):
                        self._note_damage(file, item, before)
                    else:
                        before = self._summarise(Position(file, item.offset), item)
                        yield before
        except OSError as error:
            raise BadInputError(f"cannot read {path}: {error.strerror}") from error
        if foreign:
            raise BadInputError(f"{path} is not a Backtrail recording" if size else f"{path} is empty")
        self._size += size

    def _note_damage(self, file: int, damage: Damage, before: FrameSummary | None) -> None:
        self._damaged.add(Position(file, damage.offset + damage.length))
        what = f"what follows {before}" if before else "the first frame"
        kind = "cut" if damage.cause == CUT_SHORT and damage.at_end else "changed"
        self._fault(
            Position(file, damage.offset), kind, f"{what} cannot be read ({damage.length:,} bytes): {damage.cause}"
        )

    def _summarise(self, position: Position, read: Frame) -> FrameSummary:
        frame, host = FrameSummary(position, len(read.raw), read.batch.envelope, None), read.batch.envelope.host.hex()
        try:
            seal = check_seal(read.batch)
        except ForgedError as error:
            self._fault(position, "changed", f"{frame} was changed: {error}")
            return frame
        if not seal:
            self._fault(position, "unsealed", f"{frame} has no seal")
        elif seal.key not in (self._pins(host) if self._pins else [self._first_keys.setdefault(host, seal.key)]):
            expected = "a pinned key" if self._pins else "the key of this host's first frame"
            self._fault(position, "wrong_key", f"{frame} is sealed under {seal.key}, which is not {expected}")
        else:
            return frame._replace(seal=seal)
        return frame

    def _without_splices(self, frames: list[FrameSummary]) -> list[FrameSummary]:
        """Reports and drops frames spliced into another run. Each later run of a file must start at frame 0."""
        ends = {frame.run: frame.position for frame in frames}
        kept: list[FrameSummary] = []
        for frame in frames:
            if kept and frame.run != (current := kept[-1]).run:
                starts = frame.envelope.seq == 0 or frame.position in self._damaged or current.envelope.final
                if ends[current.run] > frame.position or not (starts or self._excerpt):
                    self._fault(frame.position, "spliced", f"{frame} was spliced in after {current}")
                    continue
            kept.append(frame)
        return kept

    def _check_segments(self, frames: list[FrameSummary]) -> list[Position]:
        """Reports a host's missing segments. Returns where the frames begin before which all others have aged out."""
        places = [(frame.envelope.segment, frame) for frame in frames if frame.envelope.segment]
        places.sort(key=lambda place: (place[0].number, place[1].envelope.seq))
        (first, first_frame), aged_out = places[0], max(segment.oldest for segment, _ in places)
        due = aged_out
        for segment, frame in places:
            # A hole within a run shows in the frames' own numbers, but a run that lies wholly in one does not.
            if segment.number > due and frame.envelope.seq == 0 and not self._excerpt:
                lost = (
                    f"segment {due} was"
                    if segment.number == due + 1
                    else f"segments {due} to {segment.number - 1} were"
                )
                self._fault(frame.position, "dropped", f"{lost} dropped before {frame}")
            due = max(due, segment.number + 1)
        return [first_frame.position] if first.begins and 0 < first.number <= aged_out else []

    def _check_sequence(self, frames: list[FrameSummary], first_seq: int) -> None:
        present = {frame.envelope.seq for frame in frames}
        seen: dict[int, FrameSummary] = {}
        newest: FrameSummary | None = None
        for frame in frames:
            seq, due = frame.envelope.seq, newest.envelope.seq + 1 if newest else first_seq
            if seq in seen:
                self._fault(frame.position, "repeated", f"{frame} is there a second time")
                continue
            seen[seq] = frame
            if newest and newest.envelope.final and seq >= due:
                self._fault(frame.position, "appended", f"{frame} comes after the run's last frame")
            elif seq > due and due in present:
                self._fault(frame.position, "reordered", f"{frame} comes before frame {due}")
            elif seq > due and not self._excerpt and frame.position not in self._damaged:
                lost = f"frame {due} was" if seq == due + 1 else f"frames {due} to {seq - 1} were"
                self._fault(frame.position, "dropped", f"{lost} dropped before {frame}")
            before = seen.get(seq - 1)
            if frame.seal and (doubt := seal_fault(frame.seal, before.seal if before else None)):
                self._fault(frame.position, doubt.name.lower(), f"{frame} {doubt}")
            newest = frame if seq >= due else newest
        if newest and not newest.envelope.final and not self._excerpt:
            after = Position(frames[-1].position.file, frames[-1].position.offset + frames[-1].size)
            self._fault(after, "cut", f"the run ends at {newest}, without a clean stop")


def _run_report(frames: list[FrameSummary]) -> RunReport:
    first, last = frames[0].envelope, max(frames, key=lambda frame: frame.envelope.seq).envelope
    key = next((frame.seal.key for frame in frames if frame.seal), None)
    times = format_time(first.until), format_time(last.until)
    return RunReport(
        decode_escaped(first.name), first.host.hex(), first.run.hex(), key, len(frames), *times, last.final
    )
