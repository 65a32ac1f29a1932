"""Replaces the secrets in a command line with a mask."""

import re
from collections.abc import Sequence
from itertools import accumulate, groupby

from msgspec.structs import replace

from backtrail_graph.masking.forms import may_hold_secret, secrets_in_prose, secrets_in_script, secrets_in_words
from backtrail_graph.model.types import Node

MASK = "[masked]"

_BEFORE_A_PROGRAM = re.compile(r"""[=,:`](?=["']?[A-Za-z/7])""")  # as in Falco's `command=mysql -p…`


def mask_arguments(argv: Sequence[str]) -> list[str]:
    if not may_hold_secret(" ".join(argv)):
        return list(argv)
    return [_replaced(word, secret) for word, secret in zip(argv, secrets_in_words(argv), strict=True)]


def mask_split_arguments(argv: Sequence[Sequence[str]]) -> list[list[str]]:
    """Masks arguments that a log has cut into pieces. A secret that spans a cut is masked on both sides of it."""
    words = ["".join(pieces) for pieces in argv]
    if not may_hold_secret(" ".join(words)):
        return [list(pieces) for pieces in argv]
    masked = []
    for pieces, secret in zip(argv, secrets_in_words(words), strict=True):
        starts = accumulate(map(len, pieces), initial=0)
        masked.append([_replaced(it, {at - start for at in secret}) for it, start in zip(pieces, starts, strict=False)])
    return masked


def mask_command(argv: Sequence[bytes]) -> list[bytes]:
    """Masks arguments as a host gave them. Latin-1 takes every byte there and back."""
    return [word.encode("latin-1") for word in mask_arguments([word.decode("latin-1") for word in argv])]


def mask_node(node: Node) -> Node:
    facts = node.facts
    if facts.request:
        return replace(node, facts=replace(facts, request=mask_text(facts.request)))
    return replace(node, facts=replace(facts, argv=mask_command(facts.argv))) if facts.argv else node


def mask_text(text: str) -> str:
    """Masks a command line that is written as one text, or the command lines within a sentence."""
    return _replaced(text, _secrets_in_text(text))


def secrets_of(text: str) -> list[str]:
    """Returns the pieces that `mask_text` replaces."""
    return [piece for hidden, piece in _pieces(text, _secrets_in_text(text)) if hidden]


def _secrets_in_text(text: str) -> set[int]:
    if not may_hold_secret(text):
        return set()
    text = text.replace("\r", " ")
    readings = {text, _BEFORE_A_PROGRAM.sub(" ", text)}
    return secrets_in_prose(text).union(*map(secrets_in_script, readings))


def _replaced(text: str, secret: set[int]) -> str:
    return "".join(MASK if hidden else piece for hidden, piece in _pieces(text, secret)) if secret else text


def _pieces(text: str, secret: set[int]) -> list[tuple[bool, str]]:
    runs = groupby(range(len(text)), secret.__contains__)
    return [(hidden, "".join(text[at] for at in run)) for hidden, run in runs]
