"""Takes off what a relay, a pager or a copy put around a line, and respells a prefix that no format knows."""

# ruff: noqa: RUF001
import re
from contextlib import suppress

import msgspec

ENGLISH_MONTHS = (b"Jan", b"Feb", b"Mar", b"Apr", b"May", b"Jun", b"Jul", b"Aug", b"Sep", b"Oct", b"Nov", b"Dec")

PASTED_SPACE = "\N{NO-BREAK SPACE}".encode()
"""What a web page or a mail makes of a space that it must keep."""

# journalctl prints months in the user's language. These are glibc's abbreviations, of which no two clash.
_OTHER_NAMES = (
    "jän janv ene gen tammi sty led ian oca янв січ",
    "févr fev helmi lut úno febr şub фев лют",
    "mär mars mrt maalis bře márc мар бер",
    "avril abr april huhti kwi dub ápr nis апр кві",
    "mai mag mei maj touko kvě máj мая май тра",
    "juin giu juni kesä cze čen jún iun haz июн чер",
    "juil lug juli heinä lip čec júl iul tem июл лип",
    "août ago elo sie srp ağu agu авг сер",
    "sept set syys wrz zář szept eyl сен вер",
    "okt ott out loka paź říj eki окт жов",
    "marras lis kas ноя лис",
    "dez déc dic des joulu gru pro ara дек гру",
)
_MONTHS = {
    name: english
    for number, (english, others) in enumerate(zip(ENGLISH_MONTHS, _OTHER_NAMES, strict=True), 1)
    for name in (english.decode().lower(), f"{number}月", f"{number}월", *others.split())
}
_MONTH = re.compile(rb" ?([^\s{.]{3,12})\.?(?= +\d\d? \d\d:\d\d:\d\d)")

_STAMP = rb"(?:[A-Z][a-z]{2} +\d\d? \d\d:\d\d:\d\d(?:\.\d+)?|\d{4}-\d\d-\d\dT[\d:.+Z-]+)"
_PRIORITY = rb"(?:<\d{1,3}>(?:1 )?)"
_RESPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (rb"(?:\x1e|data: )(?=\{)", b""),  # journalctl's json-seq and json-sse
        (rb"(?:\d{1,12}[:-](?!\d\d[:-]\d\d)| *\d{1,12}\t)(?=\S.{20})", b""),  # grep -n and cat -n
        (rb"\d{1,6} (?=<\d{1,3}>)", b""),  # the length of a message that came over TCP
        (rb"%b?%b [^\s:]+ (?=%b?%b )" % (_PRIORITY, _STAMP, _PRIORITY, _STAMP), b""),  # a relay's own prefix
        (rb"\d{4}-[\d:.T+Z-]+ (?:std(?:out|err) F )?(?=%b?%b )" % (_PRIORITY, _STAMP), b""),  # a collector's time
        (rb"(?:>+ |[\w.-]+ +\| |[\w.-]+: |\[pod/\S+\] )(?=%b )" % _STAMP, b""),  # a mail, Compose, pdsh, kubectl
        (rb"(%b?%b) [\d.]{7,15}(?= [^\s:]+ \S+: )" % (_PRIORITY, _STAMP), rb"\1"),  # the sender's address
        (rb"(%b)\t(\S+)\t(?=\S+: )" % _STAMP, rb"\1 \2 "),
        (rb"[A-Z][a-z]{2} ([A-Z][a-z]{2} +\d\d?) ([\d:]{8}) (\d{4}) (?=\S)", rb"\1 \3 \2 "),  # OpenWrt's logread
        (rb"(%b) \[([\w.-]+)\] " % _STAMP, rb"\1 \2: "),  # metalog
    )
]
_COLOUR = re.compile(rb"\x1b\[[\d;]{0,20}m")
_SHORTEST_RECORD = 40


def in_english(line: bytes) -> bytes:
    """Returns a line of the system log with the English name of its month, and any other line as it is."""
    found = _MONTH.match(line)
    english = _MONTHS.get(found[1].decode(errors="replace").lower()) if found else None
    return english + line[found.end() :] if found and english else line


def without_prefix(line: bytes) -> bytes | None:
    """Returns what may be left to read of a line that no format took as it was."""
    for pattern, replacement in _RESPELLINGS:
        if found := pattern.match(line):
            return found.expand(replacement) + line[found.end() :]
    return plain if (plain := without_colours(line).replace(PASTED_SPACE, b" ")) != line else None


def without_colours(text: bytes) -> bytes:
    return _COLOUR.sub(b"", text)


def unquoted(line: bytes) -> str | None:
    """Returns the record in a line that is one JSON string, as jq prints it without -r."""
    if line.startswith(b'"') and len(line) > _SHORTEST_RECORD and b" " in line:
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            return msgspec.json.decode(line.removesuffix(b","), type=str)
    return None
