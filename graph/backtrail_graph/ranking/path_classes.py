"""What a path or a program is for, by the conventions of Linux. These are priors: the record can overrule each."""

import re
import stat
from enum import StrEnum

from backtrail_graph.model.text import basename
from backtrail_graph.model.types import Kind, Node


class SystemFile(StrEnum):
    """Files that nearly every program touches."""

    LIBRARY = "libraries and programs"
    LOCALE = "locale files"
    SYSTEM = "system files"


_SYSTEM_FILES = {
    SystemFile.LOCALE: rb"/usr/(lib|share)/(locale|zoneinfo|i18n|terminfo)/|/gconv/|^/etc/(localtime|locale|timezone)",
    SystemFile.LIBRARY: rb"\.so(\.[\d.]+)?$|^(/usr(/local)?)?/(s?bin|lib\w*)/|/(site|dist)-packages/|/__pycache__/",
    SystemFile.SYSTEM: rb"^/(proc|sys|usr/share|usr/include)/|^/dev/(?!shm/)|^/(var/)?run/(?!secrets/)|^/etc/("
    rb"ld\.so\.c|nsswitch|passwd$|group$|host|resolv|gai\.|services|protocols|ssl/|pki/|pam\.|security/|login\.defs|"
    rb"profile|bash|inputrc|environment|default/|selinux/|os-release|mime\.|machine-id|python|alternatives/|"
    rb"gnutls/|gcrypt/|gss/|magic|mtab|wgetrc|nanorc|vim/|terminfo/|fonts/|apt/|dpkg/|sudo(ers|\.conf)|ssh/(ssh_config|ssh_host_|moduli))"
    rb"|/\.(bashrc|bash_(profile|logout|history)|profile|zshrc|inputrc|vimrc|nanorc|pam_environment|ssh/(authorized_keys|known_hosts))$",
}
_SYSTEM_FILE_PATTERNS = {role: re.compile(pattern) for role, pattern in _SYSTEM_FILES.items()}

_SECRET = re.compile(
    rb"^/etc/g?shadow|^/etc/krb5\.keytab|/\.ssh/id_[^/.]+$|/\.(netrc|pgpass|npmrc|pypirc|env|my\.cnf|git-credentials)$"
    rb"|/\.(aws|kube|docker|gnupg|azure)/|\.(key|p12|pfx|jks|kdbx|keytab)$|/private/|/secrets?/"
    rb"|[/._-](secret|credential|password|token|api_?key)s?([._-][^/]*)?$",
    re.IGNORECASE,
)
_PERSISTENCE = {
    "cron runs it": rb"^/etc/(ana)?cron|^/var/spool/(cron|at)",
    "systemd reads it": rb"/systemd/(system|user)[^/]*/",
    "it lets someone log in": rb"/authorized_keys2?$|^/etc/(passwd|shadow|group|sudoers|pam\.d/|ssh/sshd_config)",
    "shells run it": rb"/\.(bashrc|bash_profile|bash_login|profile|zshrc)$|^/etc/(profile|bash\.bashrc|update-motd)",
    "it runs at boot or login": rb"^/etc/(rc\.local|rc.\.d/|init\.d/|udev/rules|modules|modprobe)|/autostart/",
    "every program loads it": rb"^/etc/ld\.so\.(preload|conf)",
}
_PERSISTENCE_PATTERNS = {why: re.compile(pattern) for why, pattern in _PERSISTENCE.items()}

_SHARED_STATE = re.compile(
    rb"^/var/log/|\.log(\.\d+)?$|_history$|/[uwb]tmp$|/lastlog$|/\.(viminfo|lesshst|wget-hsts)(\.tmp)?$|\.(pid|lock)$"
    rb"|^/var/lib/(dpkg/(status|available|lock|updates|triggers|info/format)|apt/|rpm/)"
    rb"|^/var/cache/(apt/[^/]*$|ldconfig|debconf|man)|^/dev/log$|/run/(systemd/(journal|userdb)|nscd)/"
)
_TERMINAL = re.compile(rb"/dev/(pts/|tty|ptmx|console)")
_PACKAGE_MANAGER = re.compile(
    rb"apt(-get)?|dpkg(-deb)?|dnf|yum|rpm|zypper|apk|pacman|pip[\d.]*|uv|npm(-cli\.js)?|pnpm|yarn|gem|cargo|composer|conda|mvn"
)


def system_file(node: Node) -> SystemFile | None:
    if node.kind is not Kind.FILE or is_secret(node):
        return None
    path = node.path
    if path is None or stat.S_ISDIR(node.facts.mode or 0):
        return SystemFile.SYSTEM
    return next((role for role, pattern in _SYSTEM_FILE_PATTERNS.items() if pattern.search(path)), None)


def is_secret(node: Node) -> bool:
    installed = _SYSTEM_FILE_PATTERNS[SystemFile.LIBRARY]
    return any(
        _SECRET.search(name.path) and not installed.search(name.path) and not name.path.startswith(b"/usr/")
        for name in node.names
    )


def persistence(node: Node) -> str | None:
    """Why a change to this file would outlast the process that made it."""
    path = node.path or b""
    return next((why for why, pattern in _PERSISTENCE_PATTERNS.items() if pattern.search(path)), None)


def is_shared_state(node: Node) -> bool:
    """A log, history or other state that unrelated programs share."""
    return bool(_SHARED_STATE.search(node.path or node.facts.label or b""))


def is_terminal(node: Node) -> bool:
    return bool(_TERMINAL.match(node.path or node.facts.label or b""))


def is_screen(node: Node) -> bool:
    """The half of a pseudo-terminal that carries what programs print."""
    return is_terminal(node) and (node.facts.label or b"").endswith(b" output")


def is_package_manager(process: Node) -> bool:
    """An interpreter may stand first, and npm rewrites its arguments into one."""
    words = b" ".join((process.facts.argv or [])[:3]).split()[:3]
    facts = process.facts
    return any(_PACKAGE_MANAGER.fullmatch(basename(word)) for word in (facts.exe or b"", facts.comm or b"", *words))


def is_named_by(process: Node, file: Node) -> bool:
    """Whether the file is the process's program or its first operand, as a script is."""
    operands = [word for word in (process.facts.argv or [])[1:] if not word.startswith(b"-")]
    scripts = {basename(word) for word in operands[:1]}
    return any(name.path == process.facts.exe or basename(name.path) in scripts for name in file.names)


def is_mentioned_by(process: Node, file: Node) -> bool:
    arguments = b" ".join((process.facts.argv or [])[1:])
    return any(basename(name.path) in arguments for name in file.names)


def is_inbound(socket: Node) -> bool:
    return socket.facts.role == "server"


def is_name_lookup(socket: Node) -> bool:
    return socket.facts.remote_port == 53
