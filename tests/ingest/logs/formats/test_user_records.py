"""Each form of an audit log gives the same sign-in, the same command of sudo's and the same rule key."""

import json

import pytest

LOGIN = "op=PAM:session_open acct={0}mira{0} exe={0}/usr/sbin/sshd{0} addr=203.0.113.9 terminal=ssh res=success"
COMMAND = "dd if=/tmp/a of=/tmp/b"
SUDO = f'cwd="/" cmd={COMMAND.encode().hex().upper()} terminal=pts/0 res=success'
CALL = "success=yes exit=0 a0=0 a1=0 a2=0 a3=0 items=0 ppid=1 pid=730 uid=0 comm={0}id{0} exe={0}/bin/id{0} key={0}k{0}"


def raw():
    records = [
        ("USER_START", f"pid=700 uid=0 ses=9 msg='{LOGIN.format(chr(34))}'"),
        ("USER_CMD", f"pid=720 uid=0 ses=9 msg='{SUDO}'"),
        ("SYSCALL", f"arch=c000003e syscall=59 {CALL.format(chr(34))}"),
    ]
    return [f"type={kind} msg=audit(1768991640.000:{n}): {body}\n" for n, (kind, body) in enumerate(records, 1)]


def interpreted():
    records = [
        ("USER_START", f"pid=700 uid=root ses=9 msg='{LOGIN.format('')}'"),
        ("USER_CMD", f"pid=720 uid=root ses=9 msg='cwd=/ cmd={COMMAND} terminal=pts/0 res=success'"),
        ("SYSCALL", f"arch=x86_64 syscall=execve {CALL.format('')}"),
    ]
    return [f"type={it} msg=audit(01/21/2026 10:34:00.000:{n}) : {body}\n" for n, (it, body) in enumerate(records, 1)]


def laurel():
    call = {"arch": "0xc000003e", "syscall": 59, "success": "yes", "exit": 0, "pid": 730, "exe": "/bin/id", "key": "k"}
    command = {"cwd": "/", "cmd": COMMAND, "res": "success"}
    return [
        {"ID": "1768991640.000:1", "USER_START": [{"pid": 700, "ses": 9, "msg": LOGIN.format(chr(34))}]},
        {"ID": "1768991640.000:2", "USER_CMD": [{"pid": 720, "ses": 9, "msg": command}]},
        {"ID": "1768991640.000:3", "SYSCALL": call},
    ]


def auditbeat():
    def event(serial, kind, pid, exe, data, **more):
        audit = {"sequence": serial, "message_type": kind, "result": "success", "session": "9", "data": data}
        process = {"pid": pid, "executable": exe}
        return json.dumps({"@timestamp": "2026-01-21T10:34:00Z", "auditd": audit, "process": process, **more}) + "\n"

    return [
        event(1, "user_start", 700, "/usr/sbin/sshd", {"acct": "mira"}, source={"ip": "203.0.113.9"}),
        event(2, "user_cmd", 720, None, {"cmd": COMMAND}),
        event(3, "syscall", 730, "/bin/id", {"syscall": "execve"}, tags=["k", "beats_input_raw_event"]),
    ]


@pytest.mark.parametrize("form", [raw, interpreted, laurel, auditbeat])
def test_each_form_gives_the_sign_in_the_command_and_the_key(graph, form):
    graph.load(form())
    assert graph.facts("ip:203.0.113.9").account == b"mira"
    assert "/tmp/b" in graph.effects("ip:203.0.113.9")
    assert graph.facts("pid:730").audit_keys == ["k"]
