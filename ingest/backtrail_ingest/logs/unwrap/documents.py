"""Finds JSON documents in lines, whether one a line, indented or in an array."""

import re
from typing import Any

import msgspec

from backtrail_ingest.logs.formats.values import BadLineError
from backtrail_ingest.logs.unwrap.lines import LONGEST_LINE

DEEPEST = 100

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')
_JOINT = re.compile(rb"(%b)|\}\{" % _STRING.pattern)
_INSIDE = re.compile(rb'\s*+(?:["{}\[\],]|(?:[-+.\deE]*|true|false|null)[,\s]*$)')
_NO_BRACKETS = bytes(set(range(256)) - set(b"{}[]"))
_TRIPLE_QUOTED = re.compile(rb'(?<=\s)"""(.*)"""(?=,?\s*$)')  # as Kibana's console shows a text that has quotes
_HITS = re.compile(rb'\s*+"(?:hits|results)" ?: ?\[\s*+(\{?)\s*+$')


class Documents:
    """Assembles JSON documents from consecutive lines."""

    def __init__(self) -> None:
        self._lines: list[bytes] = []
        self._size = 0
        self._depth = 0
        self._response = 0  # the open braces of a search's response, whose hits are taken one at a time
        self._among_hits = False

    @property
    def unfinished(self) -> bool:
        return bool(self._lines or self._response)

    def is_broken_by(self, line: bytes) -> bool:
        """Returns whether the line cannot continue the unfinished document, which was therefore cut short."""
        return self.unfinished and ((line.startswith(b'{"') and bool(self._lines)) or not _INSIDE.match(line))

    def drop(self) -> None:
        self._lines, self._size, self._depth, self._response = [], 0, 0, 0

    def add(self, line: bytes) -> list[Any]:
        """Adds a line, and returns the documents that it completes."""
        if b'"""' in line:
            line = _TRIPLE_QUOTED.sub(lambda it: msgspec.json.encode(it[1].decode(errors="replace")), line)
        if self._among_hits and not self._lines and line.strip() == b"[":  # the results are rows, and no documents
            self._lines, self._depth, self._response, self._among_hits = [b'{"results": ['], self._response, 0, False
        elif self._response and not self._lines:
            self._among_hits &= not line.lstrip().startswith(b"]")
            if not self._among_hits:
                self._response = max(self._response + _opened(line), 0)
                return []
        elif self._lines and not self._response and (hits := _HITS.match(line)):
            self._response, self._among_hits = self._depth, True
            self._lines, self._size, self._depth, line = [], 0, 0, hits[1]
        if not self._lines:
            line = line.strip().lstrip(b"[,")
            if not line.endswith((b"{", b"[")):
                return _decode(line)
        self._depth += _opened(line)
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
        self._lines, self._size, self._depth = [], 0, 0
        self._among_hits &= not text.rstrip(b", \t").endswith(b"]")
        return _decode(text)


def _opened(line: bytes) -> int:
    brackets = _STRING.sub(b"", line)
    return brackets.count(b"{") - brackets.count(b"}")


def _decode(text: bytes) -> list[Any]:
    if text.count(b"{") + text.count(b"[") > DEEPEST:
        _check_depth(text)
    if b"}{" in text:  # as Firehose and Splunk's HTTP event collector join documents
        text = _JOINT.sub(lambda found: found[1] or b"},{", text)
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
