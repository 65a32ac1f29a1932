"""Finds what web servers did that calls for an explanation: the programs they started and the scripts they wrote."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from backtrail_graph.linux.programs import Program, runs
from backtrail_graph.model.text import basename
from backtrail_graph.model.types import SECOND, Direction, Kind, Node
from backtrail_graph.store import Window
from backtrail_graph.tracking.lineage import NO_LOGIN
from backtrail_ingest.logs.artifacts.joins.host_graph import known
from backtrail_ingest.logs.artifacts.joins.recorded import Recorded, program_of
from backtrail_ingest.stream.events import Object

WEB_ACCOUNTS = frozenset(b"www-data apache nginx http httpd www wwwrun lighttpd caddy tomcat tomcat8 tomcat9".split())

_WEB_UIDS = (33, 48, 82)  # the web account on Debian, Red Hat and Alpine
_WEB_SERVER = re.compile(
    rb"nginx|openresty|apache2?|httpd[\w.-]*|lighttpd|caddy|(php|lsphp)[\d.]*(-fpm|-cgi)[\d.]*|lsphp[\d.]*|fcgiwrap"
    rb"|suexec|uwsgi.*|gunicorn.*|puma|unicorn"
)
_SCRIPT = re.compile(rb"\.(ph(p\d?|tml|ar)|jspx?|war|aspx?|cgi|pl|py|sh|so|htaccess)$", re.IGNORECASE)
_LONGEST_REQUEST = 120 * SECOND
_MOST_OUTFLOWS = 20_000


@dataclass
class Act:
    """Something that a request may have caused."""

    worker: Object  # the process that would have received the request
    time: int
    words: bytes  # the command line, or the name of the file
    cwd: bytes | None
    direct: bool = True  # the worker itself did it, and not a shell that it started some time before
    serves_web: bool = True  # otherwise only the request's content can show that the worker is a web server
    ended: int | None = None


class _Role(Enum):
    WEB = auto()
    POSSIBLE = auto()  # a runtime outside any login, or a process that is known only as someone's parent


def web_acts(recorded: Recorded, first: int, last: int) -> list[Act]:
    """Returns the acts that the requests of a span of time may explain, oldest first."""
    first, last = first - _LONGEST_REQUEST, last + _LONGEST_REQUEST
    workers: dict[str, tuple[Node, _Role]] = {}
    for node in recorded.every(Kind.PROCESS, first - 86_400 * SECOND, last):
        if role := _role_of(node):
            workers[node.id] = node, role
    acts = []
    for node in recorded.every(Kind.PROCESS, first, last):
        if node.facts.parent in workers and node.first_seen >= first and (act := _start_of(node, workers)):
            acts.append(act)
    for node, role in workers.values():
        if role is _Role.WEB:
            acts += _scripts_written(recorded, node, first)
    return sorted(acts, key=lambda act: (act.time, act.words))


def _role_of(node: Node) -> _Role | None:
    facts, program = node.facts, program_of(node)
    if program is None:
        return _Role.POSSIBLE if facts.parent is None and facts.pid != 1 else None
    is_runtime = runs(facts, Program.INTERPRETER)
    if _WEB_SERVER.fullmatch(program):
        return _Role.WEB
    if is_runtime and facts.parent is None and _has_web_account(node):
        return _Role.WEB
    return _Role.POSSIBLE if is_runtime and facts.login_uid in (None, NO_LOGIN) else None


def _has_web_account(node: Node) -> bool:
    return node.facts.user in WEB_ACCOUNTS or node.facts.uid in _WEB_UIDS


def _start_of(child: Node, workers: dict[str, tuple[Node, _Role]]) -> Act | None:
    """Returns the act of starting this child of a worker, unless it is only another worker."""
    worker, role = workers[child.facts.parent or ""]
    program, time = program_of(child), child.first_seen
    if program is None or program == program_of(worker) or _WEB_SERVER.fullmatch(program):
        return None
    if worker.facts.pid == child.facts.pid and worker.facts.parent in workers:  # the copy between fork and exec
        time = worker.first_seen
        worker, role = workers[worker.facts.parent]
    # A master process that runs as root starts log rotators and the like, and cron runs jobs under the web account.
    if role is _Role.WEB:
        serves_web = child.facts.uid != 0
    else:
        may_be_a_server = child.id in workers  # which its supervisor has just started
        serves_web = _has_web_account(child) and child.facts.login_uid in (None, NO_LOGIN) and not may_be_a_server
    command = b" ".join(child.facts.argv or [program])
    return Act(known(worker), time, command, child.facts.cwd, serves_web=serves_web, ended=child.facts.ended)


def _scripts_written(recorded: Recorded, worker: Node, since: int) -> Iterator[Act]:
    outflows = recorded.edges(Direction.FORWARD, Window(worker.id, low=since), _MOST_OUTFLOWS)
    writes = {edge.target: edge for edge in reversed(outflows) if edge.op in ("create", "rename", "write")}
    for file in recorded.nodes(writes).values():
        if file.path and _SCRIPT.search(file.path):
            yield Act(known(worker), writes[file.id].first, basename(file.path), None)
