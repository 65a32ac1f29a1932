"""Matches rules against recorded operations by path, where the kernel would match them by inode."""

import posixpath
import re
import stat
from collections.abc import Iterable
from ipaddress import IPv6Network, ip_network
from signal import Signals

from backtrail_graph.linux.programs import Program, first_operand, runs
from backtrail_graph.model.text import basename
from backtrail_graph.model.types import Kind, Node
from backtrail_ingest.rules.language import Condition, Rule, What, Who, as_ipv6
from backtrail_ingest.rules.replay import Operation, Replay

CHANGES = frozenset({"write", "create", "unlink", "rename", "link", "truncate", "chmod", "chown", "setxattr"})

_FILE_OPS = {"read": "read", "exec": "exec", "load": "exec"} | dict.fromkeys(CHANGES, "write")
_SOURCED = (b".sh", b".bash", b"shrc", b"profile")
_MERGED_USR = re.compile(rb"^/(?=(s?bin|lib|lib32|lib64)(/|$))")


class Matcher:
    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        self._spelling_cache: dict[str, tuple[bytes, bytes]] = {}

    def strength(self, rule: Rule, operation: Operation) -> int:
        """Returns 0 if the rule does not match, and otherwise more for a deeper folder or a longer network prefix."""
        if rule.what and rule.what.key == "connect" and rule.then in ("record", "ignore"):
            found = _prefix_strength(rule.what, operation.target)  # a filter covers both directions
        else:
            found = self._what(rule.what, operation) if rule.what else 1
        return found if found and self._who(rule.who, operation.process, operation.at) else 0

    def _who(self, who: Who, process: Node, at: int) -> bool:
        if isinstance(who, Condition):
            return self._condition(who, process, at)
        results = (self._who(part, process, at) for part in who.parts)
        return all(results) if who.key == "all" else any(results) == (who.key == "any")

    def _condition(self, condition: Condition, process: Node, at: int) -> bool:
        facts = process.facts
        match condition.key:
            case "container":
                return facts.container is not None and condition.value in ("any", facts.container[:12])
            case "exe" | "pid":
                return self._is_process(process, condition.value)
            case "child_of":
                above = (it for it in self._replay.lineage(process) if it.facts.pid != facts.pid)
                return any(self._is_process(it, condition.value) for it in above)
        if isinstance(condition.value, str):  # A recording has the names of users, but not those of groups.
            uid = self._replay.uids.get(condition.value.encode()) if condition.key in ("uid", "euid") else None
            return uid is not None and self._replay.fact(process, condition.key, at) == uid
        return self._replay.fact(process, condition.key, at) == condition.value

    def _is_process(self, process: Node, named: int | str) -> bool:
        return process.facts.pid == named if isinstance(named, int) else process.facts.exe in self._spellings(named)

    def _what(self, what: What, operation: Operation) -> int:
        op, target = operation.op, operation.target
        match what.key:
            case "file":
                return _FILE_OPS.get(op) in what.ops and self._depth(what.under, what.excepted, operation)
            case "refused":
                return _tried(operation) in what.ops and self._depth(what.under or ["/"], what.excepted, operation)
            case "sign_in":
                return op in what.ops
            case "set_mode":
                return op in ("chmod", "create") and bool(self._mode_set(operation) & what.mode_bits)
            case "exec_setuid":
                return (
                    op == "exec"
                    and _raises_privilege(self._mode(operation))
                    and self._depth(["/"], what.excepted, operation)
                )
            case "unknown_code":
                unknown = (op in ("exec", "load") or _reads_script(operation)) and self._is_unknown(
                    operation, what.hashes
                )
                return unknown and (not target.names or self._depth(["/"], what.excepted, operation))
            case "listen":
                served = op == "accept" and target.facts.local_port
                return bool(served) and (not what.ports or served in what.ports)
            case "connect":
                connects = op == "connect" or (op == "send" and target.facts.protocol == "udp")
                return connects and _prefix_strength(what, target)
        return op == "signal" and _is_signalled(what, operation) and self._who(what.to, target, operation.at)

    def _is_unknown(self, operation: Operation, known: frozenset[str]) -> bool:
        """Says whether the code is not among the known hashes. A file that was never hashed counts as known."""
        sha256, measured = (self._replay.fact(operation.target, name, operation.at) for name in ("sha256", "measured"))
        if operation.target.kind is not Kind.FILE or measured not in (None, "clean", "afterwards"):
            return True
        return sha256 is not None and sha256 not in known

    def _mode(self, operation: Operation) -> int:
        mode = self._replay.fact(operation.target, "mode", operation.at)
        return mode if isinstance(mode, int) else 0

    def _mode_set(self, operation: Operation) -> int:
        """Returns the mode bits that the process asked for: none for a symbolic link, and no inherited setgid."""
        mode = self._mode(operation)
        if stat.S_ISLNK(mode):
            return 0
        return mode & stat.S_IWOTH if operation.op == "create" and stat.S_ISDIR(mode) else mode

    def _depth(self, under: Iterable[str], excepted: Iterable[str], operation: Operation) -> int:
        if operation.target.kind is not Kind.FILE:
            return 0
        paths = [name.path for name in operation.target.names if name.since <= operation.at <= name.until]
        paths = paths or [name.path for name in operation.target.names]
        depths = ((self._deepest(under, path), self._deepest(excepted, path)) for path in paths)
        return max((inside for inside, outside in depths if inside > outside), default=0)

    def _deepest(self, folders: Iterable[str], path: bytes) -> int:
        spellings = (it.rstrip(b"/") + b"/" for folder in folders for it in self._spellings(folder))
        return max((folder.count(b"/") for folder in spellings if (path + b"/").startswith(folder)), default=0)

    def _spellings(self, path: str) -> tuple[bytes, bytes]:
        """Returns the path as written and below /usr, since /bin and /lib are links into /usr on most hosts."""
        if path not in self._spelling_cache:
            plain = posixpath.normpath("/" + path.lstrip("/")).encode()
            self._spelling_cache[path] = plain, _MERGED_USR.sub(b"/usr/", plain)
        return self._spelling_cache[path]


