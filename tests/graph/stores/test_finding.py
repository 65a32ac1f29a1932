"""Searches give the same answer by every plan, follow changes to the text, and stop at their deadline."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from backtrail_graph.errors import OutOfTimeError
from backtrail_graph.model.index_keys import Key
from backtrail_graph.model.types import Direction
from backtrail_graph.store import Scan
from backtrail_graph.stores import finding
from backtrail_graph.trace import Question, trace
from backtrail_graph.tracking.find import find
from backtrail_graph.tracking.reader import Deadline, Reader
from backtrail_graph.tracking.selectors import parse_selector
from tests.support.scene import Scene


def found(store, text):
    return {match.id for match in store.scan(Scan(text=text), 100)}


@pytest.mark.parametrize("nodes_per_match", [1, 200], ids=["sorted", "latest"])
def test_pages_of_a_common_value_are_in_order(any_store, monkeypatch, nodes_per_match):
    scene, chance = Scene(), random.Random(1)
    for _ in range(60):
        scene.wait(chance.choice([0, 1]))
        scene.process(chance.choice(["/bin/common", "/bin/other"]))
        scene.file(chance.choice(["/tmp/common", "/tmp/other"]))
    scene.into(any_store)
    searches = [
        lambda limit, **bounds: any_store.lookup(Key.EXE, [b"/bin/common"], limit, **bounds),
        lambda limit, **bounds: any_store.lookup(Key.PATH, [b"/tmp/common"], limit, **bounds),
        lambda limit, **bounds: any_store.scan(Scan(text="common"), limit, **bounds),
        lambda limit, **bounds: any_store.scan(Scan(text="mm"), limit, **bounds),
    ]
    wholes = [search(1000) for search in searches]
    monkeypatch.setattr(finding, "_FEW", 1)
    monkeypatch.setattr(finding, "_FIRST_SLICE", 3)
    monkeypatch.setattr(finding, "_NODES_PER_MATCH", nodes_per_match)
    for search, whole in zip(searches, wholes, strict=True):
        assert len(whole) > 20
        assert whole == sorted(whole, reverse=True)
        assert search(7) + search(7, after=whole[6]) == whole[:14]


def test_the_text_index_follows_new_names_new_facts_and_deletions(any_store):
    scene = Scene()
    process, file = scene.process("/bin/before"), scene.file("/tmp/first")
    long = scene.process("/bin/long", "x" * 2000, "needle")
    scene.into(any_store, "old")
    scene.describe(process, exe=b'/bin/af"ter', argv=[b"a"])
    scene.rename(process, file, "/tmp/first", "/tmp/sécond")
    scene.into(any_store, "old")
    assert found(any_store, "before") == {scene.id(long)}  # whose end the store cannot judge
    assert found(any_store, 'af"ter') == {scene.id(process), scene.id(long)}
    assert found(any_store, "/first") == found(any_store, "sécond") == {scene.id(file), scene.id(long)}
    any_store.delete_dataset("old")
    other = Scene("db1")
    new = other.process("/bin/new")
    other.into(any_store)
    assert (found(any_store, "/bin/"), found(any_store, "/first")) == ({other.id(new)}, set())


def test_a_user_and_an_audit_key_are_found_through_their_indexes(any_store):
    scene = Scene()
    ann, keyed = scene.process("/bin/sh", user=b"ann"), scene.process("/bin/sh", user=b"annette")
    scene.into(any_store)
    scene.describe(keyed, audit_keys=["exec", 'a"b'])
    scene.into(any_store)
    for facts, process in (({"user": [b"ann"], "uid": []}, ann), ({"audit_keys": ['a"b']}, keyed)):
        assert [match.id for match in any_store.scan(Scan(facts=facts), 9)] == [scene.id(process)]


def test_a_search_stops_inside_sqlite_and_says_so(store):
    scene = Scene()
    for _ in range(15_000):
        scene.process("/bin/sh")
    scene.into(store)
    with pytest.raises(OutOfTimeError):
        store.scan(Scan(facts={"uid": [7]}), 10, deadline=Deadline(-1))
    reader = Reader(store, Deadline(-1))
    assert (find(reader, parse_selector("user:7"), 10).nodes, reader.cut_short) == ([], True)
    with pytest.raises(OutOfTimeError):  # and not that nothing matches
        trace(Reader(store, Deadline(-1)), Question(parse_selector("user:7"), Direction.FORWARD))


def test_twenty_searches_past_their_deadline_each_give_the_start_of_the_answer(any_store, monkeypatch):
    monkeypatch.setattr(finding, "_FIRST_SLICE", 50)
    monkeypatch.setattr("backtrail_graph.stores.neo4j.store._SHORTEST_READ", 60)  # however busy the machine is
    scene = Scene()
    for number in range(400):
        scene.wait(1)
        scene.process("/bin/sh", uid=7 if number % 10 == 0 else 8)
    scene.into(any_store)
    whole = find(Reader(any_store), parse_selector("user:7"), 100).nodes
    readers = [Reader(any_store, Deadline(-1)) for _ in range(20)]
    with ThreadPoolExecutor(20) as pool:
        pages = list(pool.map(lambda reader: find(reader, parse_selector("user:7"), 100), readers))
    assert len(whole) == 40
    assert all(reader.cut_short for reader in readers)
    assert all(page.nodes == whole[:5] for page in pages)


def test_an_exact_trace_of_a_hub_keeps_what_it_had_room_for(store):
    scene = Scene()
    log = scene.file("/var/log/hub")
    for _ in range(1_000):
        scene.write(scene.process("/bin/writer"), log)
    scene.into(store)
    question = Question(parse_selector("file:/var/log/hub"), Direction.BACKWARD, exact=True)
    answer = trace(Reader(store, most_edges=300), question)
    assert len(answer.edges) == 300
    assert "budget" in [omission.reason for omission in answer.omitted]
