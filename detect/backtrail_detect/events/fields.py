"""The fields that rules test and that reasons quote. docs/reference/detections.md explains each."""

import posixpath
import re
from collections.abc import Callable
from functools import lru_cache, partial
from urllib.parse import unquote_plus

from backtrail_detect.events.event import Event
from backtrail_detect.events.invocation import command_names
from backtrail_detect.events.process import Process
from backtrail_detect.model import HOUR, OriginKind
from backtrail_graph.linux.places import Place, Role, place_of
from backtrail_graph.model.index_keys import Key
from backtrail_graph.model.text import decode_escaped, endpoint, short_name
from backtrail_graph.model.types import SECOND, Direction, Kind

Value = str | int | frozenset[str] | None
"""A set matches if one of its members does. A flag is `true` or `false`, and None matches nothing."""

Field = Callable[[Event], Value]

PLACES = (*Role, "hidden")

_MOST_ARGUMENTS = 16
_REPLACED_WITHIN = 120 * SECOND
_MOUNTED_HOST = re.compile(rb"/(host\w*|rootfs|mnt|media|proc/1/root)(/[^/]+)?/(etc|root|home|var/spool|usr/lib|lib)/")
_HOST_FOLDERS = (b"/etc/", b"/root/", b"/home/", b"/var/spool/", b"/usr/", b"/lib/")
_HIDDEN = re.compile(rb"/\.(?!cache/|local/|config/|ansible/|venv/|git/|\.?/)[^/]")


def _flag(value: object) -> str:
    return "true" if value else "false"


def _text(raw: bytes | None) -> str | None:
    return None if raw is None else decode_escaped(raw)


@lru_cache(maxsize=16_384)
def _places(path: bytes) -> frozenset[str]:
    roles = [role.value for role in Role if place_of(path, role)]
    return frozenset([*roles, "hidden"] if _HIDDEN.search(path) else roles)


def _place(event: Event) -> Place | None:
    return place_of(event.path, Role.SECRET) if event.op == "read" else _changed_place(event.path)


@lru_cache(maxsize=16_384)
def _changed_place(path: bytes) -> Place | None:
    return place_of(path, Role.PERSISTENCE) or place_of(path, Role.LOG) or place_of(path, Role.SECRET)


@lru_cache(maxsize=16_384)
def _extension(path: bytes) -> str | None:
    return _text(posixpath.splitext(path)[1]) or None


def _creator(process: Process) -> Process | None:
    """Returns the image of the parent process, which is what other sensors call the parent."""
    above = process.previous
    while above and above.facts.pid == process.facts.pid:
        above = above.previous
    return above


def _argument(index: int, event: Event) -> str | None:
    argv = event.process.facts.argv or ()
    return decode_escaped(argv[index]) if index < len(argv) else None


def _gained_root(event: Event) -> bool:
    """Returns whether the process has root's rights and its parent did not. A parent may give them up later."""
    process, parent = event.process, event.process.previous
    if not (process.privileged and parent) or parent.privileged:
        return False
    if parent.facts.uid is None and (parent.facts.user or b"root") == b"root":  # Sysmon gives most users by name alone
        return False
    if parent.facts.pid != process.facts.pid and process.facts.ppid not in (None, parent.facts.pid):
        return False  # the parent is a guess, and a sudo may have come between them
    changes = process.processes.edges(Direction.FORWARD, parent.node.id, ("setuid",), _MOST_ARGUMENTS)
    return all(edge.first < process.node.first_seen for edge in changes)


def _is_code(event: Event) -> bool:
    """Returns whether the target is a program or library that the process loaded, or the script that it runs."""
    script = event.process.invocation.script
    if event.op != "read" or not script:
        return event.op == "load"
    return posixpath.basename(decode_escaped(event.path)) == posixpath.basename(script)


def _is_named(event: Event) -> bool:
    name = posixpath.basename(decode_escaped(event.path))
    return bool(name) and name in event.process.invocation.command


def _is_deleted(event: Event) -> bool:
    names = event.target.names
    return bool(names) and all(name.until <= event.at for name in names)


def _is_of_host(event: Event) -> bool:
    """Returns whether the target is the host's file: it has a name there too, or lies where a host is mounted."""
    names = event.target.names
    on_host = any(name.namespace == 0 and name.path.startswith(_HOST_FOLDERS) for name in names)
    return (on_host and any(name.namespace for name in names)) or bool(_MOUNTED_HOST.match(event.path))


def _added_suffix(event: Event) -> str | None:
    """Returns what a rename added to a name, or else the extension of the target."""
    if event.op != "rename":
        return _extension(event.path)
    path, old = event.path, event.old_name
    return _text(path.removeprefix(old.path)) if old and path.startswith(old.path + b".") else None


def _replaces_original(event: Event) -> bool:
    """Returns whether the file that has the target's name without its extension was deleted just after."""
    reader, stem = event.process.processes.reader, posixpath.splitext(event.path)[0]
    found = reader.store.lookup(Key.PATH, [stem], 2, hosts=[event.process.node.host])
    names = (name for node in reader.load(match.id for match in found) for name in node.names if name.path == stem)
    return any(0 <= name.until - event.at <= _REPLACED_WITHIN for name in names)


def _is_new_peer(event: Event) -> bool:
    """Returns whether the host had had no connection with this name or address before."""
    socket = event.target
    key, value = (Key.DNS, socket.facts.dns.lower()) if socket.facts.dns else (Key.IP, socket.facts.remote_ip)
    store = event.process.processes.reader.store
    return bool(value) and not store.lookup(key, [value or ""], 1, hosts=[socket.host], born_by=socket.first_seen - 1)


