"""Reads and writes frames, the unit of a spool and a Kafka message, and recordings, which are frames in a file."""

import struct
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

import google_crc32c
import msgspec
import zstandard

from backtrail_graph.errors import BadInputError
from backtrail_graph.model.types import Facts
from backtrail_ingest.stream.events import (
    Batch,
    Connection,
    Description,
    Envelope,
    Event,
    FileUse,
    Flow,
    Object,
    ObjectKind,
    SocketDescription,
    Start,
)

MAGIC = b"\x89BTR"
VERSION = 2
"""A frame has this version only if it holds an interval or a short form, which a reader of version 1 would misread."""

MAX_FRAME = 1_000_000
MAX_BODY = 16 * 2**20
NO_FRAME = "no frame starts here"
CUT_SHORT = "the frame is cut short, or its length is wrong"

_LENGTHS = struct.Struct("<4sHHII")
_HEADER_SIZE = _LENGTHS.size + 4
_ENVELOPE = msgspec.msgpack.Decoder(Envelope)
_Encoded = Event | SocketDescription | Connection | Start | FileUse
_BODY = msgspec.msgpack.Decoder(tuple[list[Object], list[_Encoded]])
_RAW_BODY = msgspec.msgpack.Decoder(tuple[list[Object], list[msgspec.Raw]])
_EVENT: msgspec.msgpack.Decoder[_Encoded] = msgspec.msgpack.Decoder(_Encoded)


class FrameError(BadInputError):
    """A frame cannot be read."""


class Frame(NamedTuple):
    offset: int
    raw: bytes
    batch: Batch


class Damage(NamedTuple):
    """Bytes of a recording that were skipped."""

    offset: int
    length: int
    cause: str
    at_end: bool = False


def encode_frame(batch: Batch) -> bytes:
    envelope = msgspec.msgpack.encode(batch.envelope)
    packed = msgspec.msgpack.encode((batch.objects, batch.events))
    body = zstandard.compress(packed) if batch.events else b""
    if len(packed) > MAX_BODY or _HEADER_SIZE + len(envelope) + len(body) > MAX_FRAME:
        raise FrameError(f"a batch of {len(batch.events)} events does not fit in a frame")
    has_intervals = any(type(event) is Flow and event.interval for event in batch.events)
    lengths = _LENGTHS.pack(MAGIC, VERSION if has_intervals else 1, 0, len(envelope), len(body))
    return lengths + struct.pack("<I", google_crc32c.value(lengths + envelope + body)) + envelope + body


def decode_frame(raw: bytes) -> Batch:
    if _frame_size(raw[:_HEADER_SIZE]) != len(raw):
        raise FrameError(CUT_SHORT)
    _, version, seal_size, envelope_size, body_size = _LENGTHS.unpack_from(raw)
    (checksum,) = struct.unpack_from("<I", raw, _LENGTHS.size)
    if google_crc32c.value(raw[: _LENGTHS.size] + raw[_HEADER_SIZE:]) != checksum:
        raise FrameError("the frame's checksum is wrong")
    if version > VERSION:
        raise FrameError(f"the frame has format version {version}, which needs a newer Backtrail")
    body_start = _HEADER_SIZE + envelope_size
    try:
        envelope = _ENVELOPE.decode(raw[_HEADER_SIZE:body_start])
        batch = _decode_body(envelope, _decompress(raw[body_start : body_start + body_size]))
    except (msgspec.DecodeError, zstandard.ZstdError, UnicodeDecodeError, RecursionError) as error:
        raise FrameError(f"the frame is malformed: {error}") from error
    batch.sealed = raw if seal_size else b""
    return batch


def split_seal(raw: bytes) -> tuple[bytes, bytes]:
    """Splits an intact frame into the signed content (lengths, envelope and body) and the seal."""
    start = len(raw) - _LENGTHS.unpack_from(raw)[2]
    return raw[: _LENGTHS.size] + raw[_HEADER_SIZE:start], raw[start:]


