import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail_graph.errors import BadInputError
from backtrail_graph.model.times import format_time, parse_time
from tests.support.scene import EPOCH


@given(st.integers(0, 2**63 - 2**31))
def test_a_time_keeps_every_nanosecond(nanoseconds):
    assert parse_time(format_time(nanoseconds)) == nanoseconds


@pytest.mark.parametrize(
    "text",
    [
        "2026-01-21T10:34:00Z",
        "2026-01-21 10:34",
        " 2026-01-21t10:34:00z",
        "2026-01-21T12:34:00.000+0200",
        "1768991640.000",
        "msg=audit(1768991640.000:77):",
        "[21/Jan/2026:11:34:00 +0100]",
        "'2026-01-21 10:34 UTC'",
    ],
)
def test_ways_to_write_one_time(text):
    assert parse_time(text) == EPOCH


@pytest.mark.parametrize(
    "text", ["", "yesterday", "2026-13-01", "1969-12-31", "9999-01-01", "2026-01-21 10.34", "2026-01-21T10:34.5"]
)
def test_a_bad_time_is_named(text):
    with pytest.raises(BadInputError, match=repr(text)):
        parse_time(text)
