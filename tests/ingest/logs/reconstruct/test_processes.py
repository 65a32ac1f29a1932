from dataclasses import replace

import pytest

from backtrail_ingest.logs.audit.ordering import WINDOW
from backtrail_ingest.logs.reconstruct import files, processes
from bench.logs.writer import UNSET, Task

EXEC_ONLY = {"execve"}


@pytest.mark.parametrize("rules", [None, EXEC_ONLY])
def test_a_process_has_its_facts_and_its_ancestors(graph, log, lines, rules):
    log.rules = rules
    sudo = log.spawn(Task(100, 0), 200, "/usr/bin/sudo", "tail", "a b")
    log.spawn(sudo, 201, "/usr/bin/tail", "a b")
    log.spawn(Task(300), 301, "/usr/sbin/iptables")
    graph.load(lines)
    facts = graph.facts("pid:201")
    assert (facts.exe, facts.argv, facts.cwd) == (b"/usr/bin/tail", [b"tail", b"a b"], b"/home/user")
    assert (facts.uid, facts.login_uid, facts.session, facts.ppid) == (1000, 1000, 1, 200)
    assert {"sudo 200", "/usr/bin/tail"} < graph.causes("pid:201")
    assert "tail 201" in graph.effects("pid:100")
    assert "iptables 301" not in graph.effects("pid:100")
    forks = [edge for edge in graph.trace("backward", "pid:201").edges if edge.op == "fork"]
    assert {edge.inferred for edge in forks} == {rules is not None}


