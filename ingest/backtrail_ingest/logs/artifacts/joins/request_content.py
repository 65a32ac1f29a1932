"""Reads what a request carried: its decoded text, and whether that looks like a command or an attack."""

import re
from base64 import b64decode
from contextlib import suppress
from functools import lru_cache
from urllib.parse import unquote, unquote_plus

from backtrail_ingest.logs.artifacts.records import Request

_HEX_ESCAPE = re.compile(r"\\x([0-9A-Fa-f]{2})")  # as both servers log a quote or a control character
_BASE64 = re.compile(r"(?<=[=/])[A-Za-z0-9+_-]{4}[A-Za-z0-9+/_-]*=*")
_STATIC = re.compile(r"\.(?:css|js|map|png|jpe?g|gif|svg|ico|webp|woff2?|ttf|eot|mp[34]|pdf|txt|xml|html?)$", re.I)
_PROGRAMS = (
    "id|whoami|uname|hostname|pwd|ls|cat|ps|netstat|ifconfig|echo|curl|wget|nc|ncat|socat|(?:ba|da)?sh|python[23]?"
    "|perl|chmod|crontab|mysql|base64|sudo"
)
_ATTACK = re.compile(
    "|".join(
        (
            rf"""(?:[;|`\n]|&&|\$\(|\[")\s{{0,8}}(?:/\w+/)*(?:{_PROGRAMS})(?:$|[\s;|`)"&])""",  # a command is injected
            rf"=(?:/\w+/)*(?:(?:{_PROGRAMS}) [-/\"'$\w]+[-/.:]|(?:{_PROGRAMS}) [-/]|(?:whoami|uname|ifconfig|pwd)\b)",
            r"[?&](?:cmd|command|exec|execute|shell)=[^&]",  # a web shell's usual parameter
            r"/bin/(?:ba|da)?sh\b|/dev/tcp/|/etc/(?:passwd|shadow)",
            r"\.\./\.\./",  # path traversal
            r"\$\{(?:jndi|\$\{|IFS)|\(\) *\{|getruntime\(",  # Log4Shell, Shellshock and expression languages
            r"<\?php|(?:php|data|expect)://|\b(?:system|passthru|shell_exec|eval|popen)\(",
            r"\bunion\b.{1,30}\bselect\b|\binto\s+(?:out|dump)file\b",
        )
    ),
    re.IGNORECASE,
)


def path_of(request: Request) -> str:
    return request.target.partition("?")[0]


def is_static(request: Request) -> bool:
    return request.method in ("GET", "HEAD") and _STATIC.search(path_of(request)) is not None


def content_of(request: Request) -> str:
    """Returns the target and the user agent, decoded, with any text that the target holds in Base64."""
    return f"{_decoded(request.target)}\n{_unescaped(request.agent or '')}"


def looks_hostile(request: Request) -> bool:
    return _is_hostile_target(request.target) or _is_hostile_agent(request.agent or "")


@lru_cache(maxsize=2**14)
def _is_hostile_target(target: str) -> bool:
    return _ATTACK.search(_decoded(target)) is not None


@lru_cache(maxsize=2**12)
def _is_hostile_agent(agent: str) -> bool:
    return _ATTACK.search(_unescaped(agent)) is not None


def _unescaped(text: str) -> str:
    return _HEX_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text) if "\\" in text else text


def hidden_text(target: str) -> str:
    """Returns the text that a target's parameters hold in Base64."""
    pieces = []
    for encoded in _BASE64.findall(unquote(target.partition("?")[2])):
        with suppress(ValueError):
            pieces.append(b64decode(encoded.rstrip("=") + "==", altchars=b"-_").decode("ascii"))
    return "\n".join(piece for piece in pieces if piece.isprintable())


def _decoded(target: str) -> str:
    text = unquote_plus(_unescaped(target))
    return f"{unquote_plus(text) if '%' in text else text}\n{hidden_text(target)}".rstrip("\n")
