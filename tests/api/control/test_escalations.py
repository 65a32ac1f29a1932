import pytest

from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.types import SECOND, RulesInForce
from tests.api.support import eve, falco
from tests.support.commands import eventually
from tests.support.fleet import listener, stream  # noqa: F401
from tests.support.scene import Scene

UPLOAD = ("10.0.0.5", 50000), ("198.51.100.23", 80)


class Host(Scene):
    """A shell has left a beacon behind and gone; another has become an editor."""

    def __init__(self, name="web1", groups=()):
        super().__init__(name, groups=groups, rules=RulesInForce("0123456789ab", "vital"))
        server = self.process("/usr/sbin/nginx", started=1)
        self.shell = self.spawn(server, "/usr/bin/dash", started=2)
        copy = self.fork(self.shell)
        self.beacon = self.exec(copy, "/tmp/beacon", started=3)
        self.write(self.beacon, self.connect(self.beacon, *UPLOAD))
        self.beaconed = self.now
        self.login = self.process("/usr/bin/bash", started=4)
        self.fork(self.login)
        self.editor = self.exec(self.login, "/usr/bin/vi", started=5)
        self.done = self.process("/usr/bin/true", started=6)
        for image in (self.shell, copy, self.login, self.done):
            self.exit(image)
        self.wait(10)
        self.describe(server, cwd=b"/")


def test_an_analyst_escalates_what_still_runs(listener, api, backtrail):  # noqa: F811
    host = Host()
    host.into(api.store, LIVE)
    with api.with_scope("analyst") as analyst:
        for select in (f"id:{host.id(host.shell)}", f"id:{host.id(host.login)}", "ip:198.51.100.23"):
            assert analyst.post("escalations", json={"select": select, "seconds": 60}).status_code == 202
    assert "vi (pid" in backtrail("escalate", "exe:/usr/bin/vi", "--seconds", "60").stderr
    sent = listener.commands()
    assert [(int(it["pid"]), int(it["started"])) for it in sent] == [(host.beacon.pid, 3), (host.editor.pid, 5)] * 2
    assert {(it["command"], it["host"], int(it["expires"]) - int(it["issued"])) for it in sent} == {
        ("escalate", host.batcher.envelope.host.hex(), 60 * SECOND)
    }


@pytest.mark.parametrize(
    ("groups", "dataset", "program", "cause"),
    [((), LIVE, "true", "has ended"), (None, LIVE, "vi", "control.key"), ((), "an import", "vi", "does not listen")],
)
def test_what_no_collector_could_obey_is_refused(listener, api, groups, dataset, program, cause):  # noqa: F811
    Host(groups=groups).into(api.store, dataset)
    response = api.post("escalations", json={"select": f"exe:/usr/bin/{program}"})
    assert (response.status_code, cause in response.text, listener.commands()) == (409, True, [])


def test_a_grave_alert_escalates_its_process_once(listener, api):  # noqa: F811
    host = Host()
    host.decide(host.editor, host.editor, "strays", "exec")
    host.into(api.store, LIVE)
    minor = falco(host.beaconed + SECOND, proc__pid=host.editor.pid) | {"priority": "Notice"}
    api.submit(minor, *(eve(host.beaconed, *UPLOAD, f"Beacon {number}") for number in range(5)))
    eventually(lambda: [it["match"]["quality"] for it in api.ok("GET", "alerts")["alerts"]].count("exact") == 7)
    (entry,) = eventually(lambda: api.ok("GET", "audit", action="escalate")["entries"])
    assert (entry["actor"][:6], entry["target"].startswith("beacon (pid")) == ("alert:", True)
    assert [int(it["pid"]) for it in listener.commands()] == [host.beacon.pid]
