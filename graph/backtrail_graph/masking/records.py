"""Masks the command lines within a log's or a sensor's record: JSON, XML, audit records and plain lines."""

import html
import json
import re
from base64 import b64decode, b64encode
from contextlib import suppress
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

from backtrail_graph.masking.text import MASK, mask_arguments, mask_command, mask_split_arguments, mask_text

_ARGUMENT_LIST = re.compile(r"(?i)(^|[._])(argv|args|arguments|value|cmd|command)$")
_ARGUMENTS = re.compile(r"(?i)(^|[._])(args|arguments)$")  # a text that leaves out the program
_PROGRAM = re.compile(r"(?i)(^|[._])(name|exe|exepath|binary|executable)$")
_NUMBERED = re.compile(r"(?i)(|.*[._])a(\d{1,9})(?:[\[_](\d{1,9})[]_])?")  # the journal writes a1[0] as A1_0_
_ENCODED = re.compile(r"payload|packet|.*_body")
_HEX_FIELD = re.compile(r"(?i)(.*\.)?(proctitle|cmd|data)")
_HEX = re.compile(r"(?:[0-9A-F]{2})+")
_QUOTED = re.compile(r'"[^"]*"')

_EXECVE = re.compile(r"\bargc=\d+|EXECVE")
# A value is quoted, or hex, and JSON or CSV around the record escapes the quotes. After `ausearch -i` it is plain text,
# which runs up to the next argument. A long argument comes in numbered pieces.
_AUDIT_ARGUMENT = re.compile(
    r"""(?<=\s)a(?P<number>\d{1,9})(?P<piece>\[\d+\])?=(?:(?P<quote>"|\\"|"")(?P<quoted>[^"\n]*?)(?P=quote)(?![^\s"])"""
    r"""|(?P<bare>(?:[0-9A-F]{2})+(?=")|.*?(?=\s(?:a\d+\S*=|type=)|$)))""",
    re.MULTILINE,
)
_AUDIT_HEX = re.compile(r"(?<=\s)((?:proctitle|cmd|data)=)((?:[0-9A-F]{2})+)\b")
_XML_TEXT = re.compile(r"(?<=>)[^<>]+(?=</)")


def mask_record(text: str) -> str:
    """Masks a record in whatever way it is written. One without a secret is returned as it is."""
    if "{" in text and text.rstrip().endswith("}"):
        prefix, brace, rest = text.partition("{")
        with suppress(ValueError, RecursionError):
            document = json.loads(brace + rest)
            masked = mask_document(document)
            return _mask_line(prefix) + (brace + rest if masked == document else json.dumps(masked, ensure_ascii=False))
    return _mask_line(text)


def mask_lines(lines: list[str]) -> list[str]:
    """Masks the lines of one event. Audit spreads a long command over several."""
    joined = "\n\0".join(lines)
    together = _mask_execve(joined).split("\n\0") if _EXECVE.search(joined) else lines
    return [mask_record(line) for line in (together if len(together) == len(lines) else lines)]


def mask_document(value: Any, field: str = "") -> Any:
    """Masks a value of a record that is JSON."""
    if isinstance(value, dict):
        return {name: mask_document(part, name) for name, part in value.items()} | _split_commands(value)
    if isinstance(value, list):
        if _ARGUMENT_LIST.search(field) and all(isinstance(word, str) for word in value):
            return mask_arguments(value)
        return [mask_document(item, field) for item in value]
    if not isinstance(value, str):
        return value
    if _HEX_FIELD.fullmatch(field) and _HEX.fullmatch(value):
        return _mask_hex(value)
    if mask_arguments([f"{field}=value"]) == [f"{field}={MASK}"]:
        return MASK
    return _mask_base64(value) if _ENCODED.fullmatch(field) else mask_record(value)


