"""Sends a log's lines along with its batches, and keeps them where the batches are stored.

A followed log, and one that goes through Kafka, is never replayed. Its lines are kept to be shown, and so that
ingest can join the records of services among them.
"""

import os
import time
from collections import defaultdict
from collections.abc import Sequence
from hashlib import blake2b
from ipaddress import ip_network

import msgspec
import zstandard
from msgspec.structs import replace

from backtrail_graph.integrity.metadata_store import Chunk, MetadataStore
from backtrail_graph.model.runs import LIVE
from backtrail_ingest.logs.evidence.catalog import (
    Part,
    Role,
    SourceFile,
    file_with_key,
    remove_files,
    save_files,
    source_files,
)
from backtrail_ingest.logs.evidence.source_lines import clipped
from backtrail_ingest.logs.formats.base import Options
from backtrail_ingest.stream.events import Batch, Envelope, SourceText, named_id
from backtrail_ingest.stream.frames import FrameError

OPTIONS_LINE = 0
"""A frame with this number carries an import's options in place of lines."""

_CHUNK = 2**19  # bytes of lines, so that even incompressible ones fit in a frame
_ID_BYTES = 6


def sent_id(*identity: object) -> str:
    return blake2b(repr(identity).encode(), digest_size=_ID_BYTES).hexdigest()


def sent_label(path: str, text_id: str) -> str:
    """Returns a file's name in origins. A sender cannot ask the store which names are taken, so it has the id."""
    return f"{path.rpartition('/')[2]}@{text_id}"


def text_batches(file: SourceText, host: str, format: str, at: int, lines: Sequence[bytes]) -> list[Batch]:
    """Returns batches that carry these lines, of which the last is `file.line`."""
    batches, held, size = [], [], 0
    for number, line in enumerate(map(clipped, lines), file.line - len(lines) + 1):
        held.append(line + b"\n")
        size += len(line) + 1
        if size >= _CHUNK or number == file.line:
            batches.append(_batch(replace(file, line=number), b"".join(held), host, format, at))
            held, size = [], 0
    return batches


def options_batch(file: SourceText, host: str, format: str, at: int, options: Options) -> Batch:
    """Returns the batch that asks ingest to read the records of services in the lines so far."""
    return _batch(replace(file, line=OPTIONS_LINE), msgspec.json.encode(options), host, format, at)


def _batch(file: SourceText, content: bytes, host: str, format: str, at: int) -> Batch:
    ids = named_id(f"host {host.lower()}"), bytes(16), os.urandom(16)
    text = replace(file, packed=zstandard.compress(content))
    return Batch(Envelope(*ids, 0, at, at, host.encode(), source=format, final=True, text=text))


def check_text(text: SourceText) -> None:
    """Refuses lines that could not be shown. Anyone who can write to Kafka may have sent them."""
    try:
        if not 0 < zstandard.frame_content_size(text.packed) <= 2 * _CHUNK:
            raise FrameError("the lines in a frame are past the limit of their size")
        zstandard.decompress(text.packed)
        if text.line == OPTIONS_LINE:
            _options_of(text)
    except (zstandard.ZstdError, ValueError, msgspec.DecodeError) as error:
        raise FrameError(f"the lines in a frame are malformed: {error}") from error


def _options_of(text: SourceText) -> Options:
    options = msgspec.json.decode(zstandard.decompress(text.packed), type=Options)
    for proxy in options.proxies:
        ip_network(proxy, strict=False)
    return options


def keep_texts(metadata: MetadataStore, envelopes: Sequence[Envelope], dataset: str) -> None:
    """Stores the lines that these envelopes carry, unless an earlier reading of the same file has."""
    by_file: defaultdict[str, list[tuple[Envelope, SourceText]]] = defaultdict(list)
    for envelope in envelopes:
        if envelope.text:
            by_file[envelope.text.id].append((envelope, envelope.text))
    files = []
    for text_id, sent in by_file.items():
        envelope, text = max(sent, key=lambda it: it[1].line)
        host, now = envelope.name.decode(errors="replace"), time.time_ns()
        file = SourceFile(dataset, text.path, text.sha256, text.size, Options(), now, now, f"sent {text_id}")
        file.label, file.lines, file.sent, file.built = sent_label(text.path, text_id), text.line, True, True
        file.parts = [Part(envelope.source, envelope.source, Role.SENSOR, None, host=host)]
        known = file_with_key(metadata, file.key)
        options = [_options_of(it) for _, it in sent if it.line == OPTIONS_LINE]
        if new := [Chunk(it.line, it.packed) for _, it in sent if it.line > (known.lines if known else OPTIONS_LINE)]:
            metadata.put_chunks(file.text, new)
        elif known and options:
            file = known
        else:
            continue
        file.options = options[-1] if options else known.options if known else file.options
        files.append(file)
    if files:
        save_files(metadata, files)


def expire_texts(metadata: MetadataStore, horizon: int) -> None:
    """Removes the live logs whose last lines arrived before the horizon."""
    files = source_files(metadata)
    old = {file for file in files if file.dataset == LIVE and file.modified < horizon}
    remove_files(metadata, list(old), [file for file in files if file not in old])
