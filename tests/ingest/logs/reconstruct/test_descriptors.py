from dataclasses import replace
from functools import partial

import pytest

from bench.logs.workload import RULES
from bench.logs.writer import Task, sockaddr

CREATE, CLOEXEC = 0x241, 0x80000
WITH_AND_WITHOUT_DATA = pytest.mark.parametrize(
    "rules", [None, RULES["no reads or writes"]], ids=["logged", "inferred"]
)


@WITH_AND_WITHOUT_DATA
def test_a_pipeline_carries_a_file_to_the_network(graph, log, lines, rules):
    log.rules, shell = rules, Task(100)
    log.pipe(shell, 3, 4)
    cat, nc = log.fork(shell, 200), log.fork(shell, 201)
    log.dup(cat, 4, 1)
    log.dup(nc, 3, 0)
    for task in (shell, cat, nc):
        log.close(task, 3, 4)
    log.connect(log.execute(nc, "/usr/bin/nc"), 3, "192.0.2.7", 443)
    log.open(log.execute(cat, "/usr/bin/cat"), "/etc/shadow", 3)
    log.read(cat, 3)
    log.write(cat, 1)
    log.exit(cat)
    log.read(nc, 0)
    log.write(nc, 3)
    log.exit(nc)
    log.spawn(shell, 202, "/usr/bin/id")
    graph.load(lines)
    effects = graph.effects("file:/etc/shadow")
    assert effects == {"/etc/shadow", "cat 200", "pipe", "nc 201", "192.0.2.7:443"}
    data = [edge for edge in graph.trace("forward", "file:/etc/shadow").edges if edge.op in ("read", "write")]
    assert {edge.inferred for edge in data} == {rules is not None}


@pytest.mark.parametrize("rules", [None, {"execve", "openat"}, {"execve", "openat", "dup2", "close"}])
def test_a_redirection_is_written_by_the_program_that_the_shell_runs(graph, log, lines, rules):
    log.rules = rules
    child = log.fork(Task(100), 200)
    log.open(child, "/tmp/out", 3, CREATE)
    log.dup(child, 3, 1)
    log.close(child, 3)
    log.open(log.execute(child, "/usr/bin/cat"), "/etc/shadow", 4)
    log.read(child, 4)
    log.write(child, 1)
    graph.load(lines)
    assert {"cat 200", "/etc/shadow"} < graph.causes("file:/tmp/out")


@pytest.mark.parametrize("how", ["open", "fcntl", "close_range", "kept"])
def test_exec_closes_what_is_marked(graph, log, lines, how):
    task = Task(100)
    log.open(task, "/tmp/private", 5, CREATE | (CLOEXEC if how == "open" else 0))
    if how == "fcntl":
        log.call(task, "fcntl", 0, (5, 2, 1))
    elif how == "close_range":
        log.call(task, "close_range", 0, (3, 2**32 - 1, 4))
    log.write(log.execute(task, "/usr/bin/id"), 5)
    graph.load(lines)
    assert ("id 100" in graph.causes("file:/tmp/private")) == (how == "kept")


def test_a_child_has_the_descriptors_of_the_moment_of_its_fork(graph, log, lines):
    parent = Task(100)
    log.open(parent, "/tmp/first", 3, CREATE)
    log.call(parent, "clone3", 200, ())
    log.close(parent, 3)
    log.open(parent, "/tmp/second", 3, CREATE)
    log.write(Task(200, 100), 3)
    graph.load(lines)
    assert "bash 200" in graph.causes("file:/tmp/first")
    assert "bash 200" not in graph.causes("file:/tmp/second")


def test_where_reads_are_logged_an_open_alone_is_no_flow(graph, log, lines):
    log.open(Task(100), "/etc/shadow", 3)
    log.open(Task(200), "/etc/hosts", 3)
    log.read(Task(200), 3)
    graph.load(lines)
    assert graph.effects("file:/etc/shadow") == {"/etc/shadow"}


