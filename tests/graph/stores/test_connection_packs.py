"""A store that packs short connections answers as one that keeps each as a node with its edges."""

import sqlite3
from contextlib import closing
from itertools import product
from random import Random

import pytest
from msgspec.structs import replace

from backtrail_graph.model.index_keys import SOCKET_VALUES, Key
from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.types import SECOND, TIME_MAX, Direction, Facts, Kind
from backtrail_graph.retention import expire, horizon_for_size
from backtrail_graph.store import Scan, Window
from backtrail_graph.stores import open_store, prevalence
from backtrail_graph.stores.connections import packing
from backtrail_graph.stores.neo4j import packs as neo4j_packs
from backtrail_graph.stores.sqlite import packs as sqlite_packs
from backtrail_ingest.builder import build
from backtrail_ingest.stream.events import Batch, Description, Flow, Object, ObjectKind
from tests.support.scene import EPOCH, MS, envelope

PROCESSES = [Object(ObjectKind.PROCESS, bytes([number])) for number in range(2)]
PEERS = ["203.0.113.7", "203.0.113.70", "2001:db8::1"]


def traffic(seed, host=b"h" * 16, batches=4, each=90, late=0.1):
    """Returns updates of many connections. Some go on in the next batch, or are shared by both processes."""
    chance, now, updates, earlier = Random(seed), 0, [], []
    for seq in range(batches):
        objects, events, began = [*PROCESSES], [], now
        for number in range(each):
            now += chance.choices([MS, SECOND], [9, 1])[0] + chance.randrange(1000)
            process, socket = chance.choices([0, 1], [4, 1])[0], len(objects)
            if earlier and chance.random() < late:
                objects.append(earlier.pop(chance.randrange(len(earlier))))
                events.append(Flow("receive", socket, process, now, 0))
                continue
            objects.append(Object(ObjectKind.SOCKET, b"%d %d" % (seq, number)))
            peer = chance.choice([*PEERS, f"198.51.100.{chance.randrange(256)}"])
            own = {"local_ip": "2001:db8::2" if ":" in peer else "10.0.0.1", "local_port": 80, "role": "server"}
            facts = Facts(protocol="tcp", remote_ip=peer, remote_port=chance.randrange(1024, 65536), **own)
            events += [
                Description(socket, now, replace(facts, dns=chance.choice([None, None, "Cdn.example."]))),
                Flow("accept", socket, process, now + 1, 0, thread=7),
                Flow(
                    "receive", socket, chance.choices([process, 1 - process], [20, 1])[0], now + 2, 0, position=number
                ),
                Flow("send", process, socket, now + 3, chance.randrange(3 * SECOND), cause=chance.choice([None, 5, 6])),
            ]
        earlier += [objects[event.object] for event in events if isinstance(event, Description)]
        header = replace(envelope(), host=host, seq=seq, base=EPOCH, until=EPOCH + now)
        updates.append(replace(build(Batch(header, objects, events)), first=EPOCH + began))
    return updates


class Pair:
    """The store under test, and a SQLite store that never packs."""

    def __init__(self, packed, plain, monkeypatch):
        self.packed, self.plain, self.monkeypatch, self.nodes = packed, plain, monkeypatch, {}

    def apply(self, updates, dataset=LIVE):
        self.nodes |= {node.id: node for update in reversed(updates) for node in update.nodes}
        for update in updates:
            self.packed.apply([update], dataset)
            with self.monkeypatch.context() as patch:
                patch.setattr(packing, "_FEWEST_CONNECTIONS", TIME_MAX)
                self.plain.apply([update], dataset)

    def agree(self, ask):
        answer = ask(self.plain)
        assert ask(self.packed) == answer
        return answer

    def agree_on_everything(self, seed):
        chance = Random(seed)
        assert self.agree(lambda store: store.nodes([*self.nodes, "absent"]))
        sockets = [node for node in self.nodes.values() if node.facts.remote_ip]
        processes = [node for node in self.nodes.values() if node.kind is Kind.PROCESS][:2]
        self._agree_on_edges(chance, processes, chance.sample(sockets, 6))
        for key, value_of in SOCKET_VALUES.items():
            self._agree_on_values(
                chance, key, list({value_of(it) or "none" for it in chance.sample(sockets, 3)}), sockets
            )
        for scan in (Scan(), Scan(text="203.0.113.7"), Scan(Kind.SOCKET, ":1"), Scan(facts={"dns": ["Cdn.example."]})):
            first = self.agree(lambda store, scan=scan: store.scan(scan, 70))
            assert self.agree(lambda store, scan=scan, first=first: store.scan(scan, 999, after=first[3]))

    def _agree_on_edges(self, chance, processes, sockets):
        low, high = sorted(it.first_seen + 2 for it in chance.sample(sockets, 2))
        windows = [Window(it.id, *span) for it in processes + sockets for span in ((), (low, high))]
        for direction, limit in product(Direction, (1, 40, 2000)):
            self.agree(lambda store, how=(direction, windows, limit): store.degrees(*how))
            for farthest, ops in ((False, None), (True, None), (False, ["accept", "send"]), (False, ["connect"])):
                how = {"direction": direction, "windows": windows, "limit": limit, "farthest": farthest, "ops": ops}
                self.agree(lambda store, how=how: store.edges(**how))
        assert self.agree(lambda store: sorted(store.caused(processes[0].id, [EPOCH + 5, EPOCH + 9], 999)))

    def _agree_on_values(self, chance, key, values, sockets):
        other = chance.choice(sockets)
        found = self.agree(lambda store: store.lookup(key, values, 5))
        self.agree(lambda store: store.lookup(key, values, 999, after=found[0] if found else None))
        self.agree(lambda store: store.lookup(key, values, 3, hosts=[other.host], born_by=other.first_seen))
        self.agree(lambda store: store.occurrences(key, values, 999))
        self.agree(lambda store: sorted(store.prevalence(key, values)))
        with self.monkeypatch.context() as patch:
            patch.setattr(prevalence, "_FEW", 0)
            self.agree(lambda store: sorted(row[:2] for row in store.prevalence(key, values)))


