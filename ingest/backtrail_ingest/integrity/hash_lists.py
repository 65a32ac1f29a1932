"""Parses a list of hashes, as `sha256sum` writes it or as a report or a feed hands it over."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from backtrail_graph.errors import BadInputError

_HASH = re.compile(r"(?<![0-9a-zA-Z])[0-9a-fA-F]{64}(?![0-9a-zA-Z])")
_CHECKSUM_LINE = re.compile(r"\\?(?P<hash>[0-9a-fA-F]{64}) [ *](?P<name>.*)")
_TAGGED_LINE = re.compile(r"\\?SHA256 ?\((?P<name>.*)\) ?= (?P<hash>[0-9a-fA-F]{64})")
_HEADER = re.compile(r"(?i)(?:^|[\s,;|\"_.])(sha-?_?256|hash(es)?|iocs?|indicators?|value)(?:$|[\s,;|\"_:])")
_OTHER_HASH = re.compile(r"[0-9a-fA-F]{32}")
_PREFIX = re.compile(r"(?i)sha-?256\s*[:=]")
_PUNCTUATION = " \t,;|\"'`[]{}-•“”"
_TITLE_LINES = 5  # that may stand above a header


class Hashed(NamedTuple):
    sha256: str
    name: bytes  # a path, if it starts with a slash


def parse_hash_list(source: str, lines: Iterable[str]) -> Iterator[Hashed]:
    """Yields the hashes. Below a header, a row may be of another kind of indicator; elsewhere that is an error."""
    has_header, has_hash = False, False
    titles: list[int] = []
    for number, raw in enumerate(lines, 1):
        line = raw.strip()
        if line.startswith("#") or not line.strip(_PUNCTUATION):
            continue
        if found := _hashes_in(line):
            if titles and not has_header:
                break
            has_hash = True
            yield from found
        elif not has_hash and _HEADER.search(line) and not _OTHER_HASH.search(line):
            has_header = True
        elif not has_header:
            titles.append(number)
            if has_hash or len(titles) > _TITLE_LINES:
                break
    if titles and not has_header:
        raise BadInputError(f"{source}:{titles[0]} holds no SHA-256; write lines as sha256sum does")


def _hashes_in(line: str) -> list[Hashed]:
    """Returns a line's hashes, each labelled with the rest of the line. A hash in a file's path is only a name."""
    named = _TAGGED_LINE.fullmatch(line) or _CHECKSUM_LINE.fullmatch(line)
    if named and _HASH.sub("", named["name"]).strip(_PUNCTUATION):
        return [Hashed(named["hash"].lower(), os.fsencode(named["name"]))]
    label = _PREFIX.sub("", _HASH.sub("", line)).strip(_PUNCTUATION)
    return [Hashed(sha256.lower(), os.fsencode(label)) for sha256 in _HASH.findall(line)]
