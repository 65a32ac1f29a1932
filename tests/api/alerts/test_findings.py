from backtrail_api.alerts.sensors.record import LONGEST_TEXT
from backtrail_graph.model.types import TIME_MAX, Finding
from backtrail_ingest.builder import build
from tests.support.commands import eventually
from tests.support.scene import Scene


def test_a_host_cannot_stop_alerts_with_an_outsize_finding(api):
    host = Scene(utc_offset=2**61)
    host.process("/bin/sh")
    update = build(host.cut(final=True))
    update.findings.append(Finding(update.writer.host, TIME_MAX - 2, "", "r" * 10**6, "m" * 10**6))
    api.store.apply([update])
    (alert,) = eventually(lambda: api.ok("GET", "alerts")["alerts"])
    assert (len(alert["rule"]), len(alert["message"])) == (LONGEST_TEXT, LONGEST_TEXT)
