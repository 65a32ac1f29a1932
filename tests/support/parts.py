"""A pytest plugin that puts each test in one part of the suite, selects parts, and reports how long each took."""

from collections import Counter

import pytest

PARTS = ("guest", "browser", "services", "slow", "quick")
"""A test belongs to the first part whose marker it has, or else to `quick`."""

_SERVER_FIXTURES = {"kafka_server", "neo4j_server", "postgres_server"}


def pytest_addoption(parser):
    parser.addoption("--part", action="append", choices=PARTS, help="run only this part of the suite; may be repeated")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    chosen, selected, deselected = config.getoption("part") or PARTS, [], []
    for item in items:
        if _SERVER_FIXTURES & set(item.fixturenames):
            item.add_marker("services")
        part = next(filter(item.get_closest_marker, PARTS), "quick")
        item.user_properties.append(("part", part))
        # With two workers, one takes all the guests, which run one at a time anyway, and the other whole folders.
        item.add_marker(pytest.mark.xdist_group("guest" if part == "guest" else item.path.parent.name))
        (selected if part in chosen else deselected).append(item)
    config.hook.pytest_deselected(items=deselected)
    items[:] = selected


def pytest_terminal_summary(terminalreporter):
    seconds, tests = Counter(), Counter()
    for reports in terminalreporter.stats.values():
        for report in reports:
            if isinstance(report, pytest.TestReport) and (part := dict(report.user_properties).get("part")):
                seconds[part] += report.duration
                tests[part] += report.when == "call"
    if len(seconds) > 1:
        terminalreporter.section("time spent in each part")
        for part, spent in seconds.most_common():
            terminalreporter.line(f"{part:<10}{tests[part]:>5} tests{spent:>7.0f} s")
