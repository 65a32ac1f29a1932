"""Finds the nodes that a selector names."""

import heapq
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, groupby, islice
from typing import NamedTuple

from backtrail_graph.errors import BadInputError, NoMatchError
from backtrail_graph.hosts import hosts_named
from backtrail_graph.masking.text import mask_node
from backtrail_graph.model.directory_moves import former_paths
from backtrail_graph.model.index_keys import Key, Value
from backtrail_graph.model.text import byte_spellings, refang, unquote
from backtrail_graph.model.types import TIME_MAX, Kind, Name, Node
from backtrail_graph.store import Match, Prevalence, Scan, SearchTimeoutError
from backtrail_graph.stores.prevalence import by_host
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.selectors import Pattern, Selector, containing, parse_selector

_FIRST_BATCH = 256
_LARGEST_BATCH = 65_536
_MOST_IMAGES = 10_000
_USER_SAMPLE = 2_000  # processes from which a name's user id on each host is learned


class Page(NamedTuple):
    nodes: list[Node]
    next: Match | None


def find(
    reader: Reader,
    selector: Selector,
    limit: int,
    *,
    hosts: Collection[str] | None = None,
    born_by: int = TIME_MAX,
    after: Match | None = None,
) -> Page:
    """Return a page of the selector's matches, the most recently active first."""
    nodes = list(islice(matches(reader, selector, hosts=hosts, born_by=born_by, after=after), limit + 1))
    return Page(nodes[:limit], _position(nodes[limit - 1]) if len(nodes) > limit else None)


def matches(
    reader: Reader,
    selector: Selector,
    *,
    hosts: Collection[str] | None = None,
    born_by: int = TIME_MAX,
    after: Match | None = None,
) -> Iterator[Node]:
    """Yield the selector's matches, the most recently active first, until the deadline."""
    if selector.parts:
        return _merged([matches(reader, it, hosts=hosts, born_by=born_by, after=after) for it in selector.parts])
    if selector.kind == "host":
        hosts = [host for host in hosts_named(reader.store, str(selector.values[0])) if hosts is None or host in hosts]
    selector = _resolved(reader, selector)
    if not selector.keys and not selector.patterns:
        nodes = sorted(reader.load(map(str, selector.values)), key=_position, reverse=True)
        return (it for it in nodes if (hosts is None or it.host in hosts) and (not after or _position(it) < after))

    def looked_up(born_by: int, after: Match | None) -> Iterator[Node]:
        values = _stored_values(reader, selector)
        lookups = (partial(reader.store.lookup, key, values, hosts=hosts, born_by=born_by) for key in selector.keys)
        nodes = _merged([_batches(reader, lookup, after) for lookup in lookups])
        return (node for node in nodes if selector.kind != "file" or selected_names(node, selector))

    def scanned(pattern: Pattern, born_by: int, after: Match | None) -> Iterator[Node]:
        scan = partial(reader.store.scan, pattern.scan, hosts=hosts, born_by=born_by)
        found = filter(pattern.accepts, _batches(reader, scan, after))
        return (node for node in found if not reader.masked or pattern.accepts(mask_node(node)))

    ways: list[Callable[[int, Match | None], Iterator[Node]]] = [looked_up] if selector.keys else []
    ways += [partial(scanned, pattern) for pattern in selector.patterns]
    return next((way for way in ways[:-1] if any(way(TIME_MAX, None))), ways[-1])(born_by, after)


def search(reader: Reader, text: str) -> Iterator[Node]:
    """Yield what a bare word may mean: a hash, a pid, part of a name or address, an audit key, a user or a host."""
    text, seen = text.strip(), set()
    bare = unquote(text)
    parts = [containing(it) for it in dict.fromkeys((text, bare, refang(bare))) if it]

    def parsed(*kinds: str) -> Iterator[Selector]:
        for kind in kinds:
            with suppress(BadInputError):
                yield parse_selector(f"{kind}:{bare}")

    for selector in chain(parsed("sha256", "pid"), parts, parsed("ip", "dns", "key", "user", "host")):
        with suppress(NoMatchError):
            for node in matches(reader, selector):
                if node.id not in seen:
                    seen.add(node.id)
                    yield node
        if reader.deadline.passed:
            reader.cut_short = True
            return


