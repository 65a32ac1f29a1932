"""Masks secrets of known forms, and words that the analyst names, in an export."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from backtrail_api import masking
from backtrail_api.exports.contents import ExportContents
from backtrail_graph.masking.text import MASK, secrets_of

_DISTINCTIVE = re.compile(r"(?=.*[A-Za-z])(?=.*[\d!@#%^&*+?~]).{8,}")  # no word of a language


def masked(contents: ExportContents, words: Sequence[str], *, secrets: bool) -> ExportContents:
    document = contents.model_dump(mode="json", exclude={"evidence": {"__all__": {"snapshot", "sources"}}})
    if secrets:
        document = masking.masked(document) | {"masked": True}
        if document["case"]:
            prose = {name: document["case"][name] for name in masking.CASE_PROSE}
            repeated = [it for it in _secrets(contents) if it not in str(document["evidence"])]
            document["case"] |= _without(prose, repeated)
    document = _without(document, words)
    for frozen, original in zip(document["evidence"], contents.evidence, strict=True):
        frozen["snapshot"] = original.snapshot  # no format prints it
    return ExportContents.model_validate(document)


def _secrets(contents: ExportContents) -> set[str]:
    """Returns the secrets that a note might repeat. To mask an ordinary word in a sentence would give it away."""
    commands = (" ".join(node.argv) for node in contents.nodes().values() if node.argv)
    return {secret for command in commands for secret in secrets_of(command) if _DISTINCTIVE.fullmatch(secret)}


def _without(document: Any, words: Sequence[str]) -> Any:
    if not words:
        return document
    anywhere = re.compile("|".join(map(re.escape, sorted(words, key=len, reverse=True))), re.IGNORECASE)
    return _rewritten(document, lambda text: anywhere.sub(MASK, text))


def _rewritten(value: Any, rewrite: Callable[[str], str], field: str = "") -> Any:
    if field.endswith("_base64"):
        return None
    if masking.is_structure(field, value):
        return value
    if isinstance(value, dict):
        return {name: _rewritten(part, rewrite, name) for name, part in value.items()}
    if isinstance(value, list):
        return [_rewritten(item, rewrite) for item in value]
    return rewrite(value) if isinstance(value, str) else value
