"""The audit logs that the benchmark derives from one run under all its rule sets."""

import re

import pytest

from bench.stories.rule_sets import audit_events, derived_log
from bench.stories.runs import Source


def call(serial, name, key, success="yes"):
    stamp = f"msg=audit(100.500:{serial}):"
    return [
        f"type=SYSCALL {stamp} success={success} pid={serial} auid=1000 key={key}\x1dSYSCALL={name}\n",
        f"type=PROCTITLE {stamp} proctitle=00\n",
    ]


LOG = [
    *call(7, "execve", '"exec"'),
    *call(8, "close", '"backtrail"'),
    *call(9, "openat", '"cron"'),
    *call(10, "openat", '"cron"', success="no"),
    *call(11, "setxattr", '"cron"'),
    "type=USER_LOGIN msg=audit(100.500:12): pid=12 auid=1000 msg='addr=192.0.2.1'\n",
]


@pytest.mark.parametrize(
    ("rule_set", "pids"),
    [(Source.EXECVE, [7, 12]), (Source.WATCHES, [7, 9, 10, 11, 12]), (Source.FULL, [7, 8, 9, 12])],
)
def test_a_rule_set_gets_the_events_that_its_rules_match_and_no_serial_is_missing(rule_set, pids):
    events = audit_events(derived_log(audit_events(LOG), rule_set, "web1", 0))
    assert [int(event.value("pid")) for event in events] == pids
    assert [int(re.search(r":(\d+)\)", event.lines[0])[1]) for event in events] == [*range(1000, 1000 + len(pids))]


def test_a_log_has_its_hosts_name_and_clock_and_only_its_own_keys():
    log = "".join(derived_log(audit_events(LOG), Source.FULL, "web1", -1.25))
    assert set(re.findall(r"(?m)^node=(\S+) .*audit\(([\d.]+)", log)) == {("web1", "99.250")}
    assert set(re.findall(r"key=\"(\w+)", log)) == {"backtrail"}
