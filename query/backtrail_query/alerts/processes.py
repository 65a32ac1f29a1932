"""Finds the program image that an alert names: by its pid, or else by what it ran, where and when."""

from collections.abc import Iterator
from typing import NamedTuple

from backtrail_graph.masking.text import mask_text
from backtrail_graph.model.index_keys import CONTAINER_PREFIX, Key
from backtrail_graph.model.text import basename, byte_spellings, decode_escaped
from backtrail_graph.model.types import SECOND, Kind, Node
from backtrail_graph.tracking.find import find, images_of
from backtrail_graph.tracking.selectors import containing
from backtrail_query.alerts.model import ProcessClue
from backtrail_query.alerts.search import TOLERANCE, Candidate, Search, timing

_FOLDERS = ("/usr/bin", "/bin", "/usr/sbin", "/sbin", "/usr/local/bin", "/usr/local/sbin")
_KERNEL_NAME = 15
_LONG_ARGUMENTS = 200  # from which on a sensor may have cut them


class _Likeness(NamedTuple):
    """Each is true if alert and node agree on it, false if they differ, and none if either does not know."""

    pid: bool | None
    start_time: bool | None
    program: bool | None
    arguments: bool | None
    container: bool | None
    pod: bool | None
    parent: bool | None
    namespace_pid: bool | None

    def listed(self, verdict: bool) -> list[str]:
        return [name.replace("_", " ") for name, value in self._asdict().items() if value is verdict]


def find_processes(search: Search, clue: ProcessClue, actors: set[str]) -> list[Candidate]:
    """`actors` used the alert's file or connection at its time."""
    recorded = search.recorded(TOLERANCE)
    # A container id is unique in the fleet, so it outweighs a host name.
    hosts = [host for host in recorded if host in search.named] if search.named and not clue.container else recorded
    for nodes in _look_ups(search, clue, hosts, actors):
        judged = (_judge(search, clue, node, actors) for node in {node.id: node for node in nodes}.values())
        if found := [candidate for candidate in judged if candidate]:
            return _one_image_each(search, found) if clue.pid else _without_copies(clue, found)
    return []


def _look_ups(search: Search, clue: ProcessClue, hosts: list[str], actors: set[str]) -> Iterator[list[Node]]:
    """The cheapest and narrowest first."""
    if clue.pid:
        yield search.nearby(Key.PID, [clue.pid], hosts, TOLERANCE)
        return
    guesses = [f"{folder}/{clue.name}" for folder in _FOLDERS] if clue.name else []
    programs = [raw for path in filter(None, (clue.exe, *guesses)) for raw in byte_spellings(path)]
    command = f"{clue.name or clue.exe} {clue.arguments or ''}"
    arguments = clue.arguments if mask_text(command) == command else None  # no look-up may confirm a secret
    words = arguments.split(" ") if arguments else []
    commands = ["\0".join([first, *words]) for first in filter(None, (clue.name, clue.exe, *guesses))]
    yield [
        *search.nearby(Key.EXE, programs, hosts, TOLERANCE),
        *search.nearby(Key.COMMAND, commands, hosts, TOLERANCE),
        *search.nearby(Key.CONTAINER, [clue.container[:CONTAINER_PREFIX]] if clue.container else [], hosts, TOLERANCE),
        *(node for node in search.known(list(actors)) if node.host in hosts),
    ]
    # A name without a path may be a script's, or a link's. This look-up reads every node.
    if clue.name and not clue.exe and hosts:
        text = max(clue.name, arguments or "", key=len).lower()[:_LONG_ARGUMENTS]
        matches = find(search.reader, containing(text), 500).nodes
        yield [node for node in search.known([match.id for match in matches]) if node.host in hosts]


def _judge(search: Search, clue: ProcessClue, node: Node, actors: set[str]) -> Candidate | None:
    if node.kind is not Kind.PROCESS:
        return None
    same = _compare(search, clue, node)
    named = node.host in search.named
    placed = named or bool(same.container)
    contradicted = False in (same.program, same.container, same.start_time) or (
        same.arguments is False and not clue.pid
    )
    supported = same.program or same.container or same.start_time or (named and same.pid)
    if contradicted or not supported or (search.named and not placed):
        return None
    distance = _distance(search, clue, node)
    if distance is None:
        return None

    differences, idle, acted = same.listed(False), distance > TOLERANCE, node.id in actors
    reasons = [
        f"it has the same {', '.join(same.listed(True))}",
        differences and f"but not the same {', '.join(differences)}",
        timing(distance, "started" if clue.starting else "active"),
        acted and "it used the alert's file or connection at that time",
        not clue.pid and "the alert has no pid",
    ]
    unconfirmed = (clue.container and not same.container, clue.arguments and not same.arguments, actors and not acted)
    certain = same.pid and (placed or same.start_time) and (not idle or same.program or same.start_time)
    return Candidate(
        node,
        distance,
        [reason for reason in reasons if isinstance(reason, str)],
        certain=bool(certain) and same.arguments is not False,
        doubts=len(differences) + sum(map(bool, unconfirmed)) + 2 * idle,
    )


