import json
import re
from base64 import b64encode

import pytest

from backtrail_api.masking import masked
from tests.api.support import falco, serving
from tests.support.scene import Scene

SECRET = "Tr0ub4dor"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    scene = Scene()
    shell = scene.process("/usr/bin/bash")
    scene.create(scene.spawn(shell, "/usr/bin/env", "PGPASSWORD=postgres", "psql", "-U", "postgres"), "/tmp/dump")
    mysql = scene.spawn(shell, "/usr/bin/mysql", f"-p{SECRET}", b"caf\xe9")
    scene.create(mysql, "/tmp/token=evil")
    with serving(tmp_path_factory.mktemp("masking")) as api:
        scene.into(api.store)
        api.now, api.pid = scene.now, mysql.pid
        api.ok(
            "POST",
            "cases",
            {"title": "A dump", "evidence": {"query": {"select": f"pid:{shell.pid}", "direction": "forward"}}},
        )
        api.ok("PATCH", "cases/1", {"version": 1, "summary": f"It ran mysql -p{SECRET} on the postgres host."})
        yield api


def reveals(api):
    return [(it["actor"], it["allowed"]) for it in api.ok("GET", "audit", action="reveal")["entries"]]


def test_a_sensor_reads_no_secret_back_and_cannot_test_a_guess(api):
    sensor = api.with_scope("sensor")

    def result(guess):
        record = falco(api.now, proc__pid=api.pid, proc__name="mysql", proc__cmdline=f"mysql -p{guess} caf\\xe9")
        answer = sensor.post("alerts", content=json.dumps(record), params={"wait": 5})
        assert SECRET not in answer.text
        return answer.json()["alerts"][0]["result"]["match"]

    right = result(SECRET)
    assert right == result("wrong")
    assert right["candidates"][0]["argv"][1] == "-p[masked]"
    assert right["candidates"][0]["argv_base64"][1:] == [b64encode(it).decode() for it in (b"-p[masked]", b"caf\xe9")]


def test_no_search_or_filter_confirms_a_secret(api):
    assert api.ok("GET", "search", q="mysql -p")["nodes"]
    assert api.ok("GET", "search", q=SECRET[:4])["nodes"] == []
    assert api.ok("GET", "nodes", select=f"cmd:mysql*{SECRET[:4]}")["nodes"] == []
    trace = api.ok("GET", "trace/forward", select="exe:bash", exclude=f"*{SECRET}*")
    assert "/tmp/token=evil" in [node.get("path") for node in trace["nodes"]]


def test_a_viewers_search_of_cases_confirms_no_secret_in_their_text(api):
    viewer = api.with_scope("viewer", "searcher")
    for query in ({"q": SECRET[:4]}, {"indicator": f"-p{SECRET}"}):
        assert viewer.get("cases", params=query).json()["cases"] == []
        assert api.ok("GET", "cases", **query)["cases"]
    assert viewer.get("cases", params={"q": "RAN mysql"}).json()["cases"]


def test_the_exact_text_needs_an_analyst_and_is_audited(api):
    viewer, analyst = api.with_scope("viewer"), api.with_scope("analyst")
    for path in ("search?q=mysql&mask=false", "cases/1/export?mask=false", "cases/1/evidence/1/file"):
        assert viewer.get(path).status_code == 403
        assert SECRET in analyst.get(path).text
    assert reveals(api) == [("token:analyst", True), ("token:viewer", False)] * 2
    assert analyst.get("search", params={"q": SECRET, "mask": False}).json()["nodes"]
    for path in ("cases/1", "cases/1/evidence/1", "cases/1/evidence/1/comparison", "cases/1/export"):
        assert SECRET not in viewer.get(path).raise_for_status().text
    assert SECRET in analyst.get("cases/1").json()["summary"], "or the next save would store the mask"


def test_source_lines_are_masked_in_every_spelling(api):
    stamp, title = "msg=audit(1768991650.001:7):", f"sshpass\0-p\0{SECRET}".encode().hex().upper()
    log = (
        f"type=SYSCALL {stamp} arch=c000003e syscall=59 success=yes exit=0 a0=0 a1=0 a2=0 a3=0 items=0 ppid=1 pid=77 "
        'auid=0 uid=0 gid=0 euid=0 egid=0 ses=1 comm="sshpass" exe="/bin/sshpass" key=(null)\n'
        f'type=EXECVE {stamp} argc=3 a0="sshpass" a1="-p"\ntype=EXECVE {stamp} a2="{SECRET}"\n'
        f"type=PROCTITLE {stamp} proctitle={title}\n"
    )
    api.post("imports", content=log, params={"name": "audit.log", "host": "db1"}).raise_for_status()
    origins = [edge["origin"] for edge in api.ok("GET", "trace/backward", select="pid:77", all=True)["edges"]]
    shown = api.get("source", params={"origin": origins}).text
    assert ("a2=" in shown, SECRET in shown, title in shown) == (True, False, False)


def test_an_export_does_not_give_away_a_password_that_is_a_word(api):
    assert "on the postgres host" in api.get("cases/1/export").text
    assert "'PGPASSWORD=[masked]' psql -U postgres" in api.get("cases/1/export?format=csv").text


def test_every_route_that_can_show_a_process_is_masked(api):
    document = api.get("openapi.json").json()
    schemas = document["components"]["schemas"]

    def holds_a_node(schema, seen=()):
        names = set(re.findall(r"#/components/schemas/([\w-]+)", json.dumps(schema))) - set(seen)
        return "NodeView" in names or any(holds_a_node(schemas[name], {*seen, *names}) for name in names)

    operations = [it for methods in document["paths"].values() for it in methods.values()]
    showing = [it for it in operations if holds_a_node(it["responses"])]
    assert len(showing) > 20
    assert [it["operationId"] for it in showing if "mask" not in [p["name"] for p in it.get("parameters", ())]] == []


def test_a_node_is_masked_under_every_name_that_an_answer_gives_it(api):
    schemas = api.get("openapi.json").json()["components"]["schemas"].values()
    fields = {name for it in schemas for name, field in it.get("properties", {}).items() if "$ref" in json.dumps(field)}
    assert "node" in fields
    node = {"argv": ["mysql", f"-p{SECRET}"]}
    shown = {name: masked({name: [node]}) | {"alone": masked({name: node})} for name in fields - {"lines"}}
    assert [name for name, it in shown.items() if SECRET in json.dumps(it)] == []
