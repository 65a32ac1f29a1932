import pytest

from backtrail_graph.model.operations import SIGN_INS
from bench.logs.writer import UNSET, Task

PEER = "203.0.113.9"


def report(log, kind, pid, op, *, session=UNSET, result="success", peer=PEER, exe="/usr/sbin/sshd", more=""):
    message = f'op={op} {more}acct="mira" exe="{exe}" hostname=? addr={peer} terminal=ssh res={result}'
    log.records((kind, f"pid={pid} uid=0 auid={UNSET} ses={session} msg='{message}'"))


def sign_in(log, pid, session):
    report(log, "USER_AUTH", pid, "PAM:authentication")
    log.records(("LOGIN", f"pid={pid} uid=0 old-auid={UNSET} auid=1000 old-ses={UNSET} ses={session} res=1"))
    report(log, "USER_START", pid, "PAM:session_open", session=session)
    report(log, "CRED_ACQ", pid + 5, "PAM:setcred", session=session)
    report(log, "USER_LOGIN", pid, "login", session=session)


def sign_ins(graph, selector):
    return [(edge.op, edge.detail) for edge in graph.trace("forward", selector).edges if edge.op in SIGN_INS]


def test_one_login_is_one_connection_and_reaches_its_whole_session(graph, log, lines):
    sign_in(log, 700, 9)
    report(log, "USER_START", 720, "PAM:session_open", session=9, peer="127.0.1.1", exe="/usr/bin/sudo")
    graph.load(lines)
    (socket,) = graph.find(f"ip:{PEER}")
    assert (socket.facts.account, socket.facts.auth_method) == (b"mira", "password")
    assert sign_ins(graph, f"ip:{PEER}") == [("login", "mira by password")]
    assert graph.effects(f"ip:{PEER}") == {PEER, "sshd 700", "sshd 705", "sudo 720"}
    assert not graph.find("ip:127.0.1.1")


@pytest.mark.parametrize("rules", [{"accept"}, {"accept", "clone"}, {"accept", "execve"}])
def test_two_logins_from_one_address_each_keep_their_accepted_connection(graph, log, lines, rules):
    log.rules, listener = rules, Task(50, exe="/usr/sbin/sshd", session=UNSET)
    for pid in (700, 800):
        log.accept(listener, 4, PEER, 40000 + pid)
        log.spawn(listener, pid, "/usr/sbin/sshd", "-R")
        sign_in(log, pid, pid)
    graph.load(lines)
    assert len(graph.find(f"ip:{PEER}")) == 2
    found = graph.trace("forward", f"ip:{PEER}")
    nodes = {node.id: node.facts for node in found.nodes}
    logins = {(nodes[it.source].remote_port, nodes[it.target].pid) for it in found.edges if it.op == "login"}
    assert logins == {(40700, 700), (40800, 800)}


def test_each_wrong_password_is_one_failure(graph, log, lines):
    for _ in range(3):
        report(log, "USER_AUTH", 700, "PAM:authentication", result="failed")
        report(log, "USER_LOGIN", 700, "login", result="failed")
    report(log, "USER_LOGIN", 710, "login", result="failed", peer="203.0.113.10")
    graph.load(lines)
    assert sign_ins(graph, f"ip:{PEER}") == [("login_failed", "mira by password")] * 3
    assert sign_ins(graph, "ip:203.0.113.10") == [("login_failed", "mira")]


def test_a_sign_in_without_a_peer_is_a_loop(graph, log, lines):
    report(log, "USER_AUTH", 700, "PAM:authentication", result="failed", peer="?", exe="/usr/bin/su")
    graph.load(lines)
    assert sign_ins(graph, "pid:700") == [("login_failed", "mira by password")]
    assert graph.facts("pid:700").account == b"mira"


def test_sshds_own_records_give_the_tuple_and_the_hosts_address(graph, log, lines):
    report(log, "CRYPTO_KEY_USER", 701, "destroy")
    report(log, "CRYPTO_SESSION", 700, "start", more="rport=5000 laddr=10.0.0.2 lport=22 ")
    sign_in(log, 700, 9)
    graph.load(lines)
    (socket,) = graph.find(f"ip:{PEER}")
    assert (socket.facts.remote_port, socket.facts.local_ip, socket.facts.local_port) == (5000, "10.0.0.2", 22)
    assert graph.store.runs()[0].writer.addresses == ("10.0.0.2",)


def test_a_login_gives_the_name_of_its_uid(graph, log, lines):
    sign_in(log, 700, 9)
    log.spawn(Task(705, session=9), 710, "/usr/bin/id")
    graph.load([line.replace(f"auid={UNSET} ses=9", "auid=1000 ses=9") for line in lines])
    assert graph.facts("exe:/usr/bin/id").user == b"mira"


def test_outside_any_login_sudo_follows_from_su_on_its_terminal_until_that_ends(graph, log, lines):
    def record(kind, pid, uid, message):
        log.records((kind, f"pid={pid} uid={uid} auid={UNSET} ses={UNSET} msg='{message} res=success'"))

    su = 'acct="mira" exe="/bin/su" hostname=? addr=? terminal=/dev/pts/1'
    record("USER_START", 700, 33, f"op=PAM:session_open {su}")
    record("USER_CMD", 710, 1000, 'cwd="/" cmd="id" terminal=pts/1')
    record("USER_CMD", 720, 1000, 'cwd="/" cmd="id" terminal=pts/2')
    record("USER_END", 700, 33, f"op=PAM:session_close {su}")
    record("USER_CMD", 730, 1000, 'cwd="/" cmd="id" terminal=pts/1')
    graph.load(lines)
    assert {node.facts.pid for node in graph.trace("forward", "pid:700").nodes} == {700, 710}
