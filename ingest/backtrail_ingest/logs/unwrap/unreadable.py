"""Recognises the files that people hand over and Backtrail cannot read, and says what to do with each."""

import re

OFFICE_FILE = rb"(?s)PK\x03\x04.{26}(?:\[Content_Types\]|_rels/|docProps/|xl/|mimetypeapplication/vnd\.oasis)"

_KINDS = [
    (OFFICE_FILE, "a spreadsheet or a document; save it as CSV or as text"),
    (rb"7z\xbc\xaf\x27\x1c|Rar!\x1a\x07", "a 7-Zip or RAR archive; unpack it and import the folder"),
    (rb"\x04\x22\x4d\x18|\x1f\x9d|LZIP", "compressed with lz4, compress or lzip; decompress it first"),
    (rb"\xd4\xc3\xb2\xa1|\xa1\xb2\xc3\xd4|\x4d\x3c\xb2\xa1", "a packet capture; import the logs of `zeek -r FILE`"),
    (rb"\x0a\x0d\x0d\x0a", "a capture of packets or system calls; import what `zeek -r` or `sysdig -r` makes of it"),
    (rb"ElfFile\0", "a Windows event log; only Linux hosts are traced"),
    (rb"EVF\x09|QFI\xfb|KDMV|vhdxfile", "a disk image; mount it and import its var/log"),
    (rb"(?:[ -~]\0){16}|(?:\0[ -~]){16}", "UTF-16 with no byte-order mark; convert it with `iconv -t UTF-8`"),
    (
        rb"(?:\xef\xbb\xbf)?\s*\"?NODE\"?[,;]\"?EVENT\"?[,;]",
        "ausearch's CSV, which leaves out pids and arguments; use `ausearch --raw`",
    ),
    (
        rb"\s*At \d\d:\d\d:\d\d \d\d/\d\d/\d+ ",
        "ausearch's text, which leaves out pids and arguments; use `ausearch --raw`",
    ),
    (rb"\s*[A-Z][\w ]{2,40} Report\r?\n={10}", "a summary by aureport; use `ausearch --raw`"),
    (rb"(?s).{0,200}<results preview=", "Splunk's XML; export the same search as CSV or JSON"),
    (
        rb"(?:Accepted \S+ for |Failed \S+ for |pam_unix\(|Server listening on |SYSCALL arch=)",
        "messages without their times; use `journalctl -o short-iso`",
    ),
    (
        rb"\s*\S+ +(?:pts/\d+|tty\d+|ssh:notty|system boot) +\S* +[A-Z][a-z]{2} [A-Z][a-z]{2} [ \d]\d \d\d:\d\d",
        "the text of `last`, which leaves out pids; import /var/log/wtmp or btmp",
    ),
    (rb'(?s)[\s\[\xef\xbb\xbf]*\{.{0,2000}"evt\.(?:outputtime|info)"', "sysdig's JSON; run sysdig without -j"),
]
_PATTERNS = [(re.compile(pattern), cause) for pattern, cause in _KINDS]
_CONTROLS = bytes(set(range(32)) - set(b"\t\n\r\x1b\x1d"))
_SAMPLE = 4096
_PADDING = re.compile(rb"(?<!\0)\0{64,}+(?=[ -~]{16}|\Z)")


def known_cause(head: bytes) -> str | None:
    """Returns what a file is and how to make it readable, if its start shows that it cannot be read."""
    return next((cause for pattern, cause in _PATTERNS if pattern.match(head)), None)


def is_binary(head: bytes) -> bool:
    """Returns whether a file is no text. A crash, or a truncation under its writer, leaves zeros in a log."""
    text = _PADDING.sub(b"", head.lstrip(b"\0"))[:_SAMPLE]
    return len(text.translate(None, _CONTROLS)) < 0.9 * len(text) and not re.match(rb"[ -~\t]{40}", text)
