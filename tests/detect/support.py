"""A host with a web server, sshd and cron, on which a test stages commands."""

import shlex

from backtrail_detect.incidents.incident import load_incidents
from backtrail_detect.review import review, try_rules
from backtrail_detect.rules.catalog import rules_in_force
from tests.support.scene import Scene

INTRUDER, ADMIN = "203.0.113.66", "192.0.2.10"
ROOT = {"uid": 0, "euid": 0}

_INHERITED = ("uid", "euid", "login_uid", "session", "container", "cwd")


class Machine(Scene):
    def __init__(self, host="web1", address="10.0.0.5", **fields):
        super().__init__(host, **fields)
        self.address = address
        self.init = self.process("/usr/lib/systemd/systemd", pid=1, **ROOT)
        self.nginx = self.run(self.init, "/usr/sbin/nginx", uid=33, euid=33)
        self.sshd, self.cron = self.run(self.init, "/usr/sbin/sshd"), self.run(self.init, "/usr/sbin/cron")

    def run(self, parent, command, **facts):
        """Starts a program, which inherits its parent's credentials."""
        program, *arguments = shlex.split(command) if isinstance(command, str) else command
        inherited = {name: value for name, value in self._facts[parent].items() if name in _INHERITED}
        return self.spawn(parent, program if "/" in program else f"/usr/bin/{program}", *arguments, **inherited | facts)

    def shell(self, parent, script, **facts):
        return self.run(parent, ["sh", "-c", script], **facts)

    def sudo(self, parent, command):
        return self.run(self.run(parent, f"sudo {command}", euid=0), command, **ROOT)

    def arrive(self, server, client, port, client_port=None):
        self.wait(1)
        return self.accept(server, (self.address, port), (client, client_port or next(self._keys)))

    def request(self, script, client=INTRUDER):
        """Returns the shell that the web server starts for a request."""
        self.entry = self.arrive(self.nginx, client, 80)
        return self.shell(self.nginx, script)

    def login(self, client=ADMIN, uid=1000, client_port=None):
        """Returns the shell of a new session."""
        child = self.fork(self.sshd)
        self.entry = self.arrive(child, client, 22, client_port)
        self.describe(self.entry, account=b"ann")
        self.flow("login", self.entry, child)
        shell = self.run(child, "bash", uid=uid, euid=uid, login_uid=uid, session=next(self._keys))
        self.describe(shell, argv=[b"-bash"])
        self._facts[shell]["argv"] = [b"-bash"]
        return shell

    def fail_logins(self, client, count):
        for _ in range(count):
            child = self.fork(self.sshd)
            self.flow("login_failed", self.arrive(child, client, 22), child)

    def job(self, script):
        self.wait(1)
        return self.shell(self.fork(self.cron), script)

    def container(self, command):
        return self.run(self.run(self.init, "containerd-shim-runc-v2"), command, container="c0ffee" * 4)

    def call(self, process, peer=INTRUDER, port=80, **facts):
        socket = self.connect(process, (self.address, next(self._keys)), (peer, port), **facts)
        self.write(process, socket)
        self.read(process, socket)
        return socket

    def piped(self, writer, reader):
        pipe = self.pipe()
        self.write(writer, pipe)
        self.read(reader, pipe)
        return reader

    def download(self, parent, path, program="curl"):
        fetcher = self.run(parent, f"{program} -o {path} http://files.example/x")
        self.call(fetcher)
        return self.create(fetcher, path)

    def execute(self, parent, path, file=None):
        process = self.run(parent, [path])
        self.flow("load", file or self.file(path), process)
        return process

    def cat(self, parent, path, program="cat"):
        process = self.run(parent, [program, path])
        self.read(process, self.file(path))
        return process


def matches(store, *machines):
    """Returns the severity of each built-in rule that matches."""
    for machine in machines:
        machine.into(store)
    return {series.rule.name: series.rule.severity for series in try_rules(store, rules_in_force(store.metadata))}


def incidents(store, *machines):
    for machine in machines:
        machine.into(store)
    review(store)
    return load_incidents(store)


def rules_of(incident):
    return {sighting.series.rule.name for sighting in incident.sightings}