@pytest.mark.parametrize("reason", ["LOGIN", "AVC"])
def test_a_write_that_no_rule_logged_does_not_mean_that_writes_are_logged(graph, log, lines, reason):
    log.call(Task(100), "write", 1, (7,), (reason, "pid=100 uid=0 old-auid=0 auid=1000 old-ses=3 ses=1 res=1"))
    log.open(task := Task(200), "/tmp/out", 3, CREATE)
    log.open(task, "/etc/shadow", 4)
    graph.load(lines)
    assert "/tmp/out" in graph.effects("file:/etc/shadow")


def test_an_inferred_read_does_not_take_in_later_writes(graph, log, lines):
    log.rules = {"openat"}
    log.open(Task(100), "/etc/app.conf", 3)
    log.open(Task(200), "/etc/app.conf", 3, 1)
    log.open(Task(100), "/etc/hosts", 4)
    graph.load(lines)
    assert "bash 200" not in graph.causes("pid:100")


def test_a_read_that_blocked_for_an_hour_follows_the_write_that_woke_it(graph, log, lines):
    log.pipe(parent := Task(100), 3, 4)
    child, began = log.fork(parent, 200), log.time
    log.time += 3_600_000
    log.open(child, "/etc/shadow", 5)
    log.read(child, 5)
    log.write(child, 4)
    log.read(parent, 3, began=began)
    graph.load(lines)
    assert "/etc/shadow" in graph.causes("pid:100")


def test_a_reader_that_returns_before_its_writer_still_follows_it(graph, log, lines):
    log.pipe(parent := Task(100), 3, 4)
    child, log.step = log.fork(parent, 200), 0
    log.read(parent, 3)
    log.write(child, 4)
    graph.load(lines)
    assert "bash 200" in graph.causes("pid:100")


def test_within_one_millisecond_the_serial_keeps_the_order(graph, log, lines):
    log.step = 0
    for task, flags, use in ((Task(100), 0, log.read), (Task(200), 1, log.write), (Task(300), 0, log.read)):
        log.open(task, "/tmp/f", 3, flags)
        use(task, 3)
    graph.load(lines)
    assert {"bash 100", "bash 300"} & graph.effects("pid:200") == {"bash 300"}


def test_with_only_accept_and_exec_a_child_is_tied_to_the_connections_before_it(graph, log, lines):
    log.rules, server = {"accept", "execve"}, Task(100, exe="/usr/sbin/httpd")
    began = log.time
    log.spawn(Task(50), 60, "/usr/bin/true")
    log.accept(server, 4, "203.0.113.9", 4000, began=began)
    log.spawn(server, 200, "/usr/bin/sh")
    log.accept(server, 4, "203.0.113.10", 4001)
    graph.load(lines)
    assert "203.0.113.9:4000" in graph.causes("pid:200")
    assert "203.0.113.10:4001" not in graph.causes("pid:200")


@WITH_AND_WITHOUT_DATA
def test_a_reverse_shells_commands_write_to_its_socket(graph, log, lines, rules):
    log.rules = rules
    log.connect(shell := Task(100), 3, "192.0.2.7", 4444)
    for fd in (0, 1, 2):
        log.dup(shell, 3, fd)
    log.open(cat := log.spawn(shell, 200, "/usr/bin/cat"), "/etc/shadow", 4)
    log.read(cat, 4)
    log.write(cat, 1)
    log.exit(cat)
    graph.load(lines)
    assert "192.0.2.7:4444" in graph.effects("file:/etc/shadow")


@pytest.mark.parametrize(("result", "counts"), [(0, True), (-115, True), (-111, False), (-101, False)])
def test_a_connect_in_progress_counts_and_a_refused_one_does_not(graph, log, lines, result, counts):
    log.connect(Task(100), 3, "192.0.2.7", 443, result)
    graph.load(lines)
    assert bool(graph.find("ip:192.0.2.7:443")) == counts


