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


@pytest.mark.parametrize(
    ("text", "milliseconds"),
    [
        *((text, 100) for text in ("1768991643100", "1768991643100000", "Jan 21, 2026 @ 10:34:03.100")),
        ("[Wed Jan 21 10:34:03.100000 2026]", 100),
        *((text, 0) for text in ("Wed 2026-01-21 11:34:03 CET", "Wed Jan 21 05:34:03 EST 2026", "2026/01/21 10:34:03")),
        *(
            (text, 0)
            for text in ("Wed, 21 Jan 2026 10:34:03 GMT", "2026-01-21 20:04:03 ACST", "2026-01-21T10:34:03UTC")
        ),
    ],
)
def test_a_time_as_other_tools_print_it(text, milliseconds):
    assert parse_time(text) == 1768991643 * 10**9 + milliseconds * 10**6


@pytest.mark.parametrize("text", ["2026-01-21 10:34:03 CST", "Jan 21 10:34:03", "01/02/2026 10:34:03"])
def test_a_time_that_could_be_several_is_refused(text):
    with pytest.raises(BadInputError, match="is not a time"):
        parse_time(text)
