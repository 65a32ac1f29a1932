"""Joins hosts whose audit logs each have only the far end of a connection."""

import random

import pytest

from backtrail_graph.model.types import SECOND
from backtrail_graph.tracking.alignment import align
from backtrail_graph.tracking.clocks import clock_offsets
from backtrail_graph.tracking.joins import Joiner
from backtrail_graph.tracking.reader import Reader
from bench.logs.writer import UNSET, AuditWriter, Task

A, B = "10.0.0.21", "10.0.1.22"


class Machine:
    def __init__(self, name, ahead=0):
        self.name, self.lines, self._ahead = name, [], ahead
        self.log = AuditWriter(self.lines.append, {"execve", "connect", "accept"})
        self._epoch = self.log.time

    def at(self, seconds):
        self.log.time = self._epoch + int((seconds + self._ahead) * 1000)
        return self

    def ssh(self, pid, target, address=None):
        task = self.log.spawn(Task(50), pid, "/usr/bin/ssh", f"bob@{target}")
        if address:
            self.log.connect(task, 3, address, 22)

    def sign_in(self, pid, peer, *, accepts=False):
        if accepts:
            self.log.accept(Task(60, exe="/usr/sbin/sshd", session=UNSET), 4, peer, 40000 + pid)
        self.log.records(("LOGIN", f"pid={pid} uid=0 old-auid={UNSET} auid=1000 old-ses={UNSET} ses={pid} res=1"))
        message = f'op=PAM:session_open acct="bob" exe="/usr/sbin/sshd" addr={peer} res=success'
        self.log.records(("USER_START", f"pid={pid} uid=0 auid=1000 ses={pid} msg='{message}'"))
        self.log.spawn(Task(pid, session=pid), pid + 1, "/usr/bin/id")


def load(graph, *machines):
    for machine in machines:
        graph.load(machine.lines, dataset=machine.name, host=machine.name)


def clients_behind(graph, pid):
    return {label for label in graph.causes(f"pid:{pid}") if label.startswith(("ssh ", "curl "))}


@pytest.mark.parametrize("ahead", [-4, 0, 4])
@pytest.mark.parametrize(("target", "address"), [(B, B), (B, None), ("b", None), ("b.example.org", B)])
def test_each_login_is_joined_to_its_own_client(graph, ahead, target, address):
    a, b = Machine("a"), Machine("b", ahead)
    for number, second in enumerate((10, 11.5, 12, 15)):
        a.at(second).ssh(100 + number, target, address)
        b.at(second + 0.2).sign_in(200 + 10 * number, A)
    b.at(16).sign_in(300, "203.0.113.9")
    load(graph, a, b)
    assert [clients_behind(graph, 201 + 10 * n) for n in range(4)] == [{f"ssh {100 + n}"} for n in range(4)]
    assert not clients_behind(graph, 301)
    assert {label for label in graph.effects("pid:101") if label.startswith("id ")} == {"id 211"}


def test_a_login_that_waited_for_its_password_is_joined(graph):
    a, b = Machine("a"), Machine("b")
    a.at(10).ssh(100, B, B)
    b.at(25).sign_in(200, A)
    load(graph, a, b)
    found = graph.trace("backward", "pid:201")
    hops = {(edge.inferred, edge.detail) for edge in found.edges if edge.op == "transfer"}
    assert hops == {(True, f"a connected to {B}:22 as b took a connection from {A}")}
    assert clock_offsets(Reader(graph.store), found.nodes, found.start.host) == []


@pytest.mark.parametrize(
    ("target", "peer", "second"),
    [(B, A, 100), (B, A, 3), (B, "203.0.113.9", 10), ("198.51.100.7", A, 10), ("c", A, 10), (B, B, 10)],
)
def test_a_login_from_elsewhere_or_at_another_time_is_not_joined(graph, target, peer, second):
    a, b = Machine("a"), Machine("b")
    a.at(10).ssh(100, target)
    b.at(second).sign_in(200, peer)
    load(graph, a, b)
    assert not clients_behind(graph, 201)


