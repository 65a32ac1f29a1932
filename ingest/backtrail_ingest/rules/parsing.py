"""Parses and checks a rule document. Tests hold this parser to the collector's `--check-rules`."""

import errno
import hashlib
import stat
from collections import defaultdict
from collections.abc import Callable, Hashable
from ipaddress import IPv6Network, ip_network
from signal import Signals

from backtrail_graph.errors import BadInputError
from backtrail_ingest.rules.language import EVERYONE, Combination, Condition, Document, Rule, What, Who, as_ipv6
from backtrail_ingest.rules.yaml_tree import RuleError, Value, decoded, read_yaml

MAX_DOCUMENT_BYTES = 900_000
LEVELS = ("vital", "standard", "full")

_LIMITS = {"rules": 64, "values in who": 256, "networks and ports": 256, "paths": 1024}
_LIMITS |= {"different values of exe": 64, "different values of child_of": 32}
_MAX_WHO_DEPTH = 16
_MAX_ID, _MAX_PID = 2**32 - 2, 2**22
_IDS = ("uid", "euid", "gid", "egid")
_MODES = {"setuid": stat.S_ISUID, "setgid": stat.S_ISGID, "world_writable": stat.S_IWOTH}
_FILE_OPS = ("read", "write", "exec")
_SIGN_INS = {"any": ("login", "login_failed"), "succeeded": ("login",), "failed": ("login_failed",)}
_ALIASES = {"EWOULDBLOCK", "EDEADLOCK", "ENOTSUP", "SIGIOT", "SIGCLD"}  # the collector knows only their usual names
_ERRORS = {name for name in dir(errno) if name.startswith("E")} - _ALIASES | {"EHWPOISON"}  # which Python lacks
_UNITS = {"s": 1, "m": 60, "h": 3600}
_ONLY_FOR = {"errno": "deny", "enforce": "deny", "for": "escalate"}
_TAKES = {"ignore": ("file", "connect"), "measure": ("file",)}


def parse_rules(raw: bytes) -> Document:
    if len(raw) > MAX_DOCUMENT_BYTES:
        raise BadInputError(f"a rule document may have at most {MAX_DOCUMENT_BYTES:,} bytes")
    text = decoded(raw)
    if len(text.encode()) > MAX_DOCUMENT_BYTES:
        raise BadInputError(f"a rule document may have at most {MAX_DOCUMENT_BYTES:,} bytes in UTF-8")
    if not (root := read_yaml(text)):
        raise RuleError(1, "the rule document is empty; `level: full` alone records everything")
    fields = root.fields("level", "enforce", "cpu_budget", "rules")
    level = fields["level"].one_of(LEVELS) if "level" in fields else "full"
    parser = _Parser("enforce" in fields and fields["enforce"].flag())
    if "cpu_budget" in fields:
        fields["cpu_budget"].matching("0*([1-9][0-9]?|100) ?%", "from 1% to 100%")
    listed = fields["rules"].each() if "rules" in fields and (fields["rules"].content or fields["rules"].is_map) else []
    return Document(text, hashlib.sha256(text.encode()).hexdigest()[:12], level, tuple(map(parser.rule, listed)))


