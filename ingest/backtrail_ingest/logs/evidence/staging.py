"""Unpacks an import's inputs into an anonymous temporary file, so that all are known before the graph changes."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from typing import IO

import zstandard

from backtrail_graph.errors import BadInputError
from backtrail_graph.integrity.metadata_store import Chunk
from backtrail_ingest.logs.artifacts.formats import CONVERTERS
from backtrail_ingest.logs.evidence.catalog import SourceFile
from backtrail_ingest.logs.formats.base import Options
from backtrail_ingest.logs.report import Report
from backtrail_ingest.logs.sources import Source, is_recording
from backtrail_ingest.logs.unwrap import arrays, grep
from backtrail_ingest.logs.unwrap.archives import Checksum, LimitError, Member, Unpacker
from backtrail_ingest.logs.unwrap.layouts import Machines
from backtrail_ingest.logs.unwrap.lines import LineSplitter, joined
from backtrail_ingest.logs.unwrap.streams import Blocks, DamagedError, as_file
from backtrail_ingest.logs.unwrap.unreadable import is_binary, known_cause

UNKNOWN_FILES = "files that are empty or in no known format"

MOST_EXPANSION = 500
"""Past the first `FREE_TEXT` bytes, an import's text may be this many times as large as its inputs."""

FREE_TEXT = 64 * 2**20

_SPARSE_TABLES = ("/lastlog", "/faillog", "/tallylog")  # indexed by uid, so they can be gigabytes of zeros


@dataclass
class StagedFile:
    """A file whose content lies in the temporary file, in pieces: compressed lines, or a recording's bytes."""

    file: SourceFile
    chosen: bool  # by the user, and not merely found in a folder or an archive
    scratch: IO[bytes]
    pieces: list[tuple[int, int, int]] = field(default_factory=list)  # the last line, the offset and the size

    def append(self, line: int, data: bytes) -> None:
        self.pieces.append((line, self.scratch.tell(), len(data)))
        self.scratch.write(data)

    def chunks(self) -> Iterator[Chunk]:
        self.scratch.flush()
        return (Chunk(line, os.pread(self.scratch.fileno(), size, offset)) for line, offset, size in self.pieces)

    def blocks(self) -> Blocks:
        return (zstandard.decompress(chunk.packed) if self.file.text else chunk.packed for chunk in self.chunks())


