"""Users' monitors, over the socket. A scene returns the bytes that each was sent, in hex."""

import json
import os
import select
import socket
import struct
import time
from pathlib import Path

from ruling import MONITOR_SOCKET, USER, apart, become, busybox, enact, result, run
from stagecraft import Cue, await_state, checked, eventually, finish, libc, scene, sh, start

PR_SET_DUMPABLE = 4
NET_RAW = struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0)


def as_user(action, uid=USER):
    """Changing user leaves a process undumpable until its next exec."""

    def act():
        become(uid)
        checked(libc.prctl(PR_SET_DUMPABLE, 1))
        return action()

    return act


class Monitor:
    def __init__(self, line=None, **request):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(MONITOR_SOCKET)
        self.socket.send((line or json.dumps(request)).encode() + b"\n")
        self.first = self.socket.recv(4, socket.MSG_WAITALL)
        self.first += self.socket.recv(int.from_bytes(self.first, "little"), socket.MSG_WAITALL)

    def rest(self):
        self.socket.shutdown(socket.SHUT_WR)
        return (self.first + self.socket.makefile("rb").read()).hex()


def watch(action, **request):
    """Watches a child that does the action, and reads nothing until it has ended."""
    go = Cue()
    pid = start(lambda: (go.wait(), action()))
    monitor = Monitor(pid=pid, **request)
    go.give()
    finish(pid)
    return monitor.rest()


def opening(name):
    os.close(os.open(name, os.O_RDONLY))


def under(path):
    return [{"name": "here", "what": {"file": {"under": str(Path(path).resolve())}}, "then": "record"}]


@scene
def monitored_command():
    enact("level: vital")
    sh("chmod 777 .; mkfifo -m 666 done")
    shell = busybox("shell")

    def work():
        file = os.open("file", os.O_RDWR | os.O_CREAT)
        os.write(file, b"0123456789")
        os.preadv(file, [bytearray(3), bytearray(3)], 1)
        os.sendfile(os.open("/dev/null", os.O_WRONLY), file, 0, 1)
        result(lambda: socket.socket().connect(("127.0.0.1", 7009)))
        Path("file").rename("moved")
        run(shell, "sh", "-c", "exit 3")

    def orphan():
        run(shell, "sh", "-c", "(read x <done; : <secret; echo >done) &")
        Path("done").write_text("\n")
        Path("done").read_text()

    fields = ["path", "detail", "size", "data"]
    return apart(
        as_user(
            lambda: {
                "everything": watch(work, fields=fields, data=4),
                "orphan": watch(orphan, rules=under("secret"), events="open", fields=["rule", "path"]),
            }
        )
    )


@scene
def dark_processes():
    names = "plain", "setuid", "setgid", "capable", "undumpable", "back", "foreign"
    sh(f"mkdir seen; cd seen; touch {' '.join(names)}; cd ..; install -m 4755 /usr/bin/cat setuid")
    sh("install -m 2755 /usr/bin/cat setgid; cp /usr/bin/cat capable; cp /usr/bin/cat plain")
    os.setxattr("capable", "security.capability", NET_RAW)
    ready, done = Cue(), Cue()

    def work():
        for name in names[:4]:
            assert run(f"./{name}", f"seen/{name}") == 0
        for dumpable, name in enumerate(("undumpable", "back")):
            checked(libc.prctl(PR_SET_DUMPABLE, dumpable))
            opening(f"seen/{name}")

    def watch_all():
        monitor = Monitor(rules=under("seen"), events="open", fields="path")
        ready.give()
        done.wait()
        opening("seen/plain")
        finish(start(work))
        return monitor.rest()

    foreigner = start(as_user(lambda: (ready.wait(), opening("seen/foreign"), done.give()), USER + 1))
    seen = apart(as_user(watch_all))
    finish(foreigner)
    return seen


@scene
def hiding_command():
    sh("mkdir seen; touch seen/{undumpable,child,privileged,dropped}; install -m 4755 /opt/helper setuid")

    def hide():
        checked(libc.prctl(PR_SET_DUMPABLE, 0))
        opening("seen/undumpable")
        finish(start(lambda: opening("seen/child")))
        checked(libc.prctl(PR_SET_DUMPABLE, 1))

    def become_root(*arguments):
        return lambda: os.execv("setuid", ["helper", *arguments])

    def watch_each():
        opens = {"rules": under("seen"), "events": "open", "fields": "path"}
        return {
            "undumpable": watch(hide, **opens),
            "dropping": watch(become_root("drop"), **opens),
            "staying_root": watch(become_root("open", "1"), events="exit", fields="detail"),
        }

    return apart(as_user(watch_each))


