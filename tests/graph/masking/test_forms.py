import re
import shlex
import tomllib
from pathlib import Path

import pytest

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
