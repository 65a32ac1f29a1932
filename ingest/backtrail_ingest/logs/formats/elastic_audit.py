"""Restores an audit record from the fields into which Filebeat's module or Elastic's integration parsed it.

Both drop the record's text unless they are told to keep it.
"""

import re

from backtrail_ingest.logs.formats.values import BadLineError, Document, dig
from backtrail_ingest.logs.unwrap.fields import field, text_field

# Where each field of a record is moved to. The rest stay under `auditd.log`.
_MOVED = {
    "arch": "host.architecture",
    "exit": "process.exit_code",
    "ppid": "process.parent.pid process.ppid",
    "pid": "process.pid",
    "auid": "user.audit.id",
    "uid": "user.id",
    "gid": "user.group.id",
    "euid": "user.effective.id",
    "egid": "user.effective.group.id",
    "comm": "process.name",
    "exe": "process.executable",
    "cwd": "process.working_directory",
    "acct": "user.name",
    "addr": "source.address source.ip",
    "res": "event.outcome",
    "argc": "process.args_count",
}
_ARCHITECTURES = {"x86_64": "c000003e", "aarch64": "c00000b7", "i386": "40000003"}
_STRINGS = frozenset({"comm", "exe", "cwd", "acct", "name", "key", "cmd", "proctitle", "ocomm"})
_IN_ORDER = {
    "SYSCALL": "arch syscall success exit a0 a1 a2 a3 items ppid pid auid uid gid euid egid ses comm exe key",
    "PATH": "item name inode dev mode nametype objtype",
    "CWD": "cwd",
    "PROCTITLE": "proctitle",
    "SOCKADDR": "saddr",
    "KERN_MODULE": "name",
}
_DEFAULTS = {"SYSCALL": dict.fromkeys(("a0", "a1", "a2", "a3", "items"), "0"), "PATH": {"name": "(null)"}}
_WORD = re.compile(r"[\w.:,@/+-]+")
_HEX = re.compile(r"(?:[0-9A-F]{2}){4,}")
_ENCODED_TEXT = re.compile(r"(?=.*[^\W\d_])(?=.*[^!#-~])[^\x00-\x08\x0b-\x1f\x7f-\x9f]+", re.DOTALL)
_LEFT_OUT = re.compile(r"\[\.\.\. (\d+) truncated arguments \.\.\.\]")


def is_parsed_record(document: Document) -> bool:
    """Returns whether a document holds an audit record as fields, and not as text."""
    texts = (text_field(document, path) or "" for path in ("event.original", "message"))
    return isinstance(dig(document, "auditd", "log"), dict) and not any("audit(" in text for text in texts)


def restored(document: Document) -> tuple[bytes, bytes]:
    """Returns the record's type and its body, as auditd would have written them."""
    own = document["auditd"]["log"]
    kind = (text_field(own, "record_type") or text_field(document, "event.action") or "").strip().upper()
    if not re.fullmatch(r"[A-Z_0-9]+", kind):
        raise BadLineError("Elastic's auditd documents lack the record's type; export them with all their fields")
    moved = {name: value for name, paths in _MOVED.items() if (value := field(document, *paths.split())) is not None}
    fields = {name: str(value) for name, value in moved.items() if not isinstance(value, list)}
    fields |= {name: text for name in own if (text := text_field(own, name))}
    arguments = field(document, "process.args") or []
    if kind == "EXECVE":
        return b"EXECVE", _execve(fields, arguments.split(", ") if isinstance(arguments, str) else arguments).encode()
    if kind == "USER_CMD" and arguments:
        fields["cmd"] = arguments.replace(", ", " ") if isinstance(arguments, str) else " ".join(arguments)
    if "success" in fields:
        fields["success"] = "yes" if fields["success"].lower() in ("true", "yes") else "no"
    if "arch" in fields:
        fields["arch"] = _ARCHITECTURES.get(fields["arch"], fields["arch"])
    if "proctitle" in fields:
        fields["proctitle"] = fields["proctitle"].replace("^@", "\0")
    written = _DEFAULTS.get(kind, {}) | {
        name: _encoded(value) if name in _STRINGS else value
        for name, value in fields.items()
        if _WORD.fullmatch(name) and (name in _STRINGS or _WORD.fullmatch(value))
    }
    names = _IN_ORDER[kind].split() if kind in _IN_ORDER else written
    return kind.encode(), "".join(f" {name}={written[name]}" for name in names if name in written).encode() + b" "


def _execve(fields: dict[str, str], arguments: list[str]) -> str:
    first = 0
    if arguments and (left_out := _LEFT_OUT.fullmatch(arguments[0])):  # a long command goes on in further records
        first, arguments = int(left_out[1]), arguments[1:]
    numbered = {f"a{index}": argument for index, argument in enumerate(arguments, first)}
    numbered |= {name: value for name, value in fields.items() if re.fullmatch(r"a\d+", name)}
    count = f" argc={int(fields['argc'])}" if "argc" in fields and not first else ""
    return count + "".join(f" {name}={_encoded(str(value))}" for name, value in numbered.items())


def _encoded(value: str) -> str:
    """Returns a string in hex. Elastic leaves some in hex, and drops the quotes that told the others from those."""
    if _HEX.fullmatch(value):
        text = bytes.fromhex(value).decode(errors="replace")
        if "\ufffd" not in text and _ENCODED_TEXT.fullmatch(text):
            return value
    return value.encode(errors="backslashreplace").hex().upper() or '""'