def prevalence(reader: Reader, selector: Selector, most: int = TIME_MAX) -> list[Prevalence]:
    """Return how many nodes match on each host and when, the host with the most matches first."""
    if selector.kind == "id":
        raise BadInputError("an id names one node; ask about its path, program, hash or peer")
    values = _stored_values(reader, selector)
    rows = [row for key in selector.keys for row in reader.store.prevalence(key, values, reader.deadline, most)]
    singly = () if rows else islice(matches(reader, selector), most)
    totals = by_host(rows or (Prevalence(it.host, 1, it.first_seen, it.last_seen) for it in singly))
    return sorted(totals, key=lambda row: (-row.nodes, row.host))


def images_of(reader: Reader, image: Node) -> list[Node]:
    """Return the images of the programs that one process ran in turn, oldest first."""
    if image.facts.pid is None:
        return [image]
    matches = reader.store.lookup(Key.PID, [image.facts.pid], _MOST_IMAGES, hosts=[image.host])
    same_pid = {node.id: node for node in reader.load(match.id for match in matches)}
    successor = {node.facts.parent: node for node in same_pid.values()}
    images = {image.id: image}
    first = last = image
    while (earlier := same_pid.get(first.facts.parent or "")) and earlier.id not in images:
        images, first = {earlier.id: earlier} | images, earlier
    while (later := successor.get(last.id)) and later.id not in images:
        images[later.id] = last = later
    return list(images.values())


def selected_names(node: Node, selector: Selector) -> list[Name]:
    return [name for name in node.names if name.path in selector.values]


def _stored_values(reader: Reader, selector: Selector) -> Collection[Value]:
    if selector.kind == "file":
        return former_paths(reader.store, (value for value in selector.values if isinstance(value, bytes)))
    return selector.values


def _resolved(reader: Reader, selector: Selector) -> Selector:
    """Return the look-up or scan for a selector whose meaning depends on what the graph holds."""
    text, kind = selector.text, selector.kind
    if kind == "host":
        return Selector(text, kind, patterns=[Pattern(Scan(), bool)])
    if kind == "user":
        return Selector(text, kind, patterns=[_processes_of(reader, str(selector.values[0]))])
    if kind != "session":
        return selector
    number = str(selector.values[0])
    sessions = [number] if "/" in number else [f"{r.writer.host}/{r.writer.boot}/{number}" for r in reader.store.runs()]
    return Selector(text, kind, (Key.SESSION,), sessions)


def _processes_of(reader: Reader, user: str) -> Pattern:
    """Return the pattern of the processes that ran as a user or in the user's logins, even after sudo."""
    if user == "root" or (user.isascii() and user.isdigit() and len(user) <= 10):
        uids = [0 if user == "root" else int(user)]
        return Pattern(Scan(Kind.PROCESS, facts={"uid": uids, "login_uid": uids}), bool)
    names = byte_spellings(user)
    named = reader.load(
        match.id for match in reader.store.scan(Scan(Kind.PROCESS, facts={"user": names}), _USER_SAMPLE)
    )
    accounts = {(process.host, process.facts.uid) for process in named if process.facts.uid is not None}
    uids = sorted({uid for _, uid in accounts})

    def accepts(process: Node) -> bool:
        facts = process.facts
        return facts.user in names or any((process.host, uid) in accounts for uid in (facts.uid, facts.login_uid))

    return Pattern(Scan(Kind.PROCESS, facts={"user": names, "uid": uids, "login_uid": uids}), accepts)


def _batches(reader: Reader, fetch: Callable[..., list[Match]], after: Match | None) -> Iterator[Node]:
    size = _FIRST_BATCH
    while True:
        try:
            batch = fetch(size, after=after, deadline=reader.deadline)
        except SearchTimeoutError as error:
            reader.cut_short = True
            yield from reader.load(match.id for match in error.found)
            return
        yield from reader.load(match.id for match in batch)
        if len(batch) < size or reader.deadline.passed:
            reader.cut_short |= len(batch) == size
            return
        after, size = batch[-1], min(size * 8, _LARGEST_BATCH)


def _merged(streams: list[Iterator[Node]]) -> Iterator[Node]:
    return (next(same) for _, same in groupby(heapq.merge(*streams, key=_position, reverse=True), _position))


def _position(node: Node) -> Match:
    return Match(node.last_seen, node.id)
