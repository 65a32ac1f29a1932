from backtrail_api.database.tables import AuditRow
from tests.api.support import Intrusion


def entries(api, **query):
    return api.ok("GET", "audit", **query)["entries"]


def test_a_request_that_failed_is_not_recorded_as_a_success(any_api):
    any_api.get("cases/7/export")
    any_api.post("accounts", json={"name": "ann"})
    any_api.ok("GET", "tokens")
    outcomes = {entry["action"]: entry.get("failure") for entry in entries(any_api)}
    assert outcomes == {"export_case": 404, "create_account": 422, "list_tokens": None, "list_audit": None}
    assert [entry["action"] for entry in entries(any_api, action="EXPORT", actor="Admin")] == ["export_case"]
    assert "export_case" in any_api.ok("GET", "audit/filters")["actions"]


def test_a_trace_is_recorded_by_the_name_of_its_start(api):
    scene = Intrusion()
    scene.into(api.store)
    api.ok("GET", "trace/backward", select=f"id:{scene.id(scene.dropped)}")
    (entry,) = entries(api, q="/TMP/run.sh", action="trace")
    assert entry["target"].endswith("(/tmp/run.sh on web1)")


def test_an_entry_that_was_stored_with_a_secret_neither_shows_nor_confirms_it(api):
    with api.database.writing() as session:
        for target in ("q=hunter.log", *["q=mysql -phunter2"] * 5, "q=hunter.txt"):
            session.add(AuditRow(actor="ann", address="", action="search", target=target, allowed=True))
    assert {entry["target"] for entry in entries(api, actor="ann", q="mysql")} == {"q=mysql -p[masked]"}
    assert api.ok("GET", "audit", actor="ann", q="hunter2", limit=1) == {"entries": []}
    first = api.ok("GET", "audit", actor="ann", q="hunter", limit=1)
    rest = entries(api, actor="ann", q="hunter", cursor=first["next_cursor"])
    assert [entry["target"] for entry in first["entries"] + rest] == ["q=hunter.txt", "q=hunter.log"]
