from backtrail_graph.model.types import RulesInForce
from tests.api.support import Intrusion
from tests.support.commands import eventually
from tests.support.scene import Scene


def test_a_denial_is_an_alert_whose_trace_says_why_it_was_tried(api, backtrail):
    host = Intrusion()
    chmod = host.spawn(host.shell, "/usr/bin/chmod")
    host.cut()  # so the decision's own batch describes neither the process nor the file
    host.decide(chmod, host.dropped, "unsafe-modes", "chmod", "4755")
    host.into(api.store)

    (listed,) = eventually(lambda: api.ok("GET", "alerts")["alerts"])
    alert = api.ok("GET", f"alerts/{listed['id']}")
    assert (alert["rule"], alert["severity"], alert["match"]["quality"]) == ("unsafe-modes", "high", "exact")
    assert alert["message"] == f"Denied: chmod 4755, on /tmp/run.sh, by chmod (pid {chmod.pid})"
    assert alert["entry_points"][0]["node"] == host.id(host.entry)
    shown = backtrail("trace", "forward", f"alert:{alert['id']}").stdout
    assert "tried [denied, unsafe-modes: chmod 4755] /tmp/run.sh" in shown


def test_a_host_shows_the_rules_of_its_newest_batch(api):
    host = Scene(rules=RulesInForce("0123456789ab"), groups=("web",))
    host.cut()
    host.batcher.envelope.rules = RulesInForce("ba9876543210", "vital", True, "published")
    host.into(api.store)
    Scene("plain").into(api.store)

    plain, ruled = api.ok("GET", "hosts")["hosts"]
    assert not plain.keys() & {"rules", "groups"}
    assert ruled["rules"] == {"version": "ba9876543210", "level": "vital", "enforce": True, "source": "published"}
    assert ruled["groups"] == ["web"]
