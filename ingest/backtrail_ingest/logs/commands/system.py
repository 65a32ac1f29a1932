"""The programs that change accounts, scheduled jobs, services and the kernel, with the files in which they do it."""

from collections.abc import Sequence
from functools import partial

from backtrail_ingest.logs.commands.arguments import Arguments
from backtrail_ingest.logs.commands.intent import Effect, Intent, Reader, Use, base_name

OWN_NAME = "\0user"
"""Stands in a path for the name of the user who runs the command."""

_PASSWD, _SHADOW, _GROUP = "/etc/passwd", "/etc/shadow", "/etc/group"
_CRONTABS = "/var/spool/cron/crontabs"
_AT_JOBS = "/var/spool/cron/atjobs"
_UNITS = "/etc/systemd/system"
_USER_UNITS = "~/.config/systemd/user"
_ACCOUNT_OPTIONS = "c d e f g G k K l p s u R comment home home-dir gid groups login password shell uid"


def _accounts(files: tuple[str, ...], words: Sequence[str]) -> Intent:
    arguments, intent = Arguments(words, _ACCOUNT_OPTIONS), Intent()
    if arguments.operands and not arguments.has("D h help"):
        intent.add(Use.WRITE, files, detail=f"account {arguments.operands[-1]}")
    return intent


def _usermod(words: Sequence[str]) -> Intent:
    arguments = Arguments(words, _ACCOUNT_OPTIONS)
    changed = {_GROUP: "G groups", _SHADOW: "e f p L U password lock unlock", _PASSWD: "c d g l s u home shell uid gid"}
    return _accounts(tuple(path for path, options in changed.items() if arguments.has(options)), words)


def _passwd(words: Sequence[str]) -> Intent:
    arguments = Arguments(words)
    intent = Intent(reads_input=arguments.has("stdin"))
    intent.add(Use.WRITE, [] if arguments.has("S h status help") else [_SHADOW])
    return intent


def _chpasswd(words: Sequence[str]) -> Intent:
    return Intent([Effect(Use.WRITE, _SHADOW)], reads_input=True)


def _visudo(words: Sequence[str]) -> Intent:
    arguments, intent = Arguments(words, "f file"), Intent(exit_confirms=False)
    intent.add(Use.READ if arguments.has("c check") else Use.WRITE, [arguments.value("f file") or "/etc/sudoers"])
    return intent


def _crontab(words: Sequence[str]) -> Intent:
    arguments = Arguments(words, "u")
    table = f"{_CRONTABS}/{arguments.value('u') or OWN_NAME}"
    intent = Intent(writes_output=arguments.has("l"))
    if arguments.has("l r"):
        intent.add(Use.READ if arguments.has("l") else Use.UNLINK, [table])
    else:
        intent.add(Use.READ, [] if arguments.has("e") else arguments.operands or ["-"])
        intent.add(Use.WRITE, [table])
    return intent


def _at(words: Sequence[str]) -> Intent:
    """Reads at, whose job gets a name of its own choosing in the queue's folder."""
    arguments, intent = Arguments(words, "f q t"), Intent()
    if not arguments.has("l r d c V"):
        intent.add(Use.READ, arguments.values("f") or ["-"])
        intent.add(Use.WRITE, [_AT_JOBS])
    return intent


def _systemctl(words: Sequence[str]) -> Intent:
    """Reads `enable` and its like. The link's folder is a guess, since the unit's own file names the target."""
    arguments, intent = Arguments(words, "t p s H M type property signal"), Intent()
    verb, *names = arguments.operands or [""]
    folder, target = (_USER_UNITS, "default") if arguments.has("user") else (_UNITS, "multi-user")
    for name in map(base_name, names):
        unit = name if "." in name else f"{name}.service"
        link = f"{folder}/{'timers' if unit.endswith('.timer') else target}.target.wants/{unit}"
        if verb in ("start", "restart") or (verb == "enable" and arguments.has("now")):
            intent.units.append(unit)
        if verb in ("enable", "reenable"):
            intent.add(Use.CREATE, [link])
        elif verb == "disable":
            intent.add(Use.UNLINK, [link])
        elif verb == "mask":
            intent.add(Use.CREATE, [f"{folder}/{unit}"])
    return intent


def _insmod(words: Sequence[str]) -> Intent:
    paths = Arguments(words).operands[:1]
    intent = Intent(operation="module" if paths else None, operand=base_name("".join(paths)).partition(".ko")[0])
    intent.add(Use.LOAD, paths)
    return intent


def _modprobe(words: Sequence[str]) -> Intent:
    arguments = Arguments(words, "C d S")
    loads = arguments.operands and not arguments.has("n c r dry-run remove show-depends")
    return Intent(operation="module", operand=arguments.operands[0]) if loads else Intent()


def _package_installer(words: Sequence[str]) -> Intent:
    intent = Intent()
    intent.add(Use.READ, [word for word in words if word.endswith((".deb", ".rpm", ".whl")) and "://" not in word])
    return intent


def _ssh_keygen(words: Sequence[str]) -> Intent:
    arguments, intent = Arguments(words, "a b C E f F m N P R t"), Intent()
    if (key := arguments.value("f")) and not arguments.has("e i l y F R H L"):
        intent.add(Use.WRITE, [key, f"{key}.pub"])
    return intent


PROGRAMS: dict[str, Reader] = {
    "useradd adduser userdel deluser": partial(_accounts, (_PASSWD, _SHADOW, _GROUP)),
    "groupadd addgroup groupdel groupmod gpasswd": partial(_accounts, (_GROUP,)),
    "chsh chfn": partial(_accounts, (_PASSWD,)),
    "usermod": _usermod,
    "passwd": _passwd,
    "chpasswd": _chpasswd,
    "visudo": _visudo,
    "crontab": _crontab,
    "at batch": _at,
    "systemctl": _systemctl,
    "insmod": _insmod,
    "modprobe": _modprobe,
    "dpkg apt apt-get rpm yum dnf pip": _package_installer,
    "ssh-keygen": _ssh_keygen,
}