def read_frames(stream: IO[bytes]) -> Iterator[Frame | Damage]:
    """Yields every intact frame of a recording, and one `Damage` for each unreadable range between them."""
    buffer, base, position = b"", 0, 0
    damage: Damage | None = None
    while True:
        while len(buffer) - position < MAX_FRAME and (more := stream.read(4 * MAX_FRAME)):
            buffer, base, position = buffer[position:] + more, base + position, 0
        if position == len(buffer):
            break
        offset = base + position
        try:
            raw = buffer[position : position + _frame_size(buffer[position : position + _HEADER_SIZE])]
            batch = decode_frame(raw)
        except FrameError as error:
            damage = damage or Damage(offset, 0, str(error))
            found = buffer.find(MAGIC, position + 1)
            # Without a hit, the last few bytes may still begin a magic that the next read completes.
            position = found if found >= 0 else max(position + 1, len(buffer) - len(MAGIC) + 1)
            continue
        if damage:
            yield damage._replace(length=offset - damage.offset)
            damage = None
        yield Frame(offset, raw, batch)
        position += len(raw)
    if damage:
        yield damage._replace(length=base + position - damage.offset, at_end=True)


def read_recording(stream: IO[bytes], name: str, warn: Callable[[str], None]) -> Iterator[Batch]:
    """Yields every intact batch and warns of each damaged range. A file with no intact batch is refused."""
    intact = False
    held: Damage | None = None  # damage at the start is an error unless a frame follows it
    for item in read_frames(stream):
        if isinstance(item, Damage):
            held = item
            continue
        if held:
            warn(_skipped(name, held))
        intact, held = True, None
        yield item.batch
    if not intact:
        if held and held.cause != NO_FRAME:
            raise BadInputError(f"{name} holds no intact frame: at offset {held.offset}, {held.cause}")
        raise BadInputError(f"{name} is not a Backtrail recording" if held else f"{name} is empty")
    if held:
        warn(_skipped(name, held))


def _skipped(name: str, damage: Damage) -> str:
    return f"{name}: skipped {damage.length:,} bytes at offset {damage.offset}: {damage.cause}"


def _frame_size(header: bytes) -> int:
    if not MAGIC.startswith(header[: len(MAGIC)]):
        raise FrameError(NO_FRAME)
    if len(header) < _HEADER_SIZE:
        raise FrameError(CUT_SHORT)
    size: int = _HEADER_SIZE + sum(_LENGTHS.unpack_from(header)[2:])
    if size > MAX_FRAME:
        raise FrameError(f"the frame claims {size:,} bytes, past the limit of {MAX_FRAME:,}")
    return size


def _decompress(body: bytes) -> bytes:
    if not body:
        return b""
    size = zstandard.frame_content_size(body)
    if size < 0:
        raise FrameError("the frame does not say how large it is when decompressed")
    if size > MAX_BODY:
        raise FrameError(f"the frame would decompress to {size:,} bytes, past the limit of {MAX_BODY:,}")
    return zstandard.decompress(body)


def _decode_body(envelope: Envelope, body: bytes) -> Batch:
    if not body:
        return Batch(envelope)
    unknown = 0
    try:
        objects, events = _BODY.decode(body)
    except (msgspec.ValidationError, UnicodeDecodeError):
        # A newer writer's events are among these; read them one by one and keep all that are known.
        objects, raw_events = _RAW_BODY.decode(body)
        events = []
        for raw in raw_events:
            try:
                events.append(_EVENT.decode(raw))
            except (msgspec.ValidationError, UnicodeDecodeError):
                unknown += 1
    return _expanded(Batch(envelope, objects, [], unknown), events)


def _expanded(batch: Batch, events: list[_Encoded]) -> Batch:
    """Adds the events to the batch in their full forms, and each connection's socket to its objects."""
    indexes: dict[Object, int] = {}
    context = Facts()
    for event in events:
        if isinstance(event, Description) and event.facts.cgroup is not None:
            context = event.facts
        if isinstance(event, Start):
            batch.events += event.in_full(batch.envelope.base, context)
        elif isinstance(event, FileUse):
            batch.events += event.in_full()
        elif isinstance(event, SocketDescription):
            batch.events.append(event.in_full())
        elif isinstance(event, Connection):
            indexes = indexes or {named: index for index, named in enumerate(batch.objects)}
            socket = Object(ObjectKind.SOCKET.value, event.key)
            if indexes.setdefault(socket, len(batch.objects)) == len(batch.objects):
                batch.objects.append(socket)
            batch.events += event.in_full(indexes[socket])
        else:
            batch.events.append(event)
    return batch
