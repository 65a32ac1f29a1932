"""Levels, and the rules that choose what is recorded."""

import mmap
import os
import socket
import time
from pathlib import Path

from ruling import apart, busybox, enact, run
from stagecraft import SECRET, await_tick, eventually, finish, in_turn, metrics, scene, secret, sh, start


def do_a_bit_of_everything():
    def work():
        Path("out").write_bytes(Path("secret").read_bytes())
        Path("out").rename("moved")
        Path("moved").unlink()
        reading, writing = os.pipe()
        os.write(writing, b"x")
        os.read(reading, 1)
        with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
            client.send(b"x")
            server.accept()[0].recv(1)
        os.setgid(5)
        return os.getpid()

    return apart(work)


@scene
def levels():
    pids = {}
    for level in "vital", "standard", "full":
        enact(f"level: {level}")
        pids[level] = do_a_bit_of_everything()
    return pids


@scene
def choosing():
    sh("mkdir -p cache/keep; touch cache/a cache/keep/a other")
    enact("""
        level: vital
        rules:
          - {name: quiet-user, who: {uid: 7}, then: ignore}
          - {name: cache, what: {file: {under: /srv/choosing/cache}}, then: ignore}
          - name: kept
            what: {file: {under: [/srv/choosing/cache/keep, /srv/choosing/secret], ops: read}}
            then: record
          - {name: probes, what: {connect: 127.0.0.9}, then: ignore}
          - {name: loud-user, who: {uid: 8}, then: record}
          - {name: modes, what: {set_mode: setgid}, then: record}
    """)

    def work():
        for name in "secret", "other", "cache/a", "cache/keep/a":
            os.pread(os.open(name, os.O_RDONLY), 1, 0)
        for address in "127.0.0.8", "127.0.0.9":
            socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", (address, 7000))
        return os.getpid()

    sh("for f in other cache/a cache/keep/a; do echo x >$f; done; chmod g+s other")
    return {uid: apart(work, uid) for uid in (6, 7, 8)}


@scene
def escalation():
    """A web server strays, with one child from before and one from after, which it does not wait for.

    Another strays under a rule that lasts a second, and its orphan acts when that is over.
    """
    server = busybox("nginx")
    sh("for f in before child orphan lure late bystander; do echo x >$f; done; mkfifo go orphaned over finished")
    enact(f"""
        level: vital
        rules:
          - name: strays
            who: {{exe: {server}}}
            what: {{file: {{under: /srv/escalation/secret}}}}
            then: escalate
            for: 1h
          - {{name: briefly, what: {{file: {{under: /srv/escalation/lure}}}}, then: escalate, for: 1s}}
          - {{name: shells, who: {{exe: /usr/bin/dash, child_of: {server}}}, then: alert}}
    """)
    script = """
        read x <before; (read x <go; read x <child) & older=$!
        read x <secret; echo >go; wait $older
        /usr/bin/dash -c '(read x <orphaned; read x <orphan; echo >finished) &'
    """
    assert run(server, "sh", "-c", script) == 0
    Path("bystander").read_bytes()
    Path("orphaned").write_text("\n")
    Path("finished").read_text()

    assert run(server, "sh", "-c", "read x <lure; (read x <over; read x <late; echo >finished) &") == 0
    time.sleep(1)
    Path("over").write_text("\n")
    Path("finished").read_text()


@scene
def escalated_with_a_mapping():
    Path("out").write_bytes(bytes(len(SECRET)))
    enact(f"level: vital\nrules: [{{name: reads, what: {{file: {{under: {Path.cwd()}/secret}}}}, then: escalate}}]")

    def work():
        memory = mmap.mmap(os.open("out", os.O_RDWR), 0)
        memory[:] = secret()

    finish(start(work))