def test_each_peer_of_a_datagram_socket_is_a_node(graph, log, lines):
    log.call(task := Task(100), "socket", 3, (2, 2, 0))
    for ip in ("192.0.2.1", "192.0.2.2", "192.0.2.1"):
        log.call(task, "sendto", 10, (3,), ("SOCKADDR", f"saddr={sockaddr(ip, 53)}"))
    graph.load(lines)
    assert [node.facts.protocol for ip in ("1", "2") for node in graph.find(f"ip:192.0.2.{ip}:53")] == ["udp", "udp"]


@pytest.mark.parametrize("saddr", ["0100", "01000000", "0001"])
def test_unnamed_unix_peers_are_not_merged(graph, log, lines, saddr):
    for pid in (100, 100, 200):
        log.call(Task(pid), "accept4", 5, (3,), ("SOCKADDR", f"saddr={saddr}"))
    assert not graph.load(lines).skipped
    accepted = [{e.source for e in graph.trace("backward", f"pid:{p}").edges if e.op == "accept"} for p in (100, 200)]
    assert ([len(ends) for ends in accepted], accepted[0] & accepted[1]) == ([2, 1], set())


def test_a_unix_connection_joins_its_two_ends(graph, log, lines):
    address = ("SOCKADDR", "saddr=0100" + b"/run/app.sock\0junk".hex())
    client, server = Task(200), Task(100, exe="/usr/sbin/appd")
    log.call(server, "bind", 0, (3,), address)
    log.call(client, "connect", 0, (4,), address)
    log.call(server, "accept", 5, (3,))
    log.open(client, "/etc/shadow", 5)
    log.read(client, 5)
    log.write(client, 4)
    log.read(server, 5)
    graph.load(lines)
    assert "appd 100" in graph.effects("file:/etc/shadow")


def test_sendfile_reads_and_writes(graph, log, lines):
    log.connect(task := Task(100), 3, "192.0.2.7", 80)
    log.open(task, "/srv/page", 4)
    log.call(task, "sendfile", 10, (3, 4))
    log.read(task, 9)
    log.write(task, 9)
    report = graph.load(lines)
    assert "192.0.2.7:80" in graph.effects("file:/srv/page")
    assert any("opening was not logged" in note for note in report.blind)


@pytest.mark.parametrize("substituted", [True, False], ids=["$(cat)", "cat | wc"])
def test_a_shell_reads_a_substitution_but_not_a_pipeline(graph, log, lines, substituted):
    log.rules, shell = RULES["no reads or writes"], Task(100)
    log.pipe(shell, 3, 4)
    cat = log.fork(shell, 200)
    log.close(shell, 4)
    log.close(cat, 3)
    log.dup(cat, 4, 1)
    log.open(log.execute(cat, "/usr/bin/cat"), "/etc/shadow", 3)
    log.exit(cat)
    if not substituted:
        log.dup(wc := log.fork(shell, 201), 3, 0)
        log.execute(wc, "/usr/bin/wc")
    log.close(shell, 3)
    log.spawn(shell, 202, "/usr/bin/curl")
    graph.load(lines)
    assert {"wc 201", "curl 202"} & graph.effects("file:/etc/shadow") == {"curl 202" if substituted else "wc 201"}


def test_a_shell_that_redirects_before_it_forks_does_not_read_the_input(graph, log, lines):
    log.rules, shell = RULES["no reads or writes"], Task(100)
    log.open(shell, "/etc/shadow", 3)
    log.dup(shell, 3, 0)
    log.close(shell, 3)
    log.spawn(shell, 200, "/usr/bin/wc")
    log.dup(shell, 10, 0)
    log.spawn(shell, 201, "/usr/bin/id")
    graph.load(lines)
    assert {"wc 200", "id 201"} & graph.effects("file:/etc/shadow") == {"wc 200"}