def _failures(event: Event) -> int:
    """Counts the sign-ins from the same address that failed on this host in the hour before."""
    failed = event.process.processes.failed_logins(event.target.host, event.target.facts.remote_ip or "", event.at)
    return sum(edge.count for edge in failed if edge.first <= event.at and edge.last >= event.at - HOUR)


def _describe_target(event: Event) -> str:
    target, facts = event.target, event.target.facts
    if facts.dns:
        return endpoint(facts.dns, facts.remote_port)
    return (_text(event.path or None) if target.kind is Kind.FILE else None) or short_name(target)


def _starter(event: Event) -> str:
    above = event.process.origin.root.previous
    unnamed = "an unnamed server" if event.process.origin.kind is OriginKind.SERVER else "an unrecorded process"
    return (above and (above.invocation.program or "init" * (above.facts.pid == 1))) or unnamed


def _user(process: Process | None) -> str | None:
    if not process:
        return None
    return _text(process.facts.user) or (None if process.facts.uid is None else f"uid {process.facts.uid}")


PROCESS_FIELDS: dict[str, Field] = {
    "program": lambda event: event.process.invocation.program or None,
    "role": lambda event: event.process.roles,
    "exe": lambda event: _text(event.process.facts.exe),
    "comm": lambda event: _text(event.process.facts.comm) or event.process.invocation.program[:15],
    "command": lambda event: event.process.invocation.command or None,
    **{f"arg{index}": partial(_argument, index) for index in range(_MOST_ARGUMENTS)},
    "cwd": lambda event: _text(event.process.facts.cwd),
    "script": lambda event: event.process.invocation.script or None,
    "commands": lambda event: command_names(event.process.invocation),
    "inline": lambda event: _flag(event.process.invocation.inline is not None),
    "reads_commands": lambda event: _flag(event.process.invocation.reads_commands),
    "code": lambda event: event.process.code_path or None,
    "code_place": lambda event: _places(event.process.code_path.encode()),
    "pid": lambda event: event.process.facts.pid,
    "ppid": lambda event: event.process.facts.ppid,
    "user": lambda event: _user(event.process),
    "uid": lambda event: event.process.facts.uid,
    "euid": lambda event: event.process.facts.uid if event.process.facts.euid is None else event.process.facts.euid,
    "login_uid": lambda event: event.process.facts.login_uid,
    "logon_id": lambda event: event.process.facts.login_uid if event.process.in_login else event.process.facts.uid,
    "session": lambda event: event.process.facts.session,
    "audit_key": lambda event: frozenset(event.process.facts.audit_keys or ()),
    "privileged": lambda event: _flag(event.process.privileged),
    "gained_root": lambda event: _flag(_gained_root(event)),
    "parent_program": lambda event: it.invocation.program if (it := event.process.parent) else None,
    "parent_exe": lambda event: _text(it.facts.exe) if (it := _creator(event.process)) else None,
    "parent_command": lambda event: ((it := _creator(event.process)) and it.invocation.command) or None,
    "parent_user": lambda event: _user(_creator(event.process)),
    "host": lambda event: event.process.processes.reader.host(event.process.node.host).name,
    "origin": lambda event: event.process.origin.kind.value,
    "starter": _starter,
    "daemon": lambda event: frozenset(("true", kind.value)) if (kind := event.process.daemon) else "false",
    "exposed": lambda event: _flag(event.process.exposed),
    "managed": lambda event: _flag(event.process.origin.managed),
    "contained": lambda event: _flag(event.process.origin.contained),
}

TARGET_FIELDS: dict[str, Field] = {
    "event": lambda event: event.op,
    "detail": lambda event: event.edge.detail if event.edge else None,
    "inferred": lambda event: _flag(event.edge and event.edge.inferred),
    "from_command": lambda event: _flag(event.edge and event.edge.from_command),
    "target": _describe_target,
    "kind": lambda event: event.target.kind.value,
    "path": lambda event: _text(event.path or None),
    "old_path": lambda event: _text(name.path) if (name := event.old_name) else None,
    "place": lambda event: _places(event.path),
    "meaning": lambda event: (place := _place(event)) and place.meaning,
    "technique": lambda event: (place := _place(event)) and place.technique,
    "is_code": lambda event: _flag(_is_code(event)),
    "is_program": lambda event: _flag(_text(event.path or None) == event.process.code_path),
    "of_host": lambda event: _flag(_is_of_host(event)),
    "named": lambda event: _flag(_is_named(event)),
    "changed": lambda event: _flag(event.process.processes.is_changed(event.target_id)),
    "deleted": lambda event: _flag(_is_deleted(event)),
    "suffix": _added_suffix,
    "replaces_original": lambda event: _flag(_replaces_original(event)),
    "protocol": lambda event: event.target.facts.protocol,
    "address": lambda event: event.target.facts.remote_ip,
    "port": lambda event: event.target.facts.remote_port,
    "local_address": lambda event: event.target.facts.local_ip,
    "local_port": lambda event: event.target.facts.local_port,
    "domain": lambda event: event.target.facts.dns,
    "new_peer": lambda event: _flag(_is_new_peer(event)),
    "request": lambda event: unquote_plus(request) if (request := event.target.facts.request) else None,
    "status": lambda event: event.target.facts.http_status,
    "account": lambda event: _text(event.target.facts.account),
    "auth_method": lambda event: event.target.facts.auth_method,
    "failures": _failures,
}

FIELDS = PROCESS_FIELDS | TARGET_FIELDS