def is_collector(process: Node) -> bool:
    return (process.facts.exe or b"").endswith(b"/backtrail-collector")


def _tried(operation: Operation) -> str | None:
    """Returns whether a refused operation was a read, a write or an exec. Its detail is as in `EACCES: chmod`."""
    if operation.op != "refused":
        return None
    return _FILE_OPS.get(operation.edge.detail.partition(": ")[2].partition(" ")[0], "write")


def _reads_script(operation: Operation) -> bool:
    """Says whether an interpreter reads its first operand, or a shell reads a file that is named like a script."""
    facts, name = operation.process.facts, basename(operation.target.path or b"")
    if operation.op != "read" or not name:
        return False
    operand = first_operand(facts)
    if runs(facts, Program.SHELL):
        return name == operand or name.endswith(_SOURCED)
    return name == operand and runs(facts, Program.INTERPRETER)


def _raises_privilege(mode: int) -> bool:
    return bool(mode & stat.S_ISUID or (mode & stat.S_ISGID and mode & stat.S_IXGRP))


def _prefix_strength(what: What, socket: Node) -> int:
    if not socket.facts.remote_ip or (what.ports and socket.facts.remote_port not in what.ports):
        return 0
    address = as_ipv6(ip_network(socket.facts.remote_ip)).network_address

    def longest(networks: Iterable[IPv6Network]) -> int:
        return max((network.prefixlen + 2 for network in networks if address in network), default=0)

    inside = longest(what.networks) if what.networks else 1
    return inside if inside > longest(what.excepted_networks) else 0


def _is_signalled(what: What, operation: Operation) -> bool:
    sender, name = operation.process.facts.pid, operation.edge.detail
    if sender == operation.target.facts.pid or (sender == 1 if is_collector(operation.target) else what.to_collector):
        return False
    names = {f"signal {number}" for number in what.signals}
    names |= {name for name, number in Signals.__members__.items() if number in what.signals}
    return not what.signals or name in names
