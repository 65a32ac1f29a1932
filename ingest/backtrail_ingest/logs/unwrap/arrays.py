"""Breaks up a JSON array or a search's response that is one long line, so that its size does not matter."""

import json
import re
from codecs import iterdecode
from collections.abc import Iterator

from backtrail_ingest.logs.unwrap.lines import LONGEST_LINE
from backtrail_ingest.logs.unwrap.streams import Blocks

LONG_LINE = 2**13

_LIST = r'"(?:hits|results)": ?\[\s*(?=\{)'
_START = re.compile(rf'\ufeff?\s*(?:\[\s*\{{|\{{"(?:took|_scroll_id|pit_id|preview|hits)".{{0,2000}}?{_LIST})')
_NEXT_ARRAY = re.compile(rf"\n\ufeff?[ \t]*\[\s*(?=\{{)|{_LIST}")
_BETWEEN = re.compile(r"[\s,]*")
_DECODER = json.JSONDecoder(strict=False, parse_int=str, parse_float=str)
_OVERLAP = 64  # characters, so that an opening is found across two blocks


def is_long_array(head: bytes) -> bool:
    first = head[:LONG_LINE]
    return len(first) == LONG_LINE and b"\n" not in first and _START.match(first.decode(errors="replace")) is not None


def elements(blocks: Blocks) -> Iterator[bytes]:
    """Yields each element as a line. What cannot be parsed is yielded too, to be reported."""
    pieces = iterdecode(blocks, "utf-8", "surrogateescape")
    text, at, inside = "\n", 0, False
    while True:
        if not inside and (opening := _NEXT_ARRAY.search(text, at)):
            at, inside = opening.end(), True
        if not inside:
            at = max(at, len(text) - _OVERLAP)
        else:
            at = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
            if text.startswith("]", at):
                inside = False
                continue
            if end := _end_of_element(text, at):
                yield _line(text[at:end])
                at = end
                continue
        more = next(pieces, None)
        if inside and text[at:] and (more is None or len(text) - at > LONGEST_LINE):
            yield _line(text[at:])
            at, inside = len(text), False
        if more is None:
            return
        text, at = text[at:] + more, 0


def _end_of_element(text: str, start: int) -> int | None:
    try:
        return _DECODER.raw_decode(text, start)[1]
    except (ValueError, RecursionError):
        return None


def _line(element: str) -> bytes:
    return element.encode(errors="surrogateescape").replace(b"\n", b" ").replace(b"\r", b" ")
