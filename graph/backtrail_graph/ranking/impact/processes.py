"""The impact on processes: the rights that the story gained, what it left running, and what it killed."""

from collections.abc import Iterator, Mapping

from backtrail_graph.linux.places import Role, place_of
from backtrail_graph.linux.programs import Program, runs, runs_installed
from backtrail_graph.model.text import decode_escaped, short_name
from backtrail_graph.model.types import Kind, Node
from backtrail_graph.ranking.impact.footprint import Category, Footprint, Impact

_IN_THE_KERNEL = {"module": ("a kernel module", "T1547.006"), "bpf": ("a BPF program", None)}
_MOST_WRAPPERS = 8


def process_impact(footprint: Footprint, implants: Mapping[str, Node]) -> Iterator[Impact]:
    """`implants` are the processes that run the story's own code, each with that code."""
    footprint.reader.load(process.facts.parent for process in footprint.own if process.facts.parent)
    for process in footprint.own:
        yield from _privilege(footprint, process)
        for edge in footprint.found.edges.get(process.id, ()):
            if edge.op in _IN_THE_KERNEL and not runs_installed(process.facts, Program.SUPERVISOR):
                what, technique = _IN_THE_KERNEL[edge.op]
                reason = f"it loaded {what}" + (f" ({edge.detail})" if edge.detail else "")
                yield Impact(process, Category.PERSISTENCE, reason, process.id, edge, technique)
    for deed in footprint.deeds(Kind.PROCESS):
        if "signal" in deed.ops and deed.target.facts.exit_signal and deed.target.id not in footprint.found.own:
            yield Impact(
                deed.target, Category.DAMAGED, f"{short_name(deed.actor)} killed it", deed.actor.id, deed.surest
            )
    yield from _alive(footprint, implants)
    for service in footprint.reader.load(footprint.services):
        if service.facts.exe and service.facts.ended is None and not _was_replaced(footprint, service):
            yield Impact(service, Category.SHARED_STATE, "the story only passed through this process")


def _user_id(process: Node) -> int | None:
    return process.facts.uid if process.facts.euid is None else process.facts.euid


def _is_passage(process: Node) -> bool:
    """Return whether the program holds other rights only for its own task, as sudo, passwd and ping do."""
    facts = process.facts
    setuid = None not in (facts.uid, facts.euid) and facts.uid != facts.euid
    installed = facts.exe is not None and place_of(facts.exe, Role.LIBRARY) is not None
    interprets = runs(facts, Program.SHELL) or runs(facts, Program.INTERPRETER)
    return runs_installed(facts, Program.ELEVATOR) or (setuid and installed and not interprets)


def _privilege(footprint: Footprint, process: Node) -> Iterator[Impact]:
    if (now := _user_id(process)) is None or _is_passage(process):
        return
    earlier, through = process, None
    for _ in range(_MOST_WRAPPERS):
        if not (parents := footprint.reader.load(filter(None, [earlier.facts.parent]))):
            break
        earlier = parents[0]
        if not _is_passage(earlier):
            break
        through = earlier
    before = _user_id(earlier)
    if through and (earlier is through or before is None):
        before = through.facts.uid  # the record begins with sudo, whose real user id still says who called it
    if before not in (None, 0, now):
        user = "root" if now == 0 else decode_escaped(process.facts.user or b"") or f"user {now}"
        means = f" through {short_name(through)}" if through else ", without sudo or su"
        sudo = through is not None and runs(through.facts, Program.ELEVATOR)
        reason = f"user {before} became {user}{means}"
        yield Impact(process, Category.PRIVILEGE_GAINED, reason, process.id, None, "T1548.003" if sudo else "T1548")


def _was_replaced(footprint: Footprint, process: Node) -> bool:
    return any(edge.op == "exec" for edge in footprint.found.edges.get(process.id, ()))


def _alive(footprint: Footprint, implants: Mapping[str, Node]) -> Iterator[Impact]:
    """Most logs record no exits. There a missing end means nothing, so only the last run of each implant is listed.

    A script counts only if it opened a connection.
    """
    connected = {deed.actor.id for deed in footprint.deeds(Kind.SOCKET)}
    last_runs = {
        code.id: process.id
        for process in footprint.own
        if (code := implants.get(process.id)) and (process.id in connected or code.path == process.facts.exe)
    }
    for process in footprint.own:
        writer = footprint.reader.host(process.host).writer
        unread = process.id in footprint.found.unexplored
        if (
            process.facts.ended is not None
            or writer.boot != process.boot
            or unread
            or _was_replaced(footprint, process)
        ):
            continue
        if writer.source == "collector":
            yield Impact(process, Category.PROCESS_ALIVE, "it had not ended when the record ends")
        elif (code := implants.get(process.id)) and last_runs.get(code.id) == process.id:
            yield Impact(process, Category.PROCESS_ALIVE, f"it runs {short_name(code)}, and the record shows no end")