@scene
def roots_monitors():
    """One watches a command that changes user, and one a web server's workers outside their document root."""
    sh("mkdir site; touch site/page")
    strays = {"file": {"under": "/srv/roots_monitors", "except": "/srv/roots_monitors/site"}}
    request = {"events": "open", "fields": "path"}

    def serve():
        become(33)
        opening("site/page")
        opening("secret")

    command = watch(serve, rules=under("."), **request)
    monitor = Monitor(rules=[{"name": "a", "who": {"uid": "www-data"}, "what": strays, "then": "record"}], **request)
    opening("secret")
    finish(start(serve))
    return {"command": command, "workers": monitor.rest()}


@scene
def waiting_monitors():
    def paused_flood(count):
        go = Cue()
        pid = start(lambda: (go.wait(), os.execv("/opt/helper", ["helper", "open", str(count)])))
        monitor = Monitor(pid=pid, rules=under("secret"), events="open", fields="pid", when_behind="wait")
        go.give()
        eventually(lambda: is_held(pid))
        return pid, monitor

    def is_held(pid):
        """A process is also stopped for a moment whenever the daemon is behind."""
        await_state(pid, "T")
        switches = Path(f"/proc/{pid}/status").read_text()
        time.sleep(0.3)
        return Path(f"/proc/{pid}/status").read_text() == switches

    def catch_up():
        pid, monitor = paused_flood(60_000)
        ended = os.pidfd_open(pid)
        while ended not in select.select([ended, monitor.socket], [], [])[0]:
            monitor.first += monitor.socket.recv(1 << 20)
        finish(pid)
        return monitor.rest()

    def leave():
        pid, monitor = paused_flood(30_000)
        monitor.socket.close()
        return os.waitpid(pid, 0)[1]

    return apart(as_user(lambda: {"caught_up": catch_up(), "released": leave()}))


@scene
def slow_monitors():
    sh("chmod 777 .")
    count = 6000
    request = {"rules": under("secret"), "events": "open", "fields": ["time", "pid", "thread", "rule", "path"]}

    def flood():
        endings = [result(lambda: opening("secret")) for _ in range(count)]
        Path("endings").write_text(json.dumps({ending: endings.count(ending) for ending in set(endings)}))

    def twice():
        return {
            choice: [watch(flood, when_behind=choice, **request), json.loads(Path("endings").read_text())]
            for choice in ("lose", "refuse")
        }

    return apart(as_user(twice))


@scene
def monitors_of_monitors():
    """Both ask for all of the user's processes. Each opens a file, and so does a process that is no monitor."""
    sh("mkdir seen; touch seen/{older,newer,other}")
    request = {"rules": under("seen"), "events": "open", "fields": "path", "delivery": "immediate"}
    ready, opened = Cue(), Cue()

    def newer():
        monitor = Monitor(**request)
        ready.give()
        opened.wait()
        opening("seen/newer")
        finish(start(lambda: opening("seen/other")))
        return monitor.rest()

    def older():
        monitor = Monitor(**request)
        reading, writing = os.pipe()
        pid = start(lambda: os.write(writing, newer().encode()))
        ready.wait()
        opening("seen/older")
        opened.give()
        finish(pid)
        return {"newer": os.read(reading, 9999).decode(), "older": monitor.rest()}

    return apart(as_user(older))


@scene
def refused_monitors():
    sh("mkdir -m 700 private; ln -s ../secret private/link")

    def ask():
        asked = {
            "bad_field": Monitor(fields="colour"),
            "deny": Monitor(rules=[{"name": "a", "what": {"listen": "any"}, "then": "deny"}]),
            "dots": Monitor(rules=[{"name": "a", "what": {"file": {"under": "/root/../etc"}}, "then": "record"}]),
            "long": Monitor("[" * 9000),
            "foreign_pid": Monitor(pid=1),
            "no_pid": Monitor(pid=4_000_000),
            "wait_for_all": Monitor(when_behind="wait"),
            "no_user": Monitor(rules=[{"name": "a", "who": {"uid": "nemo"}, "then": "record"}]),
            "forbidden_event": Monitor(events="chown"),
            "narrowed": Monitor(events=["chown", "exit"], fields="data", data=4000),
            "second": Monitor(events="exit"),
        }
        third = socket.socket(socket.AF_UNIX)
        third.connect(MONITOR_SOCKET)
        return {name: monitor.first.hex() for name, monitor in asked.items()} | {"third": third.recv(999).hex()}

    def intrude():
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(MONITOR_SOCKET)
            return client.recv(999).hex()

    link = [{"name": "a", "what": {"file": {"under": "/srv/refused_monitors/private/link"}}, "then": "record"}]
    through_a_link = apart(as_user(lambda: watch(lambda: opening("secret"), rules=link)))
    return apart(as_user(ask)) | {"other_user": apart(intrude, USER + 2), "through_a_link": through_a_link}