class Staging:
    """Sorts the files within the sources into text, recordings, and those that cannot be read."""

    def __init__(
        self, dataset: str, options: Options, report: Report, scratch: IO[bytes], tick: Callable[[int], None]
    ) -> None:
        self.texts: list[StagedFile] = []
        self.recordings: list[StagedFile] = []
        self.refusal: BadInputError | None = None  # why the first file that was left out cannot be read
        self._dataset, self._options, self._report, self._scratch = dataset, options, report, scratch
        self._tick, self._unpacker, self._machines = tick, Unpacker(self._damaged, lambda: tick(0)), Machines()
        self._chosen: set[str] = set()
        self._compressor = zstandard.ZstdCompressor(1)
        self._began = time.time_ns()
        self._allowed_text = FREE_TEXT
        self.text_size = 0

    def read(self, sources: list[Source], stream: Callable[[SourceFile, Blocks], None]) -> None:
        """Unpacks the sources. If the only one is a recording, it goes to `stream` as it arrives."""
        self._chosen = {source.name for source in sources if source.chosen}
        for source in sources:
            self._read_source(source, stream if len(sources) == 1 else None)
        for staged in self.texts:
            file = staged.file
            file.machine_host, file.machine_zone = self._machines.host(file.path), self._machines.zone(file.path)

    def _read_source(self, source: Source, stream: Callable[[SourceFile, Blocks], None] | None) -> None:
        whole = Checksum(self._credited(source.blocks()))
        inside: list[SourceFile] = []
        top = Member(source.name, whole, source.modified, link=source.link)
        for member in self._unpacker.members(top):
            if self._machines.learn(member) or (member.link and member.archived):
                continue
            if stream and not member.archived and is_recording(member.head):
                staged = self._new(member)
                stream(staged.file, member.blocks)
                self.recordings.append(staged)
                files = [staged.file]
            else:
                files = list(self._stage(member))
            for file in files:
                file.sha256, file.size = member.stored.finish(), member.stored.size
            inside += files if member.archived else []
        for file in inside:
            file.archive = source.name, whole.finish()

    def _credited(self, blocks: Blocks) -> Blocks:
        for block in blocks:
            self._allowed_text += MOST_EXPANSION * len(block)
            self._tick(len(block))
            yield block

    def _new(self, member: Member) -> StagedFile:
        file = SourceFile(self._dataset, member.path, "", 0, self._options, self._began, member.modified)
        return StagedFile(file, member.path in self._chosen, self._scratch)

    def _stage(self, member: Member) -> Iterator[SourceFile]:
        member = grep.without_colours(member)
        head, chosen = member.head, member.path in self._chosen
        converter = next((it for it in CONVERTERS if it.recognises(head, member.path)), None)
        if converter:
            yield self._stage_text(member, joined(converter.lines(as_file(member.blocks))))
        elif cause := known_cause(head):
            self._leave_out(member.path, cause)
        elif is_recording(head) and (chosen or not head.startswith(b"\x7fELF")):
            yield self._stage_recording(member)
        elif not chosen and (is_binary(head) or member.path.endswith(_SPARSE_TABLES)):
            self._report.skip(UNKNOWN_FILES, member.path)
        elif arrays.is_long_array(head):
            yield self._stage_text(member, joined(arrays.elements(member.blocks)))
        elif grep.is_grep_output(head):
            with suppress(DamagedError):  # the file that was being read has reported it
                yield from (self._stage_text(found, found.blocks) for found in grep.files_of(member))
        else:
            yield self._stage_text(member, member.blocks)

    def _stage_recording(self, member: Member) -> SourceFile:
        staged = self._new(member)
        try:
            for block in member.blocks:
                self._spend(member, block)
                staged.append(0, block)
        except DamagedError as error:
            self._partly_read(member.path, str(error))
        self.recordings.append(staged)
        return staged.file

    def _stage_text(self, member: Member, blocks: Blocks) -> SourceFile:
        staged, splitter, identity = self._new(member), LineSplitter(), sha256()

        def keep(count: int, text: bytes) -> None:
            staged.file.lines += count
            self.text_size += len(text)
            identity.update(text)
            staged.append(staged.file.lines, self._compressor.compress(text))

        try:
            for block in blocks:
                self._spend(member, block)
                if text := splitter.text(block):
                    keep(text.count(b"\n"), text)
        except DamagedError as error:
            self._partly_read(member.path, str(error))
        if last := splitter.rest():
            keep(1, last)
        # The id also depends on where the chunks end, since two files of one id share their chunks.
        identity.update(repr([line for line, _, _ in staged.pieces]).encode())
        staged.file.text = identity.hexdigest()[:32]
        self.texts.append(staged)
        return staged.file

    def _spend(self, member: Member, block: bytes) -> None:
        self._allowed_text -= len(block)
        if self._allowed_text < 0:
            raise LimitError(
                f"{member.path} unpacks to more than {MOST_EXPANSION} times its size, which is the limit; "
                "if it is a real log, decompress it first"
            )

    def _damaged(self, path: str, cause: str) -> None:
        error = BadInputError(f"cannot read {path}: {cause}")
        files = (staged.file.path for staged in (*self.texts, *self.recordings))
        if path in self._chosen and not any(file.startswith(f"{path}/") for file in files):
            raise error
        self.refusal = self.refusal or error
        self._partly_read(path, cause)

    def _partly_read(self, path: str, cause: str) -> None:
        if self._options.strict:
            raise BadInputError(f"cannot read {path}: {cause}")
        self._report.warn(f"{path} is damaged, and was read only in part: {cause}")

    def _leave_out(self, path: str, cause: str) -> None:
        error = BadInputError(f"{path} is {cause}")
        if path in self._chosen:
            raise error
        self.refusal = self.refusal or error
        self._report.skip(f"files that were not read: {cause}", path)
