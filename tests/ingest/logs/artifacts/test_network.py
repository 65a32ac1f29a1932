"""Zeek and dnsmasq give a host's connections their ports, bytes and names, and can be traced on their own."""

import pytest

from backtrail_graph.model.types import Kind
from backtrail_graph.store import Scan
from bench.logs.writer import Task
from tests.ingest.logs.artifacts.logs import conn_log, dns_log, flows, syslog

HOST, PEER = "10.0.0.5", "192.0.2.7"
LOOKUP = dns_log((-1, HOST, 5353, "10.0.0.1", 53, "udp", 7, "beacon.example", PEER))
DNSMASQ = syslog(
    (-1, f"dnsmasq[9]: query[A] beacon.example from {HOST}"),
    (-1, f"dnsmasq[9]: reply beacon.example is {PEER}"),
    host="gateway",
)


def connection(seconds, client=HOST, port=5000, server=PEER, server_port=443):
    return seconds, client, port, server, server_port, "tcp", 0.5, 120, 9000, "SF"


@pytest.fixture
def audit(log, lines):
    log.connect(log.spawn(Task(100), 200, "/usr/bin/curl"), 3, PEER, 443)
    return [f"node=web1 {record}\n" for event in lines for record in event.splitlines()]


@pytest.mark.parametrize("lookups", [LOOKUP, DNSMASQ], ids=["Zeek", "dnsmasq"])
@pytest.mark.parametrize("order", [1, -1], ids=["audit first", "audit last"])
def test_a_connection_gets_its_port_its_bytes_and_its_name(graph, audit, lookups, order):
    for number, logs in enumerate([[audit], [conn_log(connection(0.1)), lookups]][::order]):
        graph.load(*logs, dataset=f"import {number}")
    (socket,) = graph.find(f"ip:{PEER}")
    facts = socket.facts
    assert (facts.local_port, facts.bytes_sent, facts.bytes_received, facts.dns) == (5000, 120, 9000, "beacon.example")
    assert "joined by peer and time" in facts.basis
    assert graph.find(f"flow:tcp/{HOST}:5000-{PEER}:443") == [socket]
    assert "curl 200" in graph.causes("dns:beacon.example")


def test_of_two_machines_that_connect_at_once_only_a_known_address_decides(new_graph, audit):
    both = conn_log(connection(0.1, "10.0.0.6", 6000), connection(0.2))
    for addresses, port in (((), None), ((HOST,), 5000)):
        graph = new_graph()
        graph.load(audit, addresses=addresses, dataset="audit")
        graph.load(both, dataset="zeek")
        (socket,) = graph.store.nodes(
            [edge.target for edge in flows(graph, "pid:200") if edge.op == "connect"]
        ).values()
        assert socket.facts.local_port == port


def test_a_beacon_that_no_host_recorded_is_one_named_node(graph):
    graph.load(conn_log(*(connection(minute * 60, port=5000 + minute) for minute in range(500))), LOOKUP)
    (socket,) = graph.find(f"ip:{PEER}")
    assert (socket.facts.dns, socket.facts.local_ip, socket.facts.bytes_sent) == ("beacon.example", HOST, 60_000)
    assert [edge.count for edge in flows(graph, f"ip:{PEER}", "backward")] == [500]


def test_nothing_passes_through_a_machine_that_only_the_network_shows(graph):
    graph.load(conn_log(connection(0, "203.0.113.66", server=HOST), connection(5)))
    assert f"{PEER}:443" not in graph.effects("ip:203.0.113.66")


def test_a_port_scan_and_a_tunnel_stay_small(graph):
    scan = [(0, "203.0.113.66", 5000, HOST, port, "tcp", "-", "-", "-", "S0") for port in range(1, 2000)]
    tunnel = [(n, HOST, 5353, "10.0.0.1", 53, "udp", n, f"chunk{n}.t.evil.example", "-") for n in range(2000)]
    graph.load(conn_log(*scan), dns_log(*tunnel))
    assert len(graph.store.scan(Scan(Kind.SOCKET), 1000)) == 42
    assert [edge.count for edge in flows(graph, "dns:evil.example", "backward")] == [1980]