@scene
def hidden_no_longer():
    """Each file is read while that is hidden, and again through the same descriptor right after something changed."""
    sh("mkdir kept; echo x | tee hidden escalated other_user moved linked reloaded lure >/dev/null; ln linked kept")
    rules = """
        level: vital
        rules:
          - {name: kept, what: {file: {under: /srv/hidden_no_longer/kept}}, then: record}
          - {name: loud-user, who: {euid: 8}, then: record}
          - {name: briefly, what: {file: {under: /srv/hidden_no_longer/lure}}, then: escalate, for: 1s}
    """
    enact(rules)

    def read_around(name, change):
        def work():
            file = os.open(name, os.O_RDONLY)
            os.pread(file, 1, 0)
            change()
            os.pread(file, 1, 0)

        finish(start(work))

    read_around("hidden", lambda: None)
    read_around("escalated", Path("lure").read_bytes)
    read_around("other_user", lambda: os.seteuid(8))
    read_around("moved", lambda: Path("moved").rename("kept/moved"))
    read_around("linked", Path("kept/linked").read_bytes)
    read_around("reloaded", lambda: enact(""))


@scene
def alerting():
    """Returns the pid behind each change. A rule that denies brings the hooks that the alert otherwise does without."""
    alert = (
        "{{name: changes, what: {{file: {{under: [{0}/in, {0}/one], except: {0}/in/free, ops: write}}}}, then: alert}}"
    )
    denial = ", {name: other, what: {file: {under: /srv/alerting/secret}}, then: deny}"

    def play_in(folder, more):
        sh(f"""
            mkdir -p {folder}/in/{{free,deep}} {folder}/arriving; cd {folder}
            for f in in/{{a,b,c,d,e,linked,leaving,free/a,deep/a}} arriving/a one outside; do echo x >$f; done
            ln in/linked link
        """)
        os.chdir(folder)
        older = os.open("in/a", os.O_RDWR)
        enact(f"rules: [{alert.format(folder)}{more}]")

        def append(name):
            return lambda: os.write(os.open(name, os.O_WRONLY | os.O_APPEND), b"y")

        changes = {
            "ok_outside": append("outside"),
            "ok_excepted": append("in/free/a"),
            "ok_read": Path("in/a").read_bytes,
            "ok_before_it_arrives": append("arriving/a"),
            "arrive": lambda: Path("arriving").rename("in/arrived"),
            "arrived": append("in/arrived/a"),
            "single_file": append("one"),
            "deep": append("in/deep/a"),
            "older_link": append("link"),
            "leave": lambda: Path("in/leaving").rename("left"),
            "left": append("left"),
            "open": lambda: os.open("in/b", os.O_WRONLY),
            "older_descriptor": lambda: os.write(older, b"y"),
            "mapping": lambda: mmap.mmap(older, 1),
            "sendfile": lambda: os.sendfile(older, os.open("outside", os.O_RDONLY), 0, 1),
            "create": lambda: os.open("in/new", os.O_CREAT | os.O_RDONLY),
            "fifo": lambda: os.mkfifo("in/fifo"),
            "mkdir": Path("in/folder").mkdir,
            "unlink": Path("in/c").unlink,
            "chmod": lambda: Path("in/d").chmod(0o600),
            "truncate": lambda: os.truncate("in/e", 0),
        }
        return dict(zip(changes, in_turn(*changes.values()), strict=True))

    return {"alone": play_in("/srv/alerting/alone", ""), "hooked": play_in("/srv/alerting/hooked", denial)}


@scene
def measuring():
    sh("mkdir conf; echo one >conf/site; echo other >conf/unread")
    enact("level: vital\nrules: [{name: settings, what: {file: {under: /srv/measuring/conf}}, then: measure}]")
    for text in "one\n", "two\n":
        Path("conf/site").write_text(text)
        Path("conf/site").read_text()
        await_tick()


@scene
def budget():
    """Ends once the daemon has nothing more to write about the flood."""
    enact("cpu_budget: 1%")
    stop = Path("stop")

    def flood():
        while not stop.exists():
            Path("file").touch()
            Path("file").unlink()

    def is_calm():
        """Above vital, 500 turns alone make 1000 records."""
        before = metrics()["records_produced_total"]
        sh("/opt/helper churn 500")
        return await_tick()["records_produced_total"] - before < 1000

    flooding = start(flood)
    eventually(is_calm)
    stop.touch()
    finish(flooding)
    enact("")
