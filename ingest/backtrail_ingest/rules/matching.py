"""Whether a rule matches a recorded operation. The kernel goes by inodes; a recording offers only their paths."""

import posixpath
import re
import stat
from collections.abc import Iterable
from ipaddress import IPv6Network, ip_network
from signal import Signals

from backtrail_graph.model.types import Kind, Node
from backtrail_ingest.rules.language import Rule, Test, What, Who, as_ipv6
from backtrail_ingest.rules.replay import Operation, Replay

CHANGES = frozenset({"write", "create", "unlink", "rename", "link", "truncate", "chmod", "chown", "setxattr"})

_FILE_OPS = {"read": "read", "exec": "exec", "load": "exec"} | dict.fromkeys(CHANGES, "write")
_MERGED_USR = re.compile(rb"^/(?=(s?bin|lib|lib32|lib64)(/|$))")


class Matcher:
    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        self._spelt: dict[str, tuple[bytes, bytes]] = {}

    def strength(self, rule: Rule, done: Operation) -> int:
        """0 if the rule does not match. A deeper folder or a longer prefix is a stronger match."""
        if rule.what and rule.what.key == "connect" and rule.then in ("record", "ignore"):
            found = _prefix(rule.what, done.target)  # all that passes the socket, whichever end began
        else:
            found = self._what(rule.what, done) if rule.what else 1
        return found if found and self._who(rule.who, done.process, done.at) else 0

    def _who(self, who: Who, process: Node, at: int) -> bool:
        if isinstance(who, Test):
            return self._test(who, process, at)
        results = (self._who(part, process, at) for part in who.parts)
        return all(results) if who.key == "all" else any(results) == (who.key == "any")

    def _test(self, test: Test, process: Node, at: int) -> bool:
        facts = process.facts
        match test.key:
            case "container":
                return facts.container is not None and test.value in ("any", facts.container[:12])
            case "exe" | "pid":
                return self._is(process, test.value)
            case "child_of":
                above = (it for it in self._replay.lineage(process) if it.facts.pid != facts.pid)
                return any(self._is(it, test.value) for it in above)
        return self._replay.fact(process, test.key, at) == test.value

    def _is(self, process: Node, named: int | str) -> bool:
        return process.facts.pid == named if isinstance(named, int) else process.facts.exe in self._spellings(named)

    def _what(self, what: What, done: Operation) -> int:
        op, target = done.op, done.target
        match what.key:
            case "file":
                return _FILE_OPS.get(op) in what.ops and self._depth(what.under, what.excepted, done)
            case "set_mode":
                return op in ("chmod", "create") and bool(self._mode_set(done) & what.mode_bits)
            case "exec_setuid":
                return op == "exec" and _raises_privilege(self._mode(done)) and self._depth(["/"], what.excepted, done)
            case "unknown_code":
                unknown = op in ("exec", "load") and self._is_unknown(done, what.hashes)
                return unknown and (not target.names or self._depth(["/"], what.excepted, done))
            case "listen":
                served = op == "accept" and target.facts.local_port
                return bool(served) and (not what.ports or served in what.ports)
            case "connect":
                dials = op == "connect" or (op == "send" and target.facts.protocol == "udp")
                return dials and _prefix(what, target)
        return op == "signal" and _is_signalled(what, done)

    def _is_unknown(self, done: Operation, known: frozenset[str]) -> bool:
        """Of a file that the collector did not try to hash, nothing can be said."""
        sha256, measured = (self._replay.fact(done.target, name, done.at) for name in ("sha256", "measured"))
        if done.target.kind is not Kind.FILE or measured not in (None, "clean"):
            return True
        return sha256 is not None and sha256 not in known

    def _mode(self, done: Operation) -> int:
        mode = self._replay.fact(done.target, "mode", done.at)
        return mode if isinstance(mode, int) else 0

    def _mode_set(self, done: Operation) -> int:
        """A symbolic link has every bit, and a new folder inherits setgid without anyone asking."""
        mode = self._mode(done)
        if stat.S_ISLNK(mode):
            return 0
        return mode & stat.S_IWOTH if done.op == "create" and stat.S_ISDIR(mode) else mode

    def _depth(self, under: Iterable[str], excepted: Iterable[str], done: Operation) -> int:
        if done.target.kind is not Kind.FILE:
            return 0
        paths = [name.path for name in done.target.names if name.since <= done.at <= name.until]
        paths = paths or [name.path for name in done.target.names]
        depths = ((self._deepest(under, path), self._deepest(excepted, path)) for path in paths)
        return max((inside for inside, outside in depths if inside > outside), default=0)

    def _deepest(self, folders: Iterable[str], path: bytes) -> int:
        spellings = (it.rstrip(b"/") + b"/" for folder in folders for it in self._spellings(folder))
        return max((folder.count(b"/") for folder in spellings if (path + b"/").startswith(folder)), default=0)

    def _spellings(self, path: str) -> tuple[bytes, bytes]:
        """On most hosts /bin is a link to /usr/bin, which is what a recording then says."""
        if path not in self._spelt:
            plain = posixpath.normpath("/" + path.lstrip("/")).encode()
            self._spelt[path] = plain, _MERGED_USR.sub(b"/usr/", plain)
        return self._spelt[path]


def is_collector(process: Node) -> bool:
    return (process.facts.exe or b"").endswith(b"/backtrail-collector")


def _raises_privilege(mode: int) -> bool:
    return bool(mode & stat.S_ISUID or (mode & stat.S_ISGID and mode & stat.S_IXGRP))


def _prefix(what: What, socket: Node) -> int:
    if not socket.facts.remote_ip or (what.ports and socket.facts.remote_port not in what.ports):
        return 0
    address = as_ipv6(ip_network(socket.facts.remote_ip)).network_address

    def longest(networks: Iterable[IPv6Network]) -> int:
        return max((network.prefixlen + 2 for network in networks if address in network), default=0)

    inside = longest(what.networks) if what.networks else 1
    return inside if inside > longest(what.excepted_networks) else 0


def _is_signalled(what: What, done: Operation) -> bool:
    sender, name = done.process.facts.pid, done.edge.detail
    if sender == done.target.facts.pid or (sender == 1 if is_collector(done.target) else what.to_collector):
        return False
    names = {f"signal {number}" for number in what.signals}
    names |= {name for name, number in Signals.__members__.items() if number in what.signals}
    return not what.signals or name in names