def test_an_exit_is_recorded(graph, log, lines):
    log.exit(log.spawn(Task(100), 200, "/usr/bin/false"), 1)
    graph.load(lines)
    facts = graph.facts("exe:/usr/bin/false")
    assert (facts.exit_code, facts.ended // 10**6) == (1, log.time)


@pytest.mark.parametrize("rules", [None, EXEC_ONLY, {"execve", "clone"}])
def test_a_reused_pid_is_another_process(graph, log, lines, rules):
    log.rules = rules
    log.exit(log.spawn(Task(100), 500, "/usr/bin/curl"))
    log.spawn(Task(200, exe="/usr/sbin/cron"), 500, "/usr/bin/id")
    graph.load(lines)
    assert not {"curl 500", "bash 100", "? 100"} & graph.causes("exe:/usr/bin/id")


def test_a_pid_reused_under_one_parent_is_told_by_the_pids_starting_over(graph, log, lines):
    log.rules = EXEC_ONLY
    for pid, exe in ((500, "/usr/bin/curl"), (32000, "/usr/bin/ls"), (300, "/usr/bin/ls"), (500, "/usr/bin/id")):
        log.spawn(Task(100), pid, exe)
    graph.load(lines)
    assert "curl 500" not in graph.causes("exe:/usr/bin/id")


def test_a_second_exec_continues_the_process(graph, log, lines):
    log.rules = EXEC_ONLY
    log.execute(log.spawn(Task(100), 500, "/usr/bin/env", "id"), "/usr/bin/id")
    graph.load(lines)
    assert "env 500" in graph.causes("exe:/usr/bin/id")


@pytest.mark.parametrize("call", ["clone", "clone3"])
def test_an_orphan_keeps_the_parent_that_forked_it(graph, log, lines, call):
    parent = log.spawn(Task(100, 0), 200, "/tmp/dropper")
    log.call(parent, call, 201, (0x1200011,))
    log.exit(parent)
    log.execute(replace(parent, pid=201, ppid=1), "/tmp/implant")
    graph.load(lines)
    assert "dropper 200" in graph.causes("exe:/tmp/implant")
    assert not graph.find("pid:1")


def test_a_child_that_is_logged_before_its_fork_is_one_process(graph, log, lines):
    parent = Task(100, 0)
    log.open(parent, "/tmp/out", 1, 0x241)
    child = log.execute(replace(parent, pid=200, ppid=100), "/usr/bin/id")
    log.call(parent, "vfork", 200, ())
    log.write(child, 1)
    graph.load(lines)
    assert len(graph.find("pid:200")) == 1
    assert "id 200" in graph.causes("file:/tmp/out")
    assert not any(edge.inferred for edge in graph.trace("backward", "pid:200").edges if edge.op == "fork")


@pytest.mark.parametrize(("call", "flags"), [("clone", 0x3D0F00), ("clone3", 0x7FFE46D1E8B0)])
def test_a_thread_is_no_process(graph, log, lines, call, flags):
    log.call(Task(100), call, 101, (flags,))
    graph.load(lines)
    assert not graph.find("pid:101")


@pytest.mark.parametrize("vim_first", [True, False])
@pytest.mark.parametrize("vim_parent", [1, 50])
def test_a_fork_in_a_container_returns_a_pid_that_is_not_the_hosts(graph, log, lines, vim_first, vim_parent):
    vim, server = Task(369, vim_parent, "/usr/bin/vim", session=7), Task(2493, 2439, "/usr/sbin/vsftpd")
    if vim_first:
        log.open(vim, "/etc/motd", 3)
    log.call(server, "clone", 369, (0x1200011,))
    log.execute(replace(server, pid=3179, ppid=2493), "/usr/bin/ls")
    log.open(vim, "/etc/hosts", 3)
    graph.load(lines)
    assert {label for label in graph.effects("pid:2493") if label.endswith((" 369", " 3179"))} == {
        "vsftpd 3179",
        "ls 3179",
    }
    assert [node.facts.exe for node in graph.find("pid:369")] == [b"/usr/bin/vim"]


def test_an_exec_that_was_not_logged_is_inferred(graph, log, lines):
    log.open(task := Task(200), "/etc/hosts", 3)
    log.open(replace(task, exe="/usr/bin/curl"), "/etc/passwd", 3)
    graph.load(lines)
    assert [edge.inferred for edge in graph.trace("backward", "exe:/usr/bin/curl").edges if edge.op == "exec"] == [True]


def test_a_failed_exec_starts_nothing(graph, log, lines):
    log.call(Task(200), "execve", -2, ())
    graph.load(lines)
    assert [node.facts.started for node in graph.find("pid:200")] == [None]


def test_a_process_older_than_the_log_owes_nothing_to_what_its_parent_did_in_it(graph, log, lines):
    parent = Task(100, 0)
    log.open(parent, "/tmp/secret", 3)
    log.fork(parent, 300)
    log.open(Task(200, 100, "/usr/bin/vim"), "/etc/hosts", 3)
    graph.load([lines[1].replace(":1002)", ":1000)"), *lines[::2]])
    assert "bash 100" in graph.causes("pid:200")
    assert "/tmp/secret" not in graph.causes("pid:200")


def test_a_login_ties_its_commands_to_its_address_across_an_unlogged_fork(graph, log, lines):
    log.rules = EXEC_ONLY
    log.spawn(Task(700, exe="/usr/sbin/sshd", session=UNSET), 800, "/usr/sbin/sshd", "-R")
    log.records(("LOGIN", f"pid=800 uid=0 old-auid={UNSET} auid=1000 tty=(none) old-ses={UNSET} ses=9 res=1"))
    message = 'op=PAM:session_open acct="bob" exe="/usr/sbin/sshd" hostname=? addr=203.0.113.9 res=success'
    log.records(("USER_START", f"pid=800 uid=0 auid=1000 ses=9 msg='{message}'"))
    log.spawn(Task(801, session=9), 802, "/usr/bin/bash")
    log.spawn(Task(900, session=4), 901, "/usr/bin/id")
    graph.load(lines)
    assert "bash 802" in graph.effects("ip:203.0.113.9")
    assert "id 901" not in graph.effects("ip:203.0.113.9")


def test_a_signal_reaches_its_target_but_a_probe_does_not(graph, log, lines):
    log.spawn(Task(100), 200, "/usr/bin/sleep")
    log.call(Task(300, exe="/usr/bin/ps"), "kill", 0, (200, 0))
    log.call(Task(400, exe="/usr/bin/kill"), "kill", 0, (200, 9))
    graph.load(lines)
    assert [edge.detail for edge in graph.trace("backward", "pid:200").edges if edge.op == "signal"] == ["SIGKILL"]


def test_a_target_that_the_kernel_names_is_a_process(graph, log, lines):
    log.call(Task(100, exe="/usr/bin/strace"), "ptrace", 0, (0x4206, 7), ("OBJ_PID", 'opid=200 ouid=0 ocomm="sleep"'))
    graph.load(lines)
    assert graph.effects("pid:100") == {"strace 100", "sleep 200"}


def test_a_vfork_that_returns_much_later_makes_no_second_child(graph, log, lines):
    log.open(child := log.execute(Task(200, 100), "/usr/bin/id"), "/etc/hosts", 3)
    began = log.time - 1
    for _ in range(3 * WINDOW):
        log.close(Task(300), 3)
    log.call(Task(100), "vfork", 200, (), began=began)
    log.open(child, "/etc/passwd", 3)
    graph.load(lines)
    assert len(graph.find("pid:200")) == 1


@pytest.mark.parametrize(
    ("exe", "session", "address", "processes"),
    [("sshd", 9, "203.0.113.9", 1), ("cron", 9, "?", 2), ("sshd", 12, "?", 2), ("sshd", 9, "203.0.113.10", 2)],
)
def test_with_no_rules_a_reused_pid_is_told_by_what_pam_logs(graph, log, lines, exe, session, address, processes):
    for told in (("sshd", 9, "203.0.113.9"), (exe, session, address)):
        body = "pid=800 uid=0 auid=1000 ses={1} msg='op=login exe=\"/usr/sbin/{0}\" addr={2} res=success'"
        log.records(("USER_START", body.format(*told)))
        log.time += 3_600_000
    graph.load(lines)
    assert [node.facts.parent for node in graph.find("pid:800")] == [None] * processes


@pytest.mark.parametrize("second_child_first", [False, True])
def test_each_child_in_a_container_gets_the_descriptors_of_its_own_fork(graph, log, lines, second_child_first):
    shell = Task(2000)
    for result, path in ((31, "/tmp/a"), (32, "/tmp/b")):
        log.open(shell, path, 1, 0x241)
        log.call(shell, "clone", result, (0x1200011,))
    for pid in (2002, 2001) if second_child_first else (2001, 2002):
        log.write(replace(shell, pid=pid, ppid=2000), 1)
    graph.load(lines)
    assert (graph.effects("pid:2001"), graph.effects("pid:2002")) == ({"bash 2001", "/tmp/a"}, {"bash 2002", "/tmp/b"})


def test_a_vfork_in_a_container_is_not_taken_for_the_next_childs(graph, log, lines):
    server = Task(2000, exe="/usr/bin/app")
    for pid in (2001, 2002):
        log.accept(server, 4, f"192.0.2.{pid - 2000}", 5000)
        began = log.time
        log.execute(replace(server, pid=pid, ppid=2000), "/usr/bin/id")
        log.call(server, "vfork", pid - 1970, (), began=began)
    graph.load(lines)
    assert "192.0.2.2:5000" in graph.causes("pid:2002")
    assert "192.0.2.2:5000" not in graph.causes("pid:2001")


def test_a_process_has_the_keys_of_the_rules_that_it_matched(graph, log, lines):
    log.open(log.spawn(Task(100), 200, "/usr/bin/id"), "/etc/passwd", 3)
    keys = ['"fork"', '"exec"', b"identity\x01read".hex()]
    graph.load([line.replace("key=(null)", f"key={key}") for line, key in zip(lines, keys, strict=True)])
    assert graph.facts("exe:/usr/bin/id").audit_keys == ["exec", "identity", "read"]


def test_an_idle_implant_and_its_file_outlast_a_flood_of_ordinary_commands(graph, log, lines, monkeypatch):
    monkeypatch.setattr(processes, "_MAX_PROCESSES", 40)
    monkeypatch.setattr(files, "_MAX_FILES", 40)
    log.rules = {"execve"}
    log.spawn(Task(100), 200, "/usr/bin/curl", "-o", "/tmp/x", "http://192.0.2.7/x")
    implant = log.spawn(Task(100), 201, "/tmp/x")
    for number in range(200):
        log.spawn(Task(100), 300 + 2 * number, "/usr/bin/cat", f"/srv/{number}")
    log.spawn(implant, 900, "/usr/bin/id")
    log.spawn(Task(100), 910, "/tmp/x")
    graph.load(lines)
    assert {"x 201", "curl 200"} <= graph.causes("pid:900")
    assert "curl 200" in graph.causes("pid:910")
