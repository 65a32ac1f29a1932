"""Splits the output of `grep -r` back into the files that its lines came from."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from backtrail_graph.model.text import decode_escaped
from backtrail_ingest.logs.unwrap.archives import Member
from backtrail_ingest.logs.unwrap.lines import LineSplitter, joined, lines_in
from backtrail_ingest.logs.unwrap.streams import peek

# A port after the colon makes it an access log's virtual host, and two slashes a URL. A path with spaces,
# or from Windows, must end in a log's name. What ends in digits alone is a date.
_MATCH = re.compile(
    rb"""((?: [^\s:"'{<=]{0,500}/(?![\d.-]+:)[^\s:"'{<=/]{1,255}
    | [a-z][\w-]*[._][\w.-]+ | messages | secure | syslog | cron
    | (?:[A-Z]:)?[^\t:"{<=\[]{0,500}[/\\][\w.-]{0,100}(?:log|messages|secure)[\w.-]{0,100} ))
    :(?!\d{1,5}\ |//)(?:\d{1,12}:(?!\d\d:|[0-9a-f]*:))?""",
    re.VERBOSE,
)
_NUMBER = re.compile(rb"\A\d{1,12}-(?!\d\d-\d\d)")
_OWN_LINES = (b"Binary file ", b"grep: ", b"zgrep: ")
_COLOUR = re.compile(rb"\x1b\[[\d;]{0,20}m\x1b\[K")
_COLOURS_OFF = b"\x1b[m\x1b[K"
_SAMPLE = 20  # lines


def is_grep_output(head: bytes) -> bool:
    """Returns whether the first lines each begin with the name of a file, as a match or as its context."""
    lines = [line for line in LineSplitter().lines(head + b"\n")[:_SAMPLE] if line.strip() and not _is_own(line)]
    names = tuple(found[1] for line in lines if (found := _MATCH.match(line)))
    return bool(names) and all(line.startswith(names) for line in lines[:-1] or lines)


def without_colours(output: Member) -> Member:
    """Returns the text of a file that `grep --color=always` wrote, and any other file as it is."""
    if _COLOURS_OFF not in output.head.partition(b"\n")[0]:
        return output
    head, blocks = peek(joined(_COLOUR.sub(b"", line) for line in lines_in(output.blocks)))
    return replace(output, head=head, blocks=blocks)


def files_of(output: Member) -> Iterator[Member]:
    for name, lines in groupby(_named_lines(output), lambda named: named[0]):
        head, blocks = peek(joined(line for _, line in lines))
        inside = decode_escaped(name.replace(b"\\", b"/")).removeprefix("./").lstrip("/")
        path = f"{output.path}/{inside}"
        yield replace(output, path=path, head=head, blocks=blocks, archived=True)


def _is_own(line: bytes) -> bool:
    return line == b"--" or line.startswith(_OWN_LINES)


def _named_lines(output: Member) -> Iterator[tuple[bytes, bytes]]:
    """Yields each line without its prefix. A line of context has `-` for `:`, so only a known name reveals it."""
    first = next(filter(None, map(_MATCH.match, LineSplitter().lines(output.head + b"\n"))))
    name = first[1]
    for line in lines_in(output.blocks):
        if line.startswith(name + b"-") and not re.match(rb"\d{8}(\.\w+)?[:-]", line[len(name) + 1 :]):
            yield name, _NUMBER.sub(b"", line[len(name) + 1 :])
        elif found := _MATCH.match(line):
            name = found[1]
            yield name, line[found.end() :]
        elif not _is_own(line):
            yield name, line
