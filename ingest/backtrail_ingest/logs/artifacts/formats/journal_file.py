"""The journal's own binary files, which are turned into the lines of `journalctl -o json`.

systemd's library needs the file on disk and a Linux of the right age. But a file is only ever appended to, and an entry
follows the fields that it points to, so one pass over its objects reads it. https://systemd.io/JOURNAL_FILE_FORMAT
"""

import lzma
from collections.abc import Iterator
from io import BufferedReader
from struct import Struct, iter_unpack

import lz4.block
import zstandard

from backtrail_ingest.logs.artifacts.formats.journal import json_line, skip
from backtrail_ingest.logs.unwrap.streams import DamagedError

_SIGNATURE = b"LPKSHHRH"
_HEADER = Struct("<12xI72xQ")  # the incompatible flags and the header's size
_OBJECT = Struct("<BB6xQ")  # the type, the flags and the size
_COMPACT = 16
_UNUSED, _DATA, _ENTRY = 0, 1, 3
_XZ, _LZ4, _ZSTD = 1, 2, 4
_FIXED_PART = 48  # of both a data object and an entry
_LONGEST_FIELD = 2**16  # a longer one, such as a core dump, is left out
_MOST_HELD = 2**28  # bytes of fields; journald starts a new file at half of this
_FIELDS = frozenset(
    b"MESSAGE SYSLOG_IDENTIFIER SYSLOG_PID _COMM _PID _UID _HOSTNAME _TRANSPORT _SOURCE_REALTIME_TIMESTAMP"
    b" _AUDIT_ID _AUDIT_TYPE".split()
)


def is_journal_file(head: bytes, path: str) -> bool:
    return head.startswith(_SIGNATURE) and len(head) >= _HEADER.size


def entry_lines(stream: BufferedReader) -> Iterator[bytes]:
    """Yields a line for each entry, with the fields that the importers use."""
    flags, header_size = _HEADER.unpack(stream.read(_HEADER.size))
    skip(stream, header_size - _HEADER.size)
    is_compact, held = bool(flags & _COMPACT), 0
    fields: dict[int, tuple[bytes, bytes]] = {}  # by their offsets
    for offset, kind, packing, body in _objects(stream, header_size):
        if kind == _DATA:
            name, _, value = _unpacked(packing, body[_FIXED_PART + 8 * is_compact :]).partition(b"=")
            if name in _FIELDS:
                fields[offset], held = (name, value), held + len(value) + _FIXED_PART
            if held > _MOST_HELD:
                raise DamagedError(f"the journal holds more than {_MOST_HELD >> 20} MiB of messages")
        else:
            item = "<I" if is_compact else "<Q8x"
            items = body[_FIXED_PART : len(body) - (len(body) - _FIXED_PART) % (4 if is_compact else 16)]
            stamp = b"__REALTIME_TIMESTAMP", b"%d" % int.from_bytes(body[8:16], "little")
            yield json_line([stamp, *(fields[at] for (at,) in iter_unpack(item, items) if at in fields)])


def _objects(stream: BufferedReader, offset: int) -> Iterator[tuple[int, int, int, bytes]]:
    """Yields the offset, type, flags and body of each data object and entry."""
    while len(head := stream.read(_OBJECT.size)) == _OBJECT.size:
        kind, flags, size = _OBJECT.unpack(head)
        if kind == _UNUSED and not size:  # the room that journald reserved
            return
        length = size - _OBJECT.size
        if length < 0 or (kind in (_DATA, _ENTRY) and length < _FIXED_PART):
            raise DamagedError("an object of the journal is malformed")
        body = stream.read(length) if kind in (_DATA, _ENTRY) and length <= _LONGEST_FIELD else b""
        if not skip(stream, length - len(body) + -size % 8):
            raise DamagedError("the journal is cut short")
        if body:
            yield offset, kind, flags, body
        offset += size + -size % 8


def _unpacked(flags: int, payload: bytes) -> bytes:
    """Returns a field as NAME=VALUE, or only its start if it is very long."""
    try:
        if flags & _ZSTD:
            return zstandard.ZstdDecompressor().stream_reader(payload).read(_LONGEST_FIELD)
        if flags & _XZ:
            return lzma.LZMADecompressor(memlimit=_MOST_HELD).decompress(payload, _LONGEST_FIELD)
        if flags & _LZ4:
            size = int.from_bytes(payload[:8], "little")
            return bytes(lz4.block.decompress(payload[8:], size)) if size <= _LONGEST_FIELD else b""
    except (zstandard.ZstdError, lzma.LZMAError, lz4.block.LZ4BlockError) as error:
        raise DamagedError("a field of the journal is malformed") from error
    return payload
