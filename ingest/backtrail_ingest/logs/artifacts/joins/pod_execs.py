"""Ties each `kubectl exec` to the process that it started, on whichever node that ran."""

from collections.abc import Iterable, Iterator

from backtrail_graph.model.index_keys import Key
from backtrail_graph.model.text import basename, decode_escaped
from backtrail_graph.model.types import SECOND, Facts, Node
from backtrail_ingest.logs.artifacts.joins.host_graph import Basis, HostGraph, known
from backtrail_ingest.logs.artifacts.joins.recorded import SLACK, Recorded, program_of
from backtrail_ingest.logs.artifacts.records import PodExec
from backtrail_ingest.stream.events import Object

_STARTING = 30 * SECOND  # from the request to the command, on a busy node
_RUNTIMES = (b"runc", b"crun", b"containerd-shim", b"conmon", b"youki", b"memfd:runc", b"exe")


def add_pod_execs(own: HostGraph, nodes: list[HostGraph], execs: Iterable[PodExec]) -> None:
    """Adds the requests. One whose process no node recorded goes to a stand-in on `own`, the API server's host."""
    taken: set[str] = set()
    for request in execs:
        found = [(it, graph) for graph in nodes for it in _candidates(graph.recorded, request) if it.id not in taken]
        in_pod = [pair for pair in found if pair[0].facts.pod]
        # Without the pod's name, the same command on two nodes is a toss-up.
        found = in_pod or (found if len({process.host for process, _ in found}) == 1 else [])
        if found and request.status < 400:
            process, graph = min(found, key=lambda pair: (abs(pair[0].first_seen - request.time), pair[0].id))
            taken.add(process.id)
            by = "pod, command and time" if in_pod else "command and time"
            _add(graph, request, known(process), process.first_seen, f"joined by {by}")
        else:
            facts = Facts(argv=request.argv or None, pod=request.pod, pod_namespace=request.namespace)
            facts.comm = basename(request.argv[0]) if request.argv and request.status < 400 else b"kube-apiserver"
            _add(own, request, own.process((request.pod, request.argv), request.time, facts), request.time, None)


def _candidates(recorded: Recorded, request: PodExec) -> Iterator[Node]:
    """Yields the processes that a container runtime started with the request's command, just after it."""
    first, last = request.time - SLACK, request.time + _STARTING
    if not (request.argv and recorded.covers(first, last)):
        return
    # The kernel puts a script's interpreter before its arguments.
    commands = [b"\0".join((*shell, *request.argv)) for shell in ((), (b"/bin/sh",), (b"/bin/bash",))]
    for process in recorded.having(Key.COMMAND, commands, last):
        facts = process.facts
        in_pod = facts.pod in (None, request.pod) and facts.pod_namespace in (None, request.namespace)
        if process.first_seen >= first and in_pod and _is_entered(process, recorded.parent(process)):
            yield process


def _is_entered(process: Node, parent: Node | None) -> bool:
    """Returns whether a process came from outside its container, and not from one that ran there already."""
    if parent is None or (program := program_of(parent)) is None:
        return process.facts.container is not None or process.facts.pod is not None
    is_runtime = program.startswith(_RUNTIMES) or (parent.facts.comm or b"").startswith(b"runc")
    return is_runtime or process.facts.container not in (None, parent.facts.container)


def _add(graph: HostGraph, request: PodExec, process: Object, at: int, joined_by: str | None) -> None:
    claimed, peer = request.sources[:-1], request.sources[-1] if request.sources else None
    facts = Facts(protocol="tcp", role="server", remote_ip=peer, account=request.user.encode())
    facts.auth_method, facts.user_agent, facts.http_status = "kubernetes", request.agent, request.status
    facts.request = f"exec in {request.namespace}/{request.pod}: {decode_escaped(b' '.join(request.argv))}"
    facts.forwarded_for, facts.label = claimed or None, request.user.encode()
    socket = graph.socket((request.time, request.user, request.pod), min(request.time, at), facts)
    who = f"Kubernetes user {request.user}" + (f", as {request.impersonated}" if request.impersonated else "")
    basis = Basis(request.origin, "; ".join(filter(None, (who, joined_by))), joined_by is not None)
    for op in ("accept", "login") if request.status < 400 else ("login_failed",):
        graph.flow(op, socket, process, at, basis)