@pytest.fixture
def pair(any_store, tmp_path, monkeypatch):
    for module in (sqlite_packs, neo4j_packs):
        monkeypatch.setattr(module, "FEW_PACKS", 5)
    with open_store(tmp_path / "plain") as plain:
        yield Pair(any_store, plain, monkeypatch)


def packs_of(store):
    (process, *_) = traffic(0, batches=1)[0].nodes
    return store.packs.around([Window(process.id)], True, None, 999)[0]


def test_no_question_tells_a_packed_connection_from_another(pair):
    pair.apply(traffic(1) + traffic(2, b"i" * 16))
    packs = packs_of(pair.packed)
    assert sum(pack.size for pack in packs) > 200
    assert any(pack.moved for pack in packs)
    assert not packs_of(pair.plain)
    pair.agree_on_everything(1)


@pytest.mark.parametrize("deleted", ["first", "second"])
def test_a_dataset_takes_with_it_only_what_it_alone_reported(pair, deleted):
    updates = traffic(3)
    pair.apply(updates[:3], "first")
    pair.apply(updates[1:], "second")
    for store in (pair.packed, pair.plain):
        store.delete_dataset(deleted)
    pair.agree_on_everything(3)


def test_retention_removes_a_pack_once_all_of_it_is_old(pair):
    updates = traffic(4, late=0)
    pair.apply(updates)
    horizon = updates[2].last
    removed = [expire(store.pruner(), store.runs(), horizon).flows for store in (pair.packed, pair.plain)]
    assert 0 < removed[0] <= removed[1]
    assert min(pack.last for pack in packs_of(pair.packed)) >= horizon
    recent = [Window(node, horizon) for node in pair.nodes]
    assert any(pair.agree(lambda store: store.edges(Direction.FORWARD, recent, 999)))
    expire(pair.packed.pruner(), pair.packed.runs(), TIME_MAX - 1)
    assert not pair.packed.nodes(list(pair.nodes))
    assert not pair.packed.packs.counted(packing.counter_key(Key.IP), PEERS)


def test_packed_connections_count_towards_a_limit_on_size(any_store):
    any_store.apply(traffic(5, late=0))
    assert sum(any_store.pruner().histogram().values()) >= 360
    assert horizon_for_size(any_store.pruner(), 300) > EPOCH


def test_a_packed_connection_takes_a_third_of_the_room(store, tmp_path, monkeypatch):
    def size(folder):
        with closing(sqlite3.connect(tmp_path / folder / "graph.db")) as db:
            return db.execute("PRAGMA page_count").fetchone()[0]

    with open_store(tmp_path / "plain") as plain:
        empty = size("plain")
        Pair(store, plain, monkeypatch).apply(traffic(7, each=1000, late=0))
        assert 3 * (size("data") - empty) < size("plain") - empty


def test_deleting_leaves_no_row_of_a_pack(store, tmp_path):
    store.apply(traffic(6), "recording")
    store.delete_dataset("recording")
    with closing(sqlite3.connect(tmp_path / "data/graph.db")) as db:
        for table in ("packs", "pack_keys", "counters", "pack_texts WHERE pack_texts MATCH '\"203\"'"):
            assert db.execute(f"SELECT count(*) FROM {table}").fetchone() == (0,)
