"""A process as rules see it, with its origin: the server, login or job that started its tree.

Init, cron, sshd, container runtimes, servers and other daemons start trees that have nothing to do with each other.
They are called daemons here, and the first process below one is a root.
"""

import posixpath
import re
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from backtrail_detect.events.invocation import Invocation, elevated_command, invocation
from backtrail_detect.model import HOUR, OriginKind
from backtrail_graph.linux.places import Role, place_of
from backtrail_graph.model.index_keys import Key
from backtrail_graph.model.text import decode_escaped
from backtrail_graph.model.types import TIME_MAX, Direction, Edge, Node
from backtrail_graph.store import Window
from backtrail_graph.tracking.lineage import NO_LOGIN
from backtrail_graph.tracking.reader import Reader

_DAEMON_ROLES = {
    "container-runtime": OriginKind.CONTAINER,
    "login-server": OriginKind.LOGIN,
    "scheduler": OriginKind.JOB,
    "supervisor": OriginKind.JOB,
}
_WITHOUT_A_PERSON = (OriginKind.JOB, OriginKind.SERVICE, OriginKind.UNKNOWN)
_NEVER_DAEMONS = frozenset({"shell", "relay", "elevator", "package-manager", "fetcher", "remote-shell"})
_MANAGERS = frozenset({"package-manager", "configuration-manager", "build-agent"})
_MARKS_OF_ANSIBLE = re.compile(r"/\.ansible/tmp/|/ansible-tmp-|echo BECOME-SUCCESS-| && sleep 0")
_BUILD_FOLDERS = re.compile(rb"/jenkins\w*/workspace/|/actions-runner/_work/")
_WEB_ACCOUNTS = (33, 48, b"www-data", b"apache", b"nginx", b"http", b"wwwrun", b"www", b"tomcat")
_AS_CRON_RUNS_IT = ("/bin/sh -c ", "/bin/bash -c ", "/usr/bin/sh -c ", "/usr/bin/bash -c ")  # sshd gives no path
_LOOPBACK = ("127.0.0.1", "::1")
_MOST_INPUTS = 300
_FEW_EDGES = 4
_MOST_ATTEMPTS = 10_000


class Origin(NamedTuple):
    kind: OriginKind
    root: "Process"
    managed: bool  # a package manager, configuration management or a build agent is at work above it
    contained: bool


class Processes:
    """Makes each process once, and reads its edges. It caches what it has read, so it serves one round of work."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self._known: dict[str, Process] = {}
        self._inflows: dict[str, int] = {}
        self._edges: dict[object, list[Edge]] = {}

    def load(self, ids: set[str]) -> None:
        """Reads these processes and their ancestors, a generation at a time."""
        seen: set[str] = set()
        while ids := ids - seen:
            seen |= ids
            ids = {node.facts.parent for node in self.reader.load(ids) if node.facts.parent}

    def get(self, node_id: str) -> "Process":
        """Returns the process. Its ancestors are made first and without recursion, since a line can be very long."""
        if node_id in self._known:
            return self._known[node_id]
        line: dict[str, Node] = {}
        above: str | None = node_id
        while above and above not in self._known and above not in line and (found := self.reader.load([above])):
            line[above], above = found[0], found[0].facts.parent
        previous = self._known.get(above or "")
        for node in reversed(line.values()):
            previous = self._known[node.id] = Process(self, node, previous)
        return self._known[node_id]

    def changed(self, nodes: Collection[str]) -> list[str]:
        """Returns those of the nodes into which anything in the record flowed. Most files are only ever read."""
        if unknown := [node for node in nodes if node not in self._inflows]:
            degrees = self.reader.store.degrees(Direction.BACKWARD, [Window(node) for node in unknown], 1)
            self._inflows |= zip(unknown, degrees, strict=True)
        return [node for node in nodes if self._inflows[node]]

    def is_changed(self, node: str) -> bool:
        return bool(self._inflows[node] if node in self._inflows else self.changed([node]))

    def edges(
        self, direction: Direction, node: str, ops: Collection[str], limit: int, until: int = TIME_MAX
    ) -> list[Edge]:
        """Returns up to `limit` of a node's edges: in-edges latest first, and out-edges earliest first."""
        key = direction, node, ops, limit, until
        if key not in self._edges:
            (self._edges[key],) = self.reader.store.edges(direction, [Window(node, high=until)], limit, ops=ops)
            self.reader.load(edge.far(direction) for edge in self._edges[key])
        return self._edges[key]

    def failed_logins(self, host: str, address: str, at: int) -> list[Edge]:
        """Returns an address's failed sign-ins in the hour of this time and the hour before, read once for all."""
        hour, store = at - at % HOUR, self.reader.store
        if (key := (host, address, hour)) not in self._edges:
            sockets = store.lookup(Key.IP, [address], _MOST_ATTEMPTS, hosts=[host], born_by=hour + HOUR)
            windows = [Window(it.id, low=hour - HOUR) for it in sockets if it.last_seen >= hour - HOUR]
            pages = store.edges(Direction.FORWARD, windows, _MOST_ATTEMPTS, ops=("login_failed",))
            self._edges[key] = [edge for page in pages for edge in page]
        return self._edges[key]