def test_one_intruder_who_logs_in_to_both_hosts_is_no_hop(graph):
    a, b = Machine("a"), Machine("b")
    a.at(5).sign_in(70, "10.0.0.66")
    a.at(10).ssh(100, "10.0.0.99")
    b.at(10.2).sign_in(200, "10.0.0.66")
    load(graph, a, b)
    assert not clients_behind(graph, 201)


@pytest.mark.parametrize("given", [False, True])
def test_addresses_in_different_networks_join_once_they_are_given(graph, given):
    a, b = Machine("a"), Machine("b")
    a.at(10).ssh(100, "198.51.100.7")
    b.at(10.2).sign_in(200, "203.0.113.9")
    for machine, address in ((a, "203.0.113.9"), (b, "198.51.100.7")):
        graph.load(machine.lines, dataset=machine.name, host=machine.name, addresses=(address,) * given)
    assert bool(clients_behind(graph, 201)) == given


def test_two_hosts_that_fit_equally_give_no_hop(graph):
    a, b, c = Machine("a"), Machine("b"), Machine("c")
    a.at(10).ssh(100, B)
    c.at(10).ssh(110, B)
    b.at(10.2).sign_in(200, A)
    load(graph, a, b, c)
    assert not clients_behind(graph, 201)


@pytest.mark.parametrize("logged_in_before", [True, False])
def test_addresses_that_a_login_revealed_join_another_service(graph, logged_in_before):
    a, b = Machine("a"), Machine("b")
    if logged_in_before:
        a.at(10).ssh(100, B, B)
        b.at(10.2).sign_in(200, A)
    a.at(5000).log.spawn(Task(40), 500, "/usr/bin/curl", "-d", "x", f"http://{B}:2375/")
    b.at(5000.1).log.accept(Task(600, exe="/usr/bin/dockerd"), 5, A, 50000)
    load(graph, a, b)
    assert clients_behind(graph, 600) == ({"curl 500"} if logged_in_before else set())


def test_a_hosts_address_in_sshds_records_decides_between_two_hosts(graph):
    a, b, c = Machine("a"), Machine("b"), Machine("c")
    a.at(10).ssh(100, B)
    for machine, own in ((b, B), (c, "10.0.1.23")):
        message = f'op=start rport=5000 laddr={own} lport=22 exe="/usr/sbin/sshd" addr={A} res=success'
        machine.at(10.1).log.records(("CRYPTO_SESSION", f"pid=200 uid=0 auid={UNSET} ses={UNSET} msg='{message}'"))
    b.sign_in(200, A)
    load(graph, a, b, c)
    assert {node.facts.local_ip for node in graph.trace("forward", "pid:100").nodes} == {None, B}


@pytest.mark.parametrize("ahead", [-3, 3])
def test_the_join_gives_the_clocks_offset_and_the_hosts_addresses(graph, ahead):
    a, b = Machine("a"), Machine("b", ahead)
    a.at(10).ssh(100, B, B)
    b.at(10).sign_in(200, A, accepts=True)
    load(graph, a, b)
    found, reader = graph.trace("forward", "pid:100"), Reader(graph.store)
    (offset,) = clock_offsets(reader, found.nodes, found.start.host)
    assert (reader.host(offset.host).name, round(offset.ahead / SECOND, 1), offset.connections) == ("b", ahead, 1)
    joiner = Joiner(reader)
    joiner.load(found.nodes)
    assert (joiner.own_addresses(found.start.host), joiner.own_addresses(offset.host)) == ({A}, {B})


@pytest.mark.parametrize("seed", range(20))
def test_alignment_recovers_any_offset_though_some_connections_are_missing(seed):
    rng = random.Random(seed)
    clients = sorted(second * SECOND // 4 for second in rng.sample(range(240), 20))
    offset, seen = rng.randrange(-4 * SECOND, 4 * SECOND), sorted(rng.sample(range(20), 15))
    found = align(clients, [clients[index] + offset + rng.randrange(SECOND // 50) for index in seen])
    assert sorted(found.pairs) == [(client, server) for server, client in enumerate(seen)]
    assert abs(found.offset - offset) < SECOND // 50
