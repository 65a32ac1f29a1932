import random
import re
import shlex
import tomllib
from pathlib import Path

import pytest

from backtrail_graph.masking.forms import may_hold_secret, secrets_in_script
from backtrail_graph.masking.text import MASK, mask_arguments, mask_text

CASES = tomllib.loads(Path(__file__).with_name("corpus.toml").read_text("utf-8"))["cases"]


def typed(case):
    return [re.sub("[«»]", "", word) for word in case]


def shown(case):
    return [re.sub("«[^»]*»", MASK, word) for word in case]


@pytest.mark.parametrize("case", CASES, ids=" ".join)
def test_only_the_secret_is_masked(case):
    assert mask_arguments(typed(case)) == shown(case)
    assert shlex.split(mask_text(shlex.join(typed(case)))) == shown(case)
    assert mask_arguments(shown(case)) == shown(case)


def test_no_quoting_gets_a_secret_past_the_quick_check_for_keywords():
    chance = random.Random(18)

    def quoted(char):
        return chance.choice([shlex.quote(char), f"\\{char}", f"''{shlex.quote(char)}", f'{shlex.quote(char)}""'])

    for case in (case for case in CASES if typed(case) != shown(case)):
        script = " ".join("".join(map(quoted, word)) for word in typed(case))
        assert secrets_in_script(script), script
        assert may_hold_secret(script), script