class Process:
    def __init__(self, processes: Processes, node: Node, previous: "Process | None") -> None:
        self.processes, self.node, self.facts = processes, node, node.facts
        self.previous = previous  # the image that forked or became this one
        self.invocation = self._invocation()
        self.roles = self.invocation.roles
        self.is_copy = previous is not None and _is_copy(node, previous.node)
        self.image: Process = previous.image if previous and self.is_copy else self  # the one that started its program
        self.origin = self._origin()

    @property
    def parent(self) -> "Process | None":
        """Returns the program that started this one, by a fork and an exec or by an exec alone."""
        return self.image.previous

    def line(self) -> Iterator["Process"]:
        """Yields this process and those above it, up to the root of its tree."""
        process: Process | None = self
        while process:
            yield process
            process = None if process is self.origin.root else process.previous

    @property
    def described(self) -> bool:
        return bool(self.invocation.program)

    @property
    def in_login(self) -> bool:
        return self.facts.session not in (None, NO_LOGIN) or self.facts.login_uid not in (None, NO_LOGIN)

    @property
    def privileged(self) -> bool:
        return 0 in (self.facts.uid, self.facts.euid)

    @cached_property
    def code_path(self) -> str:
        """Returns the path of its script, or else of its program."""
        script = self.invocation.script
        if not script or (self.facts.argv and b"-m" in self.facts.argv[1:3]):
            return decode_escaped(self.facts.exe or b"")
        return posixpath.normpath(posixpath.join(decode_escaped(self.facts.cwd or b""), script))

    @cached_property
    def changed_inputs(self) -> list[Edge]:
        """Returns its latest reads and loads of files and pipes to which the record shows a change."""
        inputs = self.processes.edges(Direction.BACKWARD, self.node.id, ("read", "load"), _MOST_INPUTS)
        changed = self.processes.changed({edge.source for edge in inputs})
        return [edge for edge in inputs if edge.source in changed]

    @cached_property
    def exposed(self) -> bool:
        """Returns whether it does a server's or a service account's work, where no person should be typing."""
        kind, root = self.origin.kind, self.origin.root
        # Any other daemon may be a server too. It counts as one where an account with no login hands a shell a command.
        commanded = (
            "shell" in root.roles and root.invocation.inline is not None and root.facts.uid and not root.in_login
        )
        for_service = kind in (OriginKind.SERVICE, OriginKind.UNKNOWN) and commanded
        return bool(kind is OriginKind.SERVER or for_service) and not (self.origin.managed or self.daemon)

    @cached_property
    def daemon(self) -> OriginKind | None:
        """Returns the origin that it gives to the processes that it starts, if those are unrelated to each other."""
        if self.is_copy:
            return self.image.daemon
        if self.facts.pid == 1:
            return OriginKind.JOB
        at_top = self.origin.root is self
        if not self.described:  # below a known process it is a subshell that left no record
            return OriginKind.UNKNOWN if at_top else None
        if _in_scratch(self.facts.exe) or (self.origin.kind is OriginKind.SERVER and not at_top):
            return None  # an intruder's own, whatever it is called
        if kind := next((kind for role, kind in _DAEMON_ROLES.items() if role in self.roles), None):
            return kind
        if self.roles & _NEVER_DAEMONS or self.invocation.inline is not None or self.invocation.reads_commands:
            return None
        unattended = not self.in_login and (at_top or not self.origin.managed)  # a start script may stand above it
        if "server" in self.roles or ("runtime" in self.roles and unattended) or self._accepts():
            return OriginKind.SERVER
        if at_top and self._is_older_than_record() and not self.in_login:
            return OriginKind.SERVER if self._has_web_account() else OriginKind.SERVICE
        return None

    def _invocation(self) -> Invocation:
        """Reads how it was started. Where a log has only sudo's own line, that process stands for the command."""
        argv = tuple(self.facts.argv or ())
        own = invocation(self.facts.exe or self.facts.comm or (argv[0] if argv else b""), argv)
        if own.program not in ("sudo", "doas") or not (command := elevated_command(argv)):
            return own
        deeds = self.processes.edges(Direction.FORWARD, self.node.id, ("setuid", "fork", "exec"), _FEW_EDGES)
        stands_in = (deeds or not self.facts.exe) and all(edge.op == "setuid" and edge.inferred for edge in deeds)
        return invocation(command[0], command) if stands_in else own

    def _accepts(self) -> bool:
        accepted = self.processes.edges(Direction.BACKWARD, self.node.id, ("accept",), _FEW_EDGES)
        peers = [self.processes.reader.node(edge.source).facts for edge in accepted]
        # A person's editor or build tool listens on loopback for its own parts.
        personal = self.origin.kind is OriginKind.LOGIN
        return any(it.protocol != "unix" and not (personal and it.remote_ip in _LOOPBACK) for it in peers)

    def _is_older_than_record(self) -> bool:
        """The collector says so. A sensor that names each process's parent describes such a one as a parent alone."""
        facts = self.facts
        return bool(facts.preexisting or (facts.exe and facts.argv and facts.started is None and not self.previous))

    def _has_web_account(self) -> bool:
        return self.facts.uid in _WEB_ACCOUNTS or self.facts.user in _WEB_ACCOUNTS

    def _origin(self) -> Origin:
        above, contained = self.previous, bool(self.facts.container)
        if not above:
            kind = self._origin_by_account(OriginKind.UNKNOWN)
            return Origin(kind, self, self._is_managed(kind), contained)
        kind, root, managed, inherited = above.origin
        contained |= inherited or above.daemon is OriginKind.CONTAINER
        if not (above.daemon or (kind in _WITHOUT_A_PERSON and self._signed_in_below(above))):
            return Origin(kind, root, managed or self._is_managed(kind), contained)
        managed = bool(above.roles & _MANAGERS) or (managed and not above.daemon)
        kind = self._origin_below(above)
        return Origin(kind, self, managed or self._is_managed(kind), contained)

    def _origin_below(self, above: "Process") -> OriginKind:
        """Returns the origin of a tree that begins with this process."""
        signed_in = self._signed_in_below(above.image)
        if not above.daemon or above.daemon is OriginKind.UNKNOWN:  # a display manager, or a parent of unknown session
            return self._origin_by_account(OriginKind.UNKNOWN)
        if signed_in and (above.facts.pid == 1 or above.daemon is OriginKind.SERVICE):
            return self._origin_by_account(above.daemon)
        if above.invocation.program == "systemd" and above.facts.pid != 1 and self.in_login:
            return OriginKind.LOGIN  # a person's own systemd starts the desktop's terminals
        in_a_home = self.facts.uid is None and (above.facts.exe or b"").startswith(b"/home/")  # Sysmon gives no uid
        is_person = in_a_home or (self.facts.uid and self.facts.uid == self.facts.login_uid)
        if above.daemon is OriginKind.SERVER and is_person and signed_in:
            return OriginKind.LOGIN  # through a login server that is not known by its name
        return above.daemon

    def _is_managed(self, kind: OriginKind) -> bool:
        """Ansible comes through a login, so its marks in a server's command are an intruder's own."""
        command = self.invocation.command
        if self.roles & _MANAGERS or "@tmp/durable-" in command or _BUILD_FOLDERS.search(self.facts.cwd or b""):
            return True
        return kind is not OriginKind.SERVER and bool(_MARKS_OF_ANSIBLE.search(command))

    def _signed_in_below(self, daemon: "Process") -> bool:
        """Returns whether it has a session that it did not inherit."""
        return self.in_login and self.facts.session != daemon.facts.session

    def _origin_by_account(self, otherwise: OriginKind) -> OriginKind:
        """Guesses the origin of a process whose real parent the record does not show."""
        if self._has_web_account() and (self.facts.login_uid or NO_LOGIN) != self.facts.uid:
            return OriginKind.SERVER  # even in a session, since a server keeps that of the admin who restarted it
        if self.in_login:
            return OriginKind.JOB if self.invocation.command.startswith(_AS_CRON_RUNS_IT) else OriginKind.LOGIN
        return otherwise


def _is_copy(node: Node, previous: Node) -> bool:
    """Returns whether the node is a forked child that still runs its parent's program."""
    own, theirs = node.facts, previous.facts
    return own.pid != theirs.pid and bool(own.exe) and own.exe == theirs.exe and own.argv in (None, theirs.argv)


def _in_scratch(path: bytes | None) -> bool:
    return bool(path and place_of(path, Role.SCRATCH))
