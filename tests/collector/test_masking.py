"""Holds the collector's masking to the corpus that the server's must pass, and to the server's own results."""

import random
import subprocess

import msgspec
import pytest

from backtrail_graph.masking.text import MASK, mask_arguments
from tests.collector.guest import ROOT, make
from tests.graph.masking.test_forms import CASES, shown, typed

pytestmark = pytest.mark.slow

SYNTAX = [*" \t\n;&|<>()$`'\"\\{}=:/-2", "$(", "${", "&>", "||", "\\\n"]


def masked_by_collector(commands):
    make("build/unit/mask")
    lines = ["".join(f"{word}\0" for word in command).encode() for command in commands]
    given = b"".join(len(line).to_bytes(4, "little") + line for line in lines)
    packed = subprocess.run([ROOT / "build/unit/mask"], input=given, capture_output=True, check=True).stdout
    arrays = msgspec.msgpack.decode(b"\xdd" + len(commands).to_bytes(4, "big") + packed)
    return [[word.decode().replace("***", MASK) for word in words] for words in arrays]


def mutated(words, chance):
    def with_syntax(word):
        at = chance.randint(0, len(word))
        return word[:at] + chance.choice(SYNTAX) + word[at + chance.randint(0, 1) :]

    for _ in range(3):
        words = [with_syntax(word) if chance.random() < 0.4 else word for word in words]
    return words if chance.random() < 0.7 else ["sh", "-c", " ".join(words)]


def test_the_corpus_is_masked_the_first_time_and_the_second():
    assert masked_by_collector([typed(case) for case in CASES] * 2) == [shown(case) for case in CASES] * 2


def test_mutated_commands_are_masked_as_the_server_masks_them(monkeypatch):
    # The server skips a command with no keyword in it, also one whose keyword a stray quote has split.
    monkeypatch.setattr("backtrail_graph.masking.text.may_hold_secret", lambda _: True)
    chance = random.Random(1)
    plain = [words for words in map(typed, CASES) if all(word.isascii() and "*" not in word for word in words)]
    commands = [mutated(words, chance) for words in plain for _ in range(30)]
    assert masked_by_collector(commands) == [mask_arguments(command) for command in commands]
