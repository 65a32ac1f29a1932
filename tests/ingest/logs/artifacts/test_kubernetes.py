"""A `kubectl exec` traces back to the Kubernetes user who ran it."""

from bench.logs.writer import UNSET, Task
from tests.ingest.logs.artifacts.logs import entry_point, flows, moment

RUNC = Task(200, 100, "/usr/sbin/runc", ("runc", "init"), "/", 0, UNSET)


def kubectl_exec(seconds, user, sources, command, code=101):
    event = {
        "kind": "Event",
        "apiVersion": "audit.k8s.io/v1",
        "auditID": f"{user} {seconds}",
        "requestURI": f"/api/v1/namespaces/shop/pods/web-0/exec?{command}&container=web&stdin=true",
        "verb": "get",
        "user": {"username": user},
        "sourceIPs": sources,
        "objectRef": {"resource": "pods", "namespace": "shop", "name": "web-0", "subresource": "exec"},
        "requestReceivedTimestamp": moment(seconds).isoformat(),
    }
    answered = [
        event | {"stage": it, "responseStatus": {"code": code}} for it in ("ResponseStarted", "ResponseComplete")
    ]
    return [event | {"stage": "RequestReceived"}, *answered]


def test_the_command_traces_back_to_the_user(graph, log, lines):
    log.spawn(log.spawn(RUNC, 300, "/usr/bin/sh", "-c", "id; ls"), 301, "/usr/bin/id")
    log.spawn(Task(400), 401, "/usr/bin/sh", "-c", "id; ls")
    command = "command=sh&command=-c&command=id%3B+ls"
    graph.load(lines, host="node1", dataset="node")
    requests = kubectl_exec(-0.2, "mallory", ["10.9.9.9", "203.0.113.66"], command)
    graph.load([*requests, *kubectl_exec(-0.1, "bob", ["192.0.2.10"], command, 403)], host="api", dataset="api")
    assert entry_point(graph, "exe:/usr/bin/id") == "203.0.113.66"
    (socket,) = graph.find("ip:203.0.113.66")
    assert (socket.facts.account, socket.facts.forwarded_for) == (b"mallory", ["10.9.9.9"])
    assert socket.facts.request == "exec in shop/web-0: sh -c id; ls"
    assert "203.0.113.66" not in graph.causes("pid:401")
    assert [edge.op for edge in flows(graph, "ip:192.0.2.10")] == ["login_failed"]


def test_a_request_that_no_node_recorded_still_shows_its_command(graph):
    graph.load(kubectl_exec(0, "mallory", ["203.0.113.66"], "command=cat&command=%2Fetc%2Fshadow"))
    assert entry_point(graph, "cmd:/etc/shadow") == "203.0.113.66"
    assert graph.facts("cmd:/etc/shadow").pod == "web-0"
