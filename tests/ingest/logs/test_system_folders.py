"""A machine's /var/log is one host, whatever else has gathered there, and its times are settled as a whole."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from backtrail_graph.hosts import load_hosts
from tests.ingest.logs.artifacts.logs import START, accepted, request, syslog, utmp
from tests.ingest.logs.packing import each, tar, with_node
from tests.ingest.logs.test_order_and_split import machine

PEER = "203.0.113.5"
AUDIT = machine("/usr/bin/curl")
LOGS = {
    "audit/audit.log": AUDIT,
    "auth.log": syslog(accepted(0, 400, "ann", "203.0.113.5")),
    "nginx/access.log": request(0, "198.51.100.9", "GET /"),
}
APPARMOR = 'audit: type=1400 audit(1768900000.100:7): apparmor="STATUS" pid=500 comm="apparmor_parser"'
EARLY_CALL = machine("/usr/bin/true", serial=10, later=-86_400_000).splitlines()[0]


def host_of(graph, selector):
    return load_hosts(graph.store)[graph.find(selector)[0].host].name


@pytest.mark.parametrize("root", ["var/log/", ""])
@pytest.mark.parametrize(
    "more",
    [
        {"kern.log": syslog((0, f"kernel: {APPARMOR}")), "dmesg": f"[ 3.1] {APPARMOR}\n"},
        {"kern.log": syslog((0, f"kernel: {EARLY_CALL}")), "dmesg.0": f"[ 3.1] {EARLY_CALL}\n"},
        {"kern.log": syslog((0, f"kernel: {EARLY_CALL}"), host="web1.example.com")},
        {"kern.log": syslog((0, f"kernel: {APPARMOR}")), "audit/audit.log": with_node(AUDIT.splitlines(), "web1.lan")},
        {"installer/syslog": syslog(accepted(-60, 9, "installer", "10.0.0.1"), host="ubuntu-server")},
        {"auth.log.4": syslog(accepted(-9_000_000, 9, "packer", "10.0.0.1"), host="image")},
        {"remote/db1/auth.log": syslog(accepted(0, 9, "bob", "10.0.0.1"), host="db1")},
        {"syslog": syslog(accepted(-5, 9, "bob", "10.0.0.1"), accepted(5, 8, "bob", "10.0.0.1"), host="localhost")},
    ],
    ids=lambda more: " ".join(more),
)
def test_other_names_and_the_kernels_records_split_no_machine(graph, root, more):
    graph.load(tar({root + name: content for name, content in (LOGS | more).items()}))
    hosts = {host_of(graph, it) for it in ("exe:/usr/bin/curl", "ip:203.0.113.5", "ip:198.51.100.9")}
    assert [host.partition(".")[0] for host in hosts] == ["web1"]


def test_localhost_is_the_bundles_machine(graph):
    logs = {"var/log/secure": syslog(accepted(0, 400, "ann", "203.0.113.5"), host="localhost"), "etc/hostname": "web1"}
    assert graph.load(tar(logs | {"var/log/audit/audit.log": AUDIT})).hosts == ["web1"]


@pytest.mark.parametrize("other", ["audit/audit.log.1", "audit/audit.log.db1", "db1/audit/audit.log"])
def test_two_machines_audit_logs_stay_apart(graph, other):
    assert len(graph.load(tar({"audit/audit.log": AUDIT, other: machine("/usr/bin/vim")})).hosts) == 2


def test_cloudwatchs_streams_tell_hosts_apart_but_name_none(new_graph):
    def stream(name, log):
        return each(lambda record: {"logStreamName": name, "message": record})(log.splitlines())

    both = new_graph().load(stream("i-1", AUDIT) + stream("i-2", machine("/usr/bin/vim")))
    assert both.hosts == ["stream:i-1", "stream:i-2"]
    assert new_graph().load(stream("i-1", AUDIT), LOGS["auth.log"]).hosts == ["web1"]


def yearless(times, zone=UTC):
    lines = (f"{it.astimezone(zone):%b %e %H:%M:%S} web1 {accepted(0, 300 + n, 'ann', PEER)[1]}\n" for n, it in times)
    return "".join(lines)


def sign_in_times(graph):
    return sorted(datetime.fromtimestamp(node.first_seen // 10**9, UTC) for node in graph.find(f"ip:{PEER}"))


def series(first, count, **step):
    return [datetime(*first, tzinfo=UTC) + number * timedelta(**step) for number in range(count)]


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
@pytest.mark.parametrize("given", [None, datetime(2023, 10, 20, tzinfo=UTC).date()])
def test_a_log_without_years_may_span_several(graph, order, given):
    times = series((2023, 10, 20, 12), 42, days=20)
    graph.load(tar({"auth.log": yearless([*enumerate(times)][::order]), "audit.log": AUDIT}), timezone="UTC", day=given)
    assert sign_in_times(graph) == times


def test_logrotates_date_in_a_name_gives_the_year(graph):
    times = series((2022, 12, 30), 2, days=4)
    assert not graph.load(tar({"secure-20230107": yearless(enumerate(times))}), timezone="UTC").warnings
    assert sign_in_times(graph) == times


@pytest.mark.parametrize("zone", ["America/New_York", "Europe/Berlin"])
@pytest.mark.parametrize("evidence", ["wtmp", "access logs"])
def test_the_end_of_summer_time_is_found_in_other_logs(graph, zone, evidence):
    times, zone = series((2025, 10, 15, 12), 30, days=1), ZoneInfo(zone)
    seconds = [int(it.timestamp()) - START for it in times]
    others = {"wtmp": b"".join(utmp(7, at, 300 + n, "ann", "pts/0", PEER) for n, at in enumerate(seconds))}
    if evidence == "access logs":
        line = '10.0.0.9 - - [{:%d/%b/%Y:%H:%M:%S %z}] "GET / HTTP/1.1" 200 5\n'
        others = {f"nginx/access.log.{n}": line.format(it.astimezone(zone)) for n, it in enumerate(times)}
    graph.load(tar({"auth.log": yearless(enumerate(times), zone)} | others))
    assert sign_in_times(graph) == times


def test_the_hour_that_comes_twice(graph):
    times = series((2025, 10, 25, 23, 30), 20, minutes=10)
    graph.load(
        tar({"secure-20251101": yearless(enumerate(times), ZoneInfo("Europe/Berlin"))}), timezone="Europe/Berlin"
    )
    assert sign_in_times(graph) == times


@pytest.mark.parametrize(("pause", "is_missing"), [(60, True), (7200, False)], ids=["busy", "quiet"])
def test_a_missing_day_of_a_services_log_is_reported(graph, pause, is_missing):
    for day in (0, 2):
        report = graph.load([request(day * 86_400 + n * pause, PEER, "GET /") for n in range(5)], host="web1")
    assert any("no access log covers 2026-01-21" in warning for warning in report.warnings) == is_missing
    assert ("missing_logs" in {it.reason for it in graph.trace("forward", f"ip:{PEER}").omitted}) == is_missing