def _split_commands(record: dict[str, Any]) -> dict[str, Any]:
    """Returns the masked fields of a command that is spread over several, such as a0 and a1, or a program and args."""
    texts = {name: value for name, value in record.items() if isinstance(value, str)}
    numbered = [found for name in texts if (found := _NUMBERED.fullmatch(name))]
    numbered.sort(key=lambda name: (name[1], int(name[2]), int(name[3] or 0)))
    words = _mask_audit_words([(name.group(1, 2), texts[name[0]]) for name in numbered])
    masked: dict[str, Any] = {name[0]: word for name, word in zip(numbered, words, strict=True)}
    programs = [value.rpartition("/")[2] for name, value in texts.items() if _PROGRAM.search(name)]
    programs = [program for program in programs if program.isprintable() and " " not in program]
    for name, value in record.items():
        if not _ARGUMENTS.search(name) or not programs:
            continue
        if isinstance(value, str):
            masked[name] = mask_text(" ".join([*programs, value])).split(" ", len(programs))[-1]
        elif isinstance(value, list) and all(isinstance(word, str) for word in value):
            masked[name] = mask_arguments([*programs, *value])[len(programs) :]
    return masked


def _mask_line(text: str) -> str:
    if _EXECVE.search(text):
        text = _mask_execve(text)
    if "=" in text:
        text = _AUDIT_HEX.sub(lambda field: field[1] + _mask_hex(field[2]), text)
    if "</" in text:
        text = _XML_TEXT.sub(lambda element: _mask_xml(element[0]), text)
    return mask_text(text)


def _mask_execve(text: str) -> str:
    """Masks the arguments of EXECVE records. Those of a SYSCALL record are registers, and begin again at a0."""
    commands: list[list[re.Match[str]]] = []
    for field in _AUDIT_ARGUMENT.finditer(text):
        if not commands or int(field["number"]) < int(commands[-1][-1]["number"]):
            commands.append([])
        commands[-1].append(field)
    pieces, at = [], 0
    for fields in commands:
        words = _mask_audit_words([(it["number"] if it["piece"] else it, it[it.lastgroup or 0]) for it in fields])
        for field, word in zip(fields, words, strict=True):
            start, end = field.span(field.lastgroup or 0)
            pieces += [text[at:start], word]
            at = end
    return "".join(pieces) + text[at:]


def _mask_audit_words(fields: list[tuple[object, str]]) -> list[str]:
    """Masks the pieces of a command's arguments, each given after a key that one argument's pieces share."""
    argv = [[_unspelled(spelled) for _, spelled in own] for _, own in groupby(fields, itemgetter(0))]
    changes = zip(fields, chain(*argv), chain(*mask_split_arguments(argv)), strict=True)
    return [spelled if masked == plain else _spelled_as(spelled, masked) for (_, spelled), plain, masked in changes]


def _unspelled(word: str) -> str:
    """Audit writes an argument in hex if it holds a space, a quote or a byte that is not printable."""
    if _HEX.fullmatch(word):
        return bytes.fromhex(word).decode("latin-1")
    return word[1:-1] if _QUOTED.fullmatch(word) else word


def _spelled_as(original: str, word: str) -> str:
    if _HEX.fullmatch(original):
        return word.encode("latin-1").hex().upper()
    return f'"{word}"' if _QUOTED.fullmatch(original) else word


def _mask_hex(text: str) -> str:
    """Masks a command line in hex. A process's title has NUL between its arguments, and sudo's has spaces."""
    raw = bytes.fromhex(text)
    masked = b"\0".join(mask_command(raw.split(b"\0"))) if b"\0" in raw else _mask_bytes(raw)
    return masked.hex().upper()


def _mask_base64(text: str) -> str:
    try:
        raw = b64decode(text, validate=True)
    except ValueError:
        return mask_record(text)
    masked = _mask_bytes(raw)
    return text if masked == raw else b64encode(masked).decode()


def _mask_bytes(raw: bytes) -> bytes:
    return mask_text(raw.decode("latin-1")).encode("latin-1")


def _mask_xml(text: str) -> str:
    plain = html.unescape(text)
    masked = mask_text(plain)
    return text if masked == plain else html.escape(masked, quote=False)