class _Parser:
    def __init__(self, enforce: bool) -> None:
        self._enforce = enforce
        self._names: set[str] = set()
        self._used: defaultdict[str, set[Hashable]] = defaultdict(set)

    def rule(self, value: Value) -> Rule:
        self._count("rules", value)
        value.name = "a rule"
        fields = value.fields("name", "who", "what", "then", *_ONLY_FOR)
        if missing := [key for key in ("name", "then") if key not in fields]:
            raise value.refused(f"a rule needs {missing[0]}")
        name = fields["name"].matching(r"[\w.-]{1,47}", "up to 47 letters, digits and . _ -")
        if name in self._names:
            raise fields["name"].refused(f"two rules are called {name}")
        self._names.add(name)
        who = self._who(fields["who"], 1) if "who" in fields else EVERYONE
        what = self._what(fields["what"]) if "what" in fields else None
        then = fields["then"].one_of(("record", "ignore", "alert", "escalate", "deny", "measure"))
        if not what and then in ("deny", "measure"):
            raise fields["then"].refused(f"{then} needs what")
        if what and what.key in ("refused", "sign_in") and then == "deny":
            raise fields["then"].refused("a refusal or a sign-in is over before a rule could deny it")
        if what and what.key not in _TAKES.get(then, (what.key,)):
            raise fields["then"].refused(f"{then} takes only {' or '.join(_TAKES[then])}")
        for key, action in _ONLY_FOR.items():
            if key in fields and then != action:
                raise fields[key].refused(f"{key} goes only with {action}")
        if "errno" in fields:
            fields["errno"].matching("|".join(_ERRORS), "a name such as EACCES")
        enforced = fields["enforce"].flag() if "enforce" in fields else not (what and what.key == "unknown_code")
        return Rule(name, then, who, what, enforced and self._enforce, _seconds(fields.get("for")))

    def _count(self, limit: str, value: Value, identity: Hashable = None) -> None:
        used = self._used[limit]
        used.add(len(used) if identity is None else identity)
        if len(used) > _LIMITS[limit]:
            raise value.refused(f"a document may have at most {_LIMITS[limit]:,} {limit}")

    def _who(self, value: Value, depth: int) -> Who:
        if depth > _MAX_WHO_DEPTH:
            raise value.refused(f"who may be nested at most {_MAX_WHO_DEPTH} deep")
        keys = "all", "any", "not", *_IDS, "pid", "exe", "child_of", "container"
        parts: list[Who] = []
        for key, field in value.fields(*keys).items():
            if key == "not":
                parts.append(Combination(key, (self._who(field, depth + 1),)))
            elif key in ("all", "any"):
                parts.append(Combination(key, tuple(self._who(it, depth + 1) for it in field.each())))
            else:
                parts.append(Combination("any", tuple(self._condition(key, it) for it in field.each())))
        if not parts:
            raise value.refused(f"{value.name} is empty")
        return Combination("all", tuple(parts))

    def _condition(self, key: str, value: Value) -> Condition:
        self._count("values in who", value)
        if key == "container":
            return Condition(key, value.matching("any|[0-9a-f]{12,64}", "any, or 12 to 64 hex digits")[:12])
        if key in _IDS and not (isinstance(value.content, str) and value.content[:1].isdigit()):
            return Condition(key, value.matching(r"[A-Za-z_][A-Za-z0-9_.-]{0,46}", "a number or a name"))
        if key not in ("exe", "child_of"):
            return Condition(key, value.number(1, _MAX_PID) if key == "pid" else value.number(0, _MAX_ID))
        is_pid = key == "child_of" and isinstance(value.content, str) and value.content.isdigit()
        condition = Condition(key, value.number(1, _MAX_PID) if is_pid else value.path())
        self._count(f"different values of {key}", value, str(value.content))
        return condition

    def _what(self, value: Value) -> What:
        readers: dict[str, Callable[[Value], What]] = {
            "set_mode": lambda it: What(it.name, mode_bits=sum({_MODES[mode.one_of(_MODES)] for mode in it.each()})),
            "exec_setuid": self._exec_setuid,
            "listen": lambda it: What(it.name, ports=self._ports(it)),
            "connect": self._connect,
            "signal": self._signal,
            "file": self._file,
            "unknown_code": self._unknown_code,
            "refused": self._refused,
            "sign_in": lambda it: What(it.name, ops=_SIGN_INS[it.one_of(_SIGN_INS)]),
        }
        fields = value.fields(*readers)
        if len(fields) != 1:
            raise value.refused("what takes exactly one key")
        ((key, field),) = fields.items()
        return readers[key](field)

    def _exec_setuid(self, value: Value) -> What:
        fields = {} if value.content == "any" else value.fields("except")
        return What(value.name, excepted=self._paths(fields.get("except")))

    def _connect(self, value: Value) -> What:
        fields = value.fields("to", "except", "ports") if value.is_map else {"to": value}
        networks, excepted = self._networks(_unless_any(fields.get("to"))), self._networks(fields.get("except"))
        return What(value.name, networks=networks, excepted_networks=excepted, ports=self._ports(fields.get("ports")))

    def _file(self, value: Value) -> What:
        fields = value.fields("under", "except", "ops")
        if "under" not in fields:
            raise value.refused("file needs under")
        return self._about_files(value, fields)

    def _refused(self, value: Value) -> What:
        return self._about_files(value, {} if value.content == "any" else value.fields("under", "except", "ops"))

    def _about_files(self, value: Value, fields: dict[str, Value]) -> What:
        ops = tuple(it.one_of(_FILE_OPS) for it in fields["ops"].each()) if "ops" in fields else _FILE_OPS
        return What(value.name, self._paths(fields.get("under")), self._paths(fields.get("except")), ops)

    def _signal(self, value: Value) -> What:
        fields = {} if value.content == "any" else value.fields("to", "signals")
        signals, to = tuple(map(_signal_number, _each(fields.get("signals")))), fields.get("to")
        if to and to.is_map:
            return What(value.name, signals=signals, to=self._who(to, 1))
        to_collector = to is not None and to.matching("collector|any", "collector, any or a who") == "collector"
        return What(value.name, signals=signals, to_collector=to_collector)

    def _unknown_code(self, value: Value) -> What:
        fields = value.fields("lists", "sha256", "except")
        if not fields.keys() & {"lists", "sha256"}:
            raise value.refused("unknown_code needs lists or sha256")
        hashes = frozenset(
            it.matching("[0-9a-fA-F]{64}", "64 hex digits").lower() for it in _each(fields.get("sha256"))
        )
        lists, excepted = tuple(it.path() for it in _each(fields.get("lists"))), self._paths(fields.get("except"))
        return What(value.name, excepted=excepted, lists=lists, hashes=hashes)

    def _counted(self, limit: str, value: Value | None) -> list[Value]:
        for item in _each(value):
            self._count(limit, item)
        return _each(value)

    def _paths(self, value: Value | None) -> tuple[str, ...]:
        return tuple(it.path() for it in self._counted("paths", value))

    def _ports(self, value: Value | None) -> tuple[int, ...]:
        return tuple(it.number(1, 65535) for it in self._counted("networks and ports", _unless_any(value)))

    def _networks(self, value: Value | None) -> tuple[IPv6Network, ...]:
        return tuple(map(_network, self._counted("networks and ports", value)))


def _each(value: Value | None) -> list[Value]:
    return value.each() if value else []


def _unless_any(value: Value | None) -> Value | None:
    return None if value and value.content == "any" else value


def _network(value: Value) -> IPv6Network:
    what = "an address, or a network with no host bits such as 192.0.2.0/24"
    try:
        return as_ipv6(ip_network(value.matching(r"[0-9a-fA-F:.]+(/\d{1,3})?", what)))
    except ValueError:
        raise value.expected(what) from None


def _signal_number(value: Value) -> int:
    what = "a signal's name or number"
    if (name := value.matching(r"\w+", what)).isdigit():
        return value.number(1, 64)
    name = f"SIG{name.removeprefix('SIG')}"
    if name in _ALIASES or (number := Signals.__members__.get(name, 0)) not in range(1, 32):
        raise value.expected(what)
    return int(number)


def _seconds(value: Value | None) -> int:
    if not value:
        return 300
    what = "from 1s to 24h, such as 90s or 5m"
    text = value.matching(r"\d{1,9} ?[smhSMH]", what).lower()
    if not 1 <= (seconds := int(text[:-1]) * _UNITS[text[-1]]) <= 86_400:
        raise value.expected(what)
    return seconds
