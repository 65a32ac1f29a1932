"""Masks secrets of known forms, and words that the analyst names, in an export."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from pydantic import BaseModel

from backtrail_api.exports.contents import ExportContents

MASK = "[masked]"

# A command's words are joined with NUL here, so that a pattern can tell a whole argument from a part of one.
_KEY = r"(?:pass(?:word|wd|phrase)?|pwd|secret|token|credentials?|sig|(?:api|access|secret|private)[-_]?key(?:_base)?)"
_VALUE = r"""(?P<secret>"[^"\0]{1,4096}"|'[^'\0]{1,4096}'|[^\s\0&;"']+)"""
_NEXT = r"""(?P<secret>(?<=\0)[^\0]+|"[^"\0]{1,4096}"|'[^'\0]{1,4096}'|[^\s\0"']+)"""
_GAP = r"[ \0]"
_LATER = rf"\b[^\n;|]{{0,300}}?{_GAP}"
_SECRETS = [
    re.compile(pattern)
    for pattern in (
        rf"(?i)(?:^|\0)[\w.-]{{0,60}}{_KEY}=(?P<secret>[^\0]+)(?=\0)",
        rf"""(?i)(?<![^ ])(?P<quote>["'])[\w.-]{{0,60}}{_KEY}=(?P<secret>[^"'\0]{{1,4096}})(?P=quote)""",
        rf"""(?i){_KEY}(?:=|\\?["']\s?[:=]\s?|:(?![/\s])){_VALUE}""",
        rf"(?i)(?:^|{_GAP})--?[\w-]{{0,40}}{_KEY}{_GAP}(?!-){_NEXT}",
        r"""(?i)(?:authorization|cookie|x-[\w-]{0,30}(?:key|token)|private-token):\s?(?P<secret>[^\0\n"']+)""",
        r"(?i)\bbearer (?P<secret>[\w.~+/=-]{8,})",
        r"://[^/\s\0:@]{0,200}:(?P<secret>[^/\s\0]{1,500})@",
        rf"""\bcurl{_LATER}(?:-[a-zA-Z]{{0,6}}[uU]|--user|--proxy-user)[ \0=]?["']?[^\s\0:]{{0,200}}:{_VALUE}""",
        rf"\b(?:mysql|mariadb)[\w-]{{0,10}}{_LATER}-p{_VALUE}",
        rf"\b(?:sshpass|login|mongo(?:sh|dump)?){_LATER}-p{_GAP}?{_NEXT}",
        rf"\bredis-cli{_LATER}-a{_GAP}{_NEXT}",
        rf"""\becho{_GAP}["']?[\w-]{{1,32}}:(?P<secret>[^\0|"']{{1,200}}?)["']? ?\| ?(?:sudo )?chpasswd""",
        r"\b(?P<secret>(?:AKIA|ASIA)[A-Z0-9]{16}|(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk[-_]|bt_)[\w-]{20,})",
        r"(?<![\w-])(?P<secret>eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
        r"PRIVATE KEY-----(?P<secret>[^-]{20,})",
    )
]
_DISTINCTIVE = 8  # a secret this long is also masked where it stands alone, as in a note

_STRUCTURE = {
    *("id", "start", "source", "target", "node", "actor", "storm", "host_id", "sha256", "marks", "added", "hidden"),
    *("kind", "member_kind", "op", "direction", "category", "status", "verdict", "severity", "quality", "techniques"),
    *("first", "last", "first_seen", "last_seen", "started", "ended", "at", "since", "until", "time", "last_time"),
    *("received", "created", "updated", "frozen", "made"),
}


def masked(contents: ExportContents, words: Sequence[str], *, secrets: bool) -> ExportContents:
    if not (secrets or words):
        return contents
    found = set(words)

    def mask(match: re.Match[str]) -> str:
        secret = match["secret"].strip("\"'")
        if len(secret) >= _DISTINCTIVE and MASK not in secret and not secret.startswith("/"):  # as in PWD=/srv/www
            found.add(secret)
        start, end = (position - match.start() for position in match.span("secret"))
        return match[0][:start] + MASK + match[0][end:]

    def without_secrets(text: str) -> str:
        for pattern in _SECRETS:
            text = pattern.sub(mask, text)
        return text

    if secrets:
        contents = _rewritten(contents, without_secrets)
    if found:
        anywhere = re.compile("|".join(map(re.escape, sorted(found, key=len, reverse=True))), re.IGNORECASE)
        contents = _rewritten(contents, lambda text: anywhere.sub(MASK, text))
    return contents.model_copy(update={"masked": secrets})


def _rewritten(value: Any, rewrite: Callable[[str], str], field: str = "") -> Any:
    """Rewrites every string except those of the structural fields, so that a new field is masked by default."""
    if field.endswith("_base64"):
        return None
    if field in _STRUCTURE:
        return value
    if field == "argv" and value:
        return rewrite("\0".join(value) + "\0").removesuffix("\0").split("\0")
    if isinstance(value, BaseModel):
        return value.model_copy(update={name: _rewritten(part, rewrite, name) for name, part in value})
    if isinstance(value, list):
        return [_rewritten(item, rewrite) for item in value]
    return rewrite(value) if isinstance(value, str) else value
