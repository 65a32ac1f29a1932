"""Recognises the messages that hold nothing for any format, much sooner than offering each to every format would.

A system log or a journal is nearly all such messages. Where there is any doubt, these tests say no.
"""

import re
from functools import lru_cache

from backtrail_ingest.logs.artifacts.formats.programs import HOST_PARSERS, UNIT_SUFFIXES, program_name, resolver_parsers
from backtrail_ingest.logs.formats.syslog import USUAL_PREFIX, is_syslog
from backtrail_ingest.logs.formats.values import Document

_REQUEST = re.compile(rb'\](?: [^\s"]+){0,3} +"')


def is_other_line(line: bytes) -> bool:
    prefix = USUAL_PREFIX.match(line)
    return prefix is not None and not _is_known(prefix[1]) and not _may_quote_record(line)


def is_other_entry(entry: Document) -> bool:
    """Takes any document, and returns whether it is such an entry of the journal."""
    if "__REALTIME_TIMESTAMP" not in entry or "_AUDIT_ID" in entry:
        return False
    tag, text = entry.get("SYSLOG_IDENTIFIER") or entry.get("_COMM"), entry.get("MESSAGE")
    if not isinstance(tag, str) or not isinstance(text, str) or _is_known(tag.encode(errors="replace")):
        return False
    message = text.encode(errors="replace")
    return message[:1].isalpha() and b"\n" not in message and not is_syslog(message) and not _may_quote_record(message)


@lru_cache(maxsize=1024)
def _is_known(tag: bytes) -> bool:
    return tag.endswith(UNIT_SUFFIXES) or program_name(tag) in HOST_PARSERS | resolver_parsers()


def _may_quote_record(text: bytes) -> bool:
    if b"audit" in text or b"<Event" in text or b"\t" in text or b"message repeated" in text:
        return True
    return b'"' in text and (b'{"' in text or _REQUEST.search(text) is not None)
