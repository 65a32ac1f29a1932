"""Finds JSON documents in lines, whether one a line, indented or in an array, and unwraps what shippers add."""

import re
from typing import Any

import msgspec

from backtrail_ingest.logs.formats.values import BadLineError, Document, dig
from backtrail_ingest.logs.lines import LONGEST_LINE

DEEPEST = 100

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')
_INSIDE = re.compile(rb'\s*+(?:["{}\[\],]|(?:[-+.\deE]*|true|false|null)[,\s]*$)')
_NO_BRACKETS = bytes(set(range(256)) - set(b"{}[]"))
_ENVELOPES = ("_source", "result", "Context")
_MESSAGES = ("SyslogMessage", "MESSAGE", "message", "_raw", "log", "full_log")
_HOSTS = ("Computer", "HostName", "_HOSTNAME", "hostname", "host")


class Documents:
    """Assembles JSON documents from consecutive lines."""

    def __init__(self) -> None:
        self._lines: list[bytes] = []
        self._size = 0
        self._depth = 0

    @property
    def unfinished(self) -> bool:
        return bool(self._lines)

    def is_broken_by(self, line: bytes) -> bool:
        """Returns whether the line cannot continue the unfinished document, which was therefore cut short."""
        return self.unfinished and (line.startswith(b'{"') or not _INSIDE.match(line))

    def drop(self) -> None:
        self._lines, self._size, self._depth = [], 0, 0

    def add(self, line: bytes) -> list[Any]:
        """Adds a line, and returns the documents that it completes."""
        if not self._lines:
            line = line.strip().lstrip(b"[,")
            if not line.endswith((b"{", b"[")):
                return _decode(line)
        brackets = _STRING.sub(b"", line)
        self._depth += brackets.count(b"{") - brackets.count(b"}")
        self._size += len(line)
        self._lines.append(line)
        if self._size > LONGEST_LINE:
            self.drop()
            raise BadLineError(f"a document is longer than {LONGEST_LINE >> 20} MiB")
        if line.strip() == b"}, {" and self._depth == 1:
            text = b"".join(self._lines[:-1]) + b"}"
            self._lines, self._size = [b"{"], 1
            return _decode(text)
        if self._depth > 0:
            return []
        text = b"".join(self._lines)
        self.drop()
        return _decode(text)


def _decode(text: bytes) -> list[Any]:
    if text.count(b"{") + text.count(b"[") > DEEPEST:
        _check_depth(text)
    array = (b"[%s]" % text.rstrip(b"], \t")).decode(errors="replace")
    try:
        documents: list[Any] = msgspec.json.decode(array)
    except msgspec.DecodeError:
        raise BadLineError("malformed JSON") from None
    return documents


def _check_depth(text: bytes) -> None:
    depth = 0
    for bracket in _STRING.sub(b"", text).translate(None, _NO_BRACKETS):
        depth += 1 if bracket in b"{[" else -1
        if depth > DEEPEST:
            raise BadLineError(f"JSON is nested deeper than {DEEPEST}")


def inner_document(document: Document) -> Document | None:
    """Returns the document that Elasticsearch, Splunk or Tracee's rule engine wrapped, if any."""
    return next((inner for key in _ENVELOPES if isinstance(inner := document.get(key), dict)), None)


def _texts(document: Document) -> list[str]:
    return [value for value in (*document.values(), dig(document, "event", "original")) if isinstance(value, str)]


def inner_message(document: Document) -> tuple[str, str | None] | None:
    """Returns the line that Sentinel, journald or a log shipper wrapped, and the host that it came from."""
    message = next((text for key in _MESSAGES if isinstance(text := document.get(key), str)), None)
    message = message or next((text for text in _texts(document) if "<Event>" in text or " msg=audit(" in text), None)
    host = next((name for key in _HOSTS if isinstance(name := document.get(key), str)), None)
    return (message, host) if message else None
