"""Names for nodes, made from bytes that a monitored host chose."""

import re

from backtrail_graph.model.types import Kind, Node

_ESCAPED_BYTE = re.compile(rb"\\x([0-9a-fA-F]{2})")
_LOADER = re.compile(rb"/ld-[^/]*\.so[\d.]*$")  # a process that the loader runs is named after its program
_QUOTES = ('""', "''", "``", "\u201c\u201d", "\u2018\u2019")
_DEFANGED = re.compile(r" ?[\[({](?:(\.|://|:|/)|dot)[\])}] ?|\\\.", re.IGNORECASE)


def decode_escaped(raw: bytes) -> str:
    r"""Decodes the bytes as text, with `\xNN` for each that is not UTF-8."""
    return raw.decode("utf-8", "backslashreplace")


def byte_spellings(typed: str) -> list[bytes]:
    r"""Returns the bytes that a user may mean: the text as it is, and with each `\xNN` taken as one byte."""
    literal = typed.encode("utf-8", "surrogateescape")
    unescaped = _ESCAPED_BYTE.sub(lambda match: bytes([int(match[1], 16)]), literal)
    return list(dict.fromkeys([literal, unescaped]))


def escape_controls(text: str) -> str:
    """Escapes line breaks, terminal escapes and direction marks, so that text cannot act on what displays it."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def endpoint(ip: str, port: int | None) -> str:
    if port is None:
        return ip
    return f"[{ip}]:{port}" if ":" in ip else f"{ip}:{port}"


def basename(path: bytes) -> bytes:
    return path.rpartition(b"/")[2] or path


def short_name(node: Node) -> str:
    facts = node.facts
    if node.kind is Kind.PROCESS:
        program = facts.exe or facts.comm or (facts.argv[0] if facts.argv else None)
        if program and _LOADER.search(program):
            program = next((word for word in (facts.argv or [])[1:] if not word.startswith(b"-")), program)
        return decode_escaped(basename(program)) if program else f"pid {facts.pid or '?'}"
    if facts.remote_ip:
        return endpoint(facts.remote_ip, facts.remote_port)
    if facts.dns:
        return facts.dns
    if path := node.path:
        return decode_escaped(basename(path))
    return decode_escaped(facts.label) if facts.label else f"{facts.protocol or ''} {node.kind}".strip()


def unquote(pasted: str) -> str:
    """Removes the spaces around pasted text, and a pair of quotes around it."""
    text = pasted.strip().strip("\u200b\ufeff")
    return text[1:-1].strip() if len(text) > 1 and text[0] + text[-1] in _QUOTES else text


def refang(indicator: str) -> str:
    """Restores an address or a name that a report has made unclickable, as in `example[.]org`."""
    return _DEFANGED.sub(lambda match: match[1] or ".", indicator)
