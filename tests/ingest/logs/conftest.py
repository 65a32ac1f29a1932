"""Imports logs into a real store, and answers in words that read like a scenario."""

import json
from itertools import count

import pytest

from backtrail_graph.model.text import endpoint
from backtrail_graph.model.types import Direction, Kind
from backtrail_graph.store import Scan, Window
from backtrail_graph.stores import open_store
from backtrail_graph.tracking.find import find
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.selectors import parse_selector
from backtrail_ingest.logs.formats.base import Options
from backtrail_ingest.logs.run import ImportJob
from backtrail_ingest.logs.sources import sources_of
from bench.logs.writer import AuditWriter
from tests.support.scene import ask


def labels(node):
    """Such as `curl 412`, `/etc/hosts`, `192.0.2.7:443` or `pipe`."""
    facts = node.facts
    if node.kind is Kind.PROCESS:
        name = (facts.exe or facts.comm or b"?").rpartition(b"/")[2].decode()
        return {f"{name} {facts.pid}"}
    if facts.remote_ip:
        return {endpoint(facts.remote_ip, facts.remote_port)}
    return {name.path.decode(errors="replace") for name in node.names} or {node.kind.value}


class Graph:
    def __init__(self, store, folder):
        self.store, self._folder, self._names = store, folder, count()

    def write(self, content, name=None):
        """Takes text, bytes, an audit writer's lines, or JSON documents."""
        if isinstance(content, list):
            content = "".join(item if isinstance(item, str) else json.dumps(item) + "\n" for item in content)
        path = self._folder / (name or f"log{next(self._names)}")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def load(self, *contents, dataset="logs", **options):
        paths = [content if hasattr(content, "is_dir") else self.write(content) for content in contents]
        return ImportJob(sources_of(paths), Options(**options)).into_store(self.store, dataset)

    def find(self, selector):
        return find(Reader(self.store), parse_selector(selector), 1000).nodes

    def facts(self, selector):
        return self.find(selector)[0].facts

    def trace(self, direction, selector, **question):
        return ask(self.store, direction, selector, exact=True, **question)

    def causes(self, selector, **question):
        return {label for node in self.trace("backward", selector, **question).nodes for label in labels(node)}

    def effects(self, selector, **question):
        return {label for node in self.trace("forward", selector, **question).nodes for label in labels(node)}

    def edges(self, ids):
        """The edges into these nodes, with all their values."""
        return {edge for page in self.store.edges(Direction.BACKWARD, [*map(Window, ids)], 10**6) for edge in page}

    def everything(self):
        """The ids of all nodes, and the keys of all edges."""
        nodes, edges = set(), set()
        fresh = {match.id for match in self.store.scan(Scan(), 10**6)}
        while fresh:
            nodes |= fresh
            found = [e for way in Direction for es in self.store.edges(way, [*map(Window, fresh)], 10**6) for e in es]
            edges |= {edge.key for edge in found}
            fresh = {end for edge in found for end in (edge.source, edge.target)} - nodes
        return nodes, edges


@pytest.fixture
def graph(store, tmp_path):
    return Graph(store, tmp_path)


@pytest.fixture
def new_graph(tmp_path):
    """Makes further graphs, each in a store of its own."""
    stores = []

    def make():
        folder = tmp_path / f"graph{len(stores)}"
        stores.append(open_store(folder))
        return Graph(stores[-1], folder)

    yield make
    for store in stores:
        store.close()


@pytest.fixture
def lines():
    """What `log` has written, an event an item."""
    return []


@pytest.fixture
def log(lines):
    return AuditWriter(lines.append)