@pytest.mark.parametrize("accept_first", [False, True])
def test_a_proxys_connections_pair_in_order_with_a_listener_older_than_the_log(graph, log, lines, accept_first):
    proxy, server = Task(100, exe="/usr/sbin/nginx"), Task(200, exe="/usr/bin/app")
    log.rules = {"connect", "accept"}
    log.accept(proxy, 4, "192.0.2.1", 5000)
    for ports in ([5001], [5002, 5003]):
        connects = [partial(log.connect, proxy, port, "127.0.0.1", 8080) for port in ports]
        accepts = [partial(log.accept, server, port, "127.0.0.1", port) for port in ports]
        for call in accepts + connects if accept_first and len(ports) == 1 else connects + accepts:
            call()
    graph.load(lines)
    found = graph.trace("forward", "pid:100")
    nodes = {node.id: node for node in found.nodes}
    joins = [(nodes[edge.source], nodes[edge.target]) for edge in found.edges if edge.op == "transfer"]
    opened = {edge.target: edge.first for edge in found.edges if edge.op == "connect"}
    in_order = sorted((opened[client.id], server.facts.remote_port) for client, server in joins if client.id in opened)
    assert [port for _, port in in_order] == [5001, 5002, 5003]


def test_fexecve_runs_what_was_written_to_a_memfd(graph, log, lines):
    log.rules = {"openat", "memfd_create", "execveat"}
    log.call(task := Task(100), "memfd_create", 3, (0, 1))
    item = ("PATH", 'item=0 name="" inode=21 dev=00:01 mode=0100777 nametype=NORMAL')
    log.call(replace(task, exe="/memfd:x"), "execveat", 0, (3,), ("EXECVE", 'argc=1 a0="x"'), item)
    graph.load(lines)
    assert "memory" in graph.causes("exe:/memfd:x")


@pytest.mark.parametrize(("opener", "call"), [(None, "write"), (None, "sendto"), ("eventfd2", "write")])
def test_a_descriptor_that_was_handed_out_again_is_not_its_earlier_file(graph, log, lines, opener, call):
    log.open(task := Task(100), "/lib/a.so", 3, 2 if opener or call == "sendto" else 0)
    if opener:
        log.call(task, opener, 3, ())
    log.call(task, call, 8, (3,))
    log.write(task, 9)
    graph.load(lines)
    assert "/lib/a.so" not in graph.effects("pid:100")


@pytest.mark.parametrize("execs", [False, True])
def test_a_child_serves_its_parents_client_unless_it_runs_another_program(graph, log, lines, execs):
    log.accept(server := Task(100), 4, "192.0.2.1", 5000)
    log.close(child := log.fork(server, 200), 4)
    if execs:
        log.execute(child, "/usr/bin/id")
    graph.load(lines)
    found = graph.trace("forward", "ip:192.0.2.1")
    pids = {node.id: node.facts.pid for node in found.nodes}
    assert {pids[edge.target] for edge in found.edges if edge.op == "receive"} == ({100} if execs else {100, 200})


@pytest.mark.parametrize(("ip", "port"), [("0.0.0.0", 22), ("192.0.2.7", 0)])
def test_asking_for_a_route_is_no_connection(graph, log, lines, ip, port):
    log.rules = {"connect"}
    log.connect(Task(100), 3, ip, port)
    graph.load(lines)
    assert graph.effects("pid:100") == {"bash 100"}


@pytest.mark.parametrize(
    ("path", "pause", "joined"),
    [("/run/docker.sock", 1, True), ("/run/docker.sock", 500, False), ("/dev/log", 1, False)],
)
def test_a_unix_listener_that_is_older_than_the_log_is_joined_by_time(graph, log, lines, path, pause, joined):
    log.call(Task(200), "connect", 0, (4,), ("SOCKADDR", "saddr=0100" + path.encode().hex()))
    log.time += pause
    log.call(Task(100, exe="/usr/bin/dockerd"), "accept4", 5, (3,), ("SOCKADDR", "saddr=0100"))
    graph.load(lines)
    assert ("dockerd 100" in graph.effects("pid:200")) == joined
