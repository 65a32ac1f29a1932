"""Replaces the secrets in a command line with a mask."""

from collections.abc import Sequence
from itertools import groupby

from backtrail_graph.masking.forms import secrets_in_script, secrets_in_words

MASK = "[masked]"


def mask_arguments(argv: Sequence[str]) -> list[str]:
    return [_replaced(word, secret) for word, secret in zip(argv, secrets_in_words(argv), strict=True)]


def mask_text(text: str) -> str:
    """Masks a command line that is written as one text, or the command lines within a sentence."""
    return _replaced(text, secrets_in_script(text))


def _replaced(text: str, secret: set[int]) -> str:
    if not secret:
        return text
    runs = groupby(range(len(text)), secret.__contains__)
    return "".join(MASK if hidden else "".join(text[at] for at in run) for hidden, run in runs)
