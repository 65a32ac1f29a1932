"""What a node is for, by the conventions of Linux and by what a process says of it in its arguments."""

import ipaddress
import stat

from backtrail_graph.linux.places import Place, Role, is_keeper, place_of
from backtrail_graph.linux.programs import Program, first_operand, runs, runs_installed
from backtrail_graph.model.text import basename
from backtrail_graph.model.types import Edge, Kind, Node

_SYSTEM_ROLES = (Role.LOCALE, Role.LIBRARY, Role.CONFIGURATION, Role.DEVICE)
_TERMINALS = (b"/dev/pts/", b"/dev/tty", b"/dev/ptmx", b"/dev/console")
_ACCOUNT_FILES = (b"shadow", b"gshadow", b"opasswd", b"ssh_host_")
_DNS_PORT = 53


def place(node: Node, *roles: Role) -> Place | None:
    """Returns the place in which the node lies, for the first of the roles that has one. A log stays one if renamed."""
    newest = node.path or node.facts.label or b""
    for role in roles:
        for path in [name.path for name in node.names] if role is Role.LOG and node.names else [newest]:
            if found := place_of(path, role):
                return found
    return None


def system_role(node: Node) -> Role | None:
    """Returns the role of a file that nearly every program touches."""
    if node.kind is not Kind.FILE or is_secret(node):
        return None
    if node.path is None or stat.S_ISDIR(node.facts.mode or 0):
        return Role.CONFIGURATION
    found = place(node, *_SYSTEM_ROLES)
    return found and (Role.CONFIGURATION if found.role is Role.DEVICE else found.role)


def is_secret(node: Node) -> bool:
    return any(place_of(name.path, Role.SECRET) for name in node.names) and not stat.S_ISDIR(node.facts.mode or 0)


def is_persistence(node: Node) -> bool:
    return place(node, Role.PERSISTENCE) is not None


def looks_shared(node: Node) -> bool:
    """Returns whether the node is named like a log, or like state that unrelated programs share."""
    return place(node, Role.LOG, Role.STATE) is not None


def is_device(node: Node) -> bool:
    mode = node.facts.mode or 0
    return stat.S_ISCHR(mode) or place(node, Role.DEVICE) is not None


def is_shared_object(node: Node) -> bool:
    return b".so" in (node.path or b"")


def is_terminal(node: Node) -> bool:
    return (node.path or node.facts.label or b"").startswith(_TERMINALS)


def is_screen(node: Node) -> bool:
    """Returns whether this is the half of a pseudo-terminal that carries what programs print."""
    return is_terminal(node) and (node.facts.label or b"").endswith(b" output")


def is_kept_by(process: Node, file: Node) -> bool:
    """Returns whether the file is the program's own note-keeping, as a history is a shell's."""
    found = place(file, Role.STATE, Role.LOG)
    return bool(found and is_keeper(found, process.facts.exe or b"") and not is_mentioned_by(process, file))


def is_named_by(process: Node, file: Node) -> bool:
    """Returns whether the file is the process's program or its first operand."""
    operand = first_operand(process.facts)
    return any(name.path == process.facts.exe or basename(name.path) == operand for name in file.names)


def is_run_by(process: Node, file: Node) -> bool:
    """Returns whether the file is the process's program, or the one that it was started to interpret."""
    facts = process.facts
    if any(name.path == facts.exe for name in file.names):
        return True
    if file.kind is Kind.MEMORY:
        return b"memfd:" in (facts.exe or b"")
    interprets = any(runs(facts, kind) for kind in (Program.SHELL, Program.INTERPRETER, Program.LOADER))
    return interprets and b"-c" not in (facts.argv or [])[1:2] and is_named_by(process, file)


def is_mentioned_by(process: Node, file: Node) -> bool:
    arguments = b" ".join((process.facts.argv or [])[1:])
    return any(len(name := basename(it.path)) > 1 and name in arguments for it in file.names)


def starts_program(parent: Node, child: Node, edge: Edge) -> bool:
    """Returns whether the edge begins another program. Where a log shows no forks, one inferred edge does both."""
    if edge.op == "fork" and child.facts.exe is None and child.facts.comm:  # a service's log gives only a name
        return child.facts.comm not in (parent.facts.comm, basename(parent.facts.exe or b""))
    differs = child.facts.exe != parent.facts.exe or (edge.inferred and child.facts.argv != parent.facts.argv)
    return edge.op == "exec" or (edge.op == "fork" and differs and child.facts.exe is not None)


def is_account_check(process: Node, file: Node, read: Edge) -> bool:
    """Returns whether a program that signs users in read the accounts or the host's key, as it always does."""
    accounts = basename(file.path or b"").startswith(_ACCOUNT_FILES)
    return accounts and not read.from_command and runs_installed(process.facts, Program.ACCOUNT_CHECKER)


def is_account_list(file: Node) -> bool:
    """Returns whether this is one of the files from which every program looks up users and groups."""
    return (file.path or b"").endswith((b"/etc/passwd", b"/etc/group", b"/etc/shadow", b"/etc/gshadow"))


def is_remote(socket: Node) -> bool:
    """Returns whether this is a connection over IP. One from a command line may have only its peer's name.

    A resolver connects to the unspecified address, or to port 0, only to learn a route.
    """
    facts = socket.facts
    probe = facts.role != "server" and (facts.remote_ip in ("0.0.0.0", "::") or facts.remote_port == 0)
    return socket.kind is Kind.SOCKET and bool(facts.remote_ip or facts.dns) and not probe


def is_loopback(socket: Node) -> bool:
    return ipaddress.ip_address(socket.facts.remote_ip or "::").is_loopback


def is_inbound(socket: Node) -> bool:
    return socket.facts.role == "server"


def is_name_lookup(socket: Node) -> bool:
    return socket.facts.remote_port == _DNS_PORT and socket.facts.protocol != "tcp"