def _compare(search: Search, clue: ProcessClue, node: Node) -> _Likeness:
    facts = node.facts
    return _Likeness(
        pid=_same(clue.pid, facts.pid),
        start_time=_same_start(search, clue, node),
        program=_same_program(clue, node),
        arguments=_same_arguments(clue, node),
        container=_same(*(name and name[:CONTAINER_PREFIX] for name in (clue.container, facts.container))),
        pod=_same(clue.pod, facts.pod),
        parent=_same(clue.ppid, facts.ppid),
        namespace_pid=_same(clue.ns_pid, facts.ns_pid),
    )


def _distance(search: Search, clue: ProcessClue, node: Node) -> int | None:
    """None if the image cannot have been running."""
    facts = node.facts
    began = node.first_seen if facts.started is None else facts.started
    if clue.starting:
        distance = search.distance(node, began, began)
        return distance if distance <= TOLERANCE else None
    distance = search.distance(node, began, node.last_seen if facts.ended is None else facts.ended)
    # Not all that a sensor sees is a flow, so an image that has not ended may have been running unseen.
    unseen = facts.ended is None and search.time_on(node.host) > began and _same_boot(search, node)
    return distance if distance <= TOLERANCE or (unseen and not _was_replaced(search, node)) else None


def _same_boot(search: Search, node: Node) -> bool:
    at = search.time_on(node.host)
    return any(run.writer.boot == node.boot and run.last + TOLERANCE >= at for run in search.hosts[node.host].runs)


def _was_replaced(search: Search, node: Node) -> bool:
    """By an exec, or by a later process with its pid."""
    later = search.nearby(Key.PID, [node.facts.pid or 0], [node.host], 0)
    return any(other.facts.parent == node.id or other.first_seen > node.last_seen for other in later)


def _same(claimed: object, recorded: object) -> bool | None:
    return claimed == recorded if claimed and recorded else None


def _same_program(clue: ProcessClue, node: Node) -> bool | None:
    """Sensors differ on whether they follow links, and name a script either by itself or by its interpreter."""
    facts = node.facts
    names = [
        decode_escaped(basename(name)).lstrip("-") for name in (facts.exe, facts.comm, *(facts.argv or ())[:1]) if name
    ]
    if not names or not (clue.exe or clue.name):
        return None
    if clue.exe:
        if facts.exe and _merged(decode_escaped(facts.exe)) == _merged(clue.exe):
            return True
        elsewhere = facts.exe and clue.exe.rpartition("/")[2] == names[0] and not clue.pid
        return not elsewhere and clue.exe.rpartition("/")[2] in names
    names += [decode_escaped(basename(word)) for word in (facts.argv or ())[1:2]]
    return any(name[:_KERNEL_NAME] == (clue.name or "")[:_KERNEL_NAME] for name in names)


def _merged(path: str) -> str:
    return path.removeprefix("/usr")


def _same_arguments(clue: ProcessClue, node: Node) -> bool | None:
    argv = node.facts.argv
    if clue.arguments is None or not argv:
        return None

    def comparable(arguments: str) -> str:
        """Masks the arguments: either side may have done so, and a sender must not be able to test a guess."""
        program = decode_escaped(basename(argv[0])).partition(" ")[0]
        return mask_text(" ".join([program, *arguments.split()])).partition(" ")[2]

    claimed = comparable(clue.arguments)
    # The kernel puts a script's interpreter before its arguments, and each side may have looked before or after.
    script = [decode_escaped(basename(word))[:_KERNEL_NAME] == clue.name for word in argv[:2]]
    starts = [1, *([0] if script[0] else []), *([2] if any(script[1:]) else [])]
    for recorded in (comparable(decode_escaped(b" ".join(argv[start:]))) for start in starts):
        cut_by_sensor = len(claimed) > _LONG_ARGUMENTS and recorded.startswith(claimed)
        if recorded == claimed or cut_by_sensor or (node.facts.truncated and claimed.startswith(recorded)):
            return True
    return False


def _same_start(search: Search, clue: ProcessClue, node: Node) -> bool | None:
    """Tells the holders of a reused pid apart."""
    if not (clue.started and clue.pid):
        return None
    started = search.hosts[node.host].from_utc(clue.started)
    images = images_of(search.reader, node)
    if any(abs((image.facts.started or image.first_seen) - started) <= TOLERANCE for image in images):
        return True
    return False if node.last_seen < started - TOLERANCE else None


def _one_image_each(search: Search, candidates: list[Candidate]) -> list[Candidate]:
    """The images of one process are no rivals: the best stands for it, and of equals the one that began last."""
    if len(candidates) == 1:
        return candidates
    worst_first = sorted(candidates, key=lambda c: (-c.doubts, -c.distance, c.node.first_seen))
    return list({images_of(search.reader, candidate.node)[0].id: candidate for candidate in worst_first}.values())


def _without_copies(clue: ProcessClue, candidates: list[Candidate]) -> list[Candidate]:
    """A shell forks a copy of itself, with the same command line, for every command that it runs."""
    by_id = {candidate.node.id: candidate for candidate in candidates}

    def is_copy(candidate: Candidate) -> bool:
        node, parent = candidate.node, by_id.get(candidate.node.facts.parent or "")
        if not parent or parent.node.facts.pid == node.facts.pid or parent.doubts > candidate.doubts:
            return False
        return clue.starting or node.last_seen - node.first_seen < SECOND

    return [candidate for candidate in candidates if not is_copy(candidate)]
