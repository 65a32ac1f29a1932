"""A trace goes on in the archive, and loads no more of it than it needs."""

import io
import sqlite3
import time
from contextlib import closing

import pytest
import zstandard
from msgspec.structs import replace

from backtrail_cli.commands.serve import DROPPED_FILE
from backtrail_graph.errors import BadInputError, NoMatchError
from backtrail_graph.hosts import load_hosts
from backtrail_graph.model.index_keys import Key
from backtrail_graph.model.restored import is_restored, restored_dataset
from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.types import Direction
from backtrail_graph.retention import expire
from backtrail_graph.store import Scan
from backtrail_graph.summary.tallies import HOUR
from backtrail_graph.trace import Question
from backtrail_graph.tracking.coverage import holes
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.selectors import parse_selector
from backtrail_ingest.archive import restoring
from backtrail_ingest.archive.indexer import Indexer
from backtrail_ingest.archive.layout import new_stem
from backtrail_ingest.archive.restoring import expire_restored
from backtrail_ingest.archive.storage import open_archive_storage
from backtrail_ingest.integrity.enrolment import Enrolment, enrol
from backtrail_ingest.loading import Loader
from backtrail_ingest.stream.events import Batch, SourceText
from backtrail_ingest.stream.frames import encode_frame, read_frames
from backtrail_query.history.restore import restore
from bench.fleet.tapes import DEMO
from tests.support.fleet import content
from tests.support.month import BREAK_IN, CLEAN_UP, DROP, INTRUDER, NEW_HASH, SCRIPT, Month
from tests.support.scene import Scene, ask, reached


@pytest.fixture(scope="module")
def month():
    return Month()


@pytest.fixture
def storage(month, tmp_path):
    opened = open_archive_storage(str(tmp_path / "archive"))
    month.archive(opened)
    list(Indexer(opened).catch_up(time.time_ns()))
    return opened


@pytest.fixture
def graph(month, store):
    month.ingest(store)
    month.cut(store)
    return store


def go_on(store, storage, direction, selector, most_hours=48, tell=lambda _: None, **question):
    question = Question(parse_selector(selector), Direction(direction), **question)
    return restore(Reader(store), storage, question, most_hours, tell)


def hours(month, status):
    return {(it.host, month.hour_of(it.hour)) for it in status.hours}


def entry_of(store):
    return ask(store, "backward", f"ip:{DROP}").story.entries[0].visit.node


def everything(store):
    return content(store, [match.id for match in store.scan(Scan(), 10_000)])


def test_the_entry_point_of_a_month_ago_is_found_and_expires_again(month, any_store, storage):
    month.ingest(any_store)
    assert entry_of(any_store) == month.web.id(month.entry)
    month.cut(any_store)
    assert month.web.id(month.entry) not in reached(any_store, "backward", f"ip:{DROP}")
    (nodes, edges), findings = everything(any_store), any_store.findings(0)

    status = go_on(any_store, storage, "backward", f"ip:{DROP}")

    assert hours(month, status) == {("db", BREAK_IN), ("web", BREAK_IN)}
    assert (status.hours_left, status.warnings) == (0, [])
    assert entry_of(any_store) == month.web.id(month.entry)
    (script,) = any_store.nodes([it.id for it in any_store.lookup(Key.PATH, [SCRIPT.encode()], 9)]).values()
    assert script.facts.sha256 == NEW_HASH
    assert any_store.findings(0) == findings
    assert not go_on(any_store, storage, "backward", f"ip:{DROP}").hours

    month.cut(any_store)
    assert expire_restored(any_store, time.time_ns() - 24 * HOUR) == []
    assert entry_of(any_store) == month.web.id(month.entry)
    assert expire_restored(any_store, time.time_ns() + 24 * HOUR)
    month.cut(any_store)
    assert not any(is_restored(run.dataset) for run in any_store.runs())
    nodes_after, edges_after = everything(any_store)
    assert (nodes_after.keys(), edges_after) == (nodes.keys(), edges)


@pytest.mark.parametrize(
    ("direction", "selector"),
    [("backward", f"ip:{DROP}"), ("forward", f"ip:{INTRUDER}"), ("backward", "file:/tmp/tool")],
)
def test_an_exact_trace_is_what_it_was_before_retention(month, store, storage, direction, selector):
    month.ingest(store)
    before = ask(store, direction, selector, exact=True)
    month.cut(store)
    status = go_on(store, storage, direction, selector, most_hours=1_000, exact=True)
    assert ask(store, direction, selector, exact=True).edges == before.edges
    assert "mail" not in {host for host, _ in hours(month, status)}


def test_a_forward_trace_starts_from_an_address_that_only_the_archive_has(month, store, storage):
    def impact():
        return {(it.category, it.node.id) for it in ask(store, "forward", f"ip:{INTRUDER}").impact}

    month.ingest(store)
    before = impact()
    month.cut(store)
    with pytest.raises(NoMatchError):
        impact()
    status = go_on(store, storage, "forward", f"ip:{INTRUDER}")
    assert impact() == before
    assert hours(month, status) <= {("db", BREAK_IN), ("web", BREAK_IN), ("web", CLEAN_UP)}
    assert status.hours_passed_over > 20


def test_a_restore_stops_at_its_limit_and_the_next_goes_on(month, graph, storage):
    first = go_on(graph, storage, "backward", f"ip:{DROP}", most_hours=1)
    assert (hours(month, first), first.hours_left) == ({("db", BREAK_IN)}, 1)
    assert hours(month, go_on(graph, storage, "backward", f"ip:{DROP}")) == {("web", BREAK_IN)}


def test_a_graph_that_never_had_the_hosts_claims_no_lost_batches(month, store, storage):
    status = go_on(store, storage, "backward", f"file:{SCRIPT}", host="DB")
    assert ("web", BREAK_IN) in hours(month, status)
    assert {gap.reason for host in load_hosts(store).values() for gap in holes(host)} == {"retention"}


def test_an_archive_without_an_index_is_read_and_left_as_it_is(month, graph, tmp_path):
    month.archive(storage := open_archive_storage(str(tmp_path / "old")))
    phases = []
    status = go_on(graph, storage, "backward", f"ip:{DROP}", tell=lambda it: phases.append(it.phase))
    assert hours(month, status) == {("db", BREAK_IN), ("web", BREAK_IN)}
    assert list(dict.fromkeys(phases)) == ["indexing", "searching", "tracing", "loading"]
    assert [path.name for path in (tmp_path / "old").iterdir()] == ["events"]


def test_a_restore_reads_no_frames_of_other_hours(month, graph, storage, monkeypatch):
    read, get = [], storage.get
    monkeypatch.setattr(storage, "get", lambda name, *extent: read.append(name) or get(name, *extent))
    go_on(graph, storage, "backward", f"file:{SCRIPT}")
    assert len({name for name in read if name.startswith("events/")}) == 1
    assert not any(month.mail.batcher.envelope.host.hex() in name for name in read)


def test_the_indexer_repeats_nothing_and_mends_a_damaged_manifest(month, graph, storage, tmp_path):
    assert list(Indexer(storage).catch_up(time.time_ns())) == []
    for manifest in (tmp_path / "archive/index/manifests").rglob("*.json"):
        manifest.write_text("{")
    assert len(go_on(graph, storage, "backward", f"ip:{DROP}").hours) == 2
    assert list(Indexer(storage).catch_up(time.time_ns())) == list(storage.names("events"))
    assert list(Indexer(storage).catch_up(time.time_ns())) == []
    for contents in (tmp_path / "archive/index/hosts").rglob("*.bin"):
        contents.write_text("damaged")
    with pytest.raises(BadInputError, match="delete index/"):
        go_on(graph, storage, "backward", f"ip:{DROP}")


def test_hours_that_the_archive_has_expired_are_passed_over(month, graph, storage, tmp_path):
    for name in list(storage.names("events"))[:5]:
        (tmp_path / "archive" / name).unlink()
    assert not go_on(graph, storage, "backward", f"ip:{DROP}").hours


def test_an_unsealed_frame_that_came_after_enrolment_is_rejected_whatever_time_it_claims(month, graph, storage):
    enrol(graph.metadata, month.db.batcher.envelope.host.hex(), Enrolment("ab" * 32, month.start + 40 * HOUR))
    forger = Scene("db", run="forged", start=month.start + BREAK_IN * HOUR)
    forged = forger.create(forger.process("/bin/innocent"), "/tmp/forged")
    storage.put(f"events/{new_stem()}.btr", encode_frame(forger.cut()))
    status = go_on(graph, storage, "backward", f"ip:{DROP}")
    assert entry_of(graph) == month.web.id(month.entry)
    assert not graph.nodes([forger.id(forged)])
    assert ["came unsealed" in warning for warning in status.warnings] == [True]


def test_a_pattern_that_matches_nothing_says_what_the_archive_is_searched_by(graph, storage):
    with pytest.raises(NoMatchError, match="searched by a whole path"):
        go_on(graph, storage, "backward", "cmd:ssh db")


def test_the_retention_command_removes_what_was_restored_long_enough_ago(graph, storage, backtrail, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(restoring, "restored_dataset", lambda now: restored_dataset(now - 72 * HOUR))
        go_on(graph, storage, "backward", f"ip:{DROP}")
    assert "restored" not in backtrail("retention", "--keep=3d").stderr
    assert "removed what was restored" in backtrail("retention", "--keep=3d", "--keep-restored=2d").stderr
    assert not graph.lookup(Key.IP, [INTRUDER], 1)


def test_a_frame_that_no_store_takes_holds_up_neither_the_index_nor_the_restore(month, graph, storage):
    odd = Scene("db", run="odd", start=month.start + BREAK_IN * HOUR)
    odd.batcher.flow("write", odd.process("/bin/sh"), odd.file("/tmp/a"), odd.now, odd.now)
    storage.put("events/2026-01-21/103400.000000-00000000.btr", b"poison" + encode_frame(odd.cut()))
    assert len(list(Indexer(storage).catch_up(time.time_ns()))) == 1
    with closing(sqlite3.connect(graph._path)) as db:
        refuse = "SELECT raise(ABORT, 'too odd')"
        db.execute(f"CREATE TRIGGER odd BEFORE INSERT ON names WHEN new.text = '/tmp/a' BEGIN {refuse}; END")
    status = go_on(graph, storage, "backward", f"ip:{DROP}")
    assert entry_of(graph) == month.web.id(month.entry)
    assert ["too odd" in warning for warning in status.warnings] == [True]


@pytest.mark.parametrize("direction", ["backward", "forward"])
def test_a_real_recording_that_retention_removed_tells_the_same_story_again(store, tmp_path, direction):
    def story():
        answer = ask(store, direction, f"file:{DROPPED_FILE}")
        return answer.edges, [it.visit.node for it in answer.story.entries], [it.node.id for it in answer.impact]

    storage = open_archive_storage(str(tmp_path / "archive"))
    storage.put("events/2026-01-21/103400.000000-00000000.btr", recording := DEMO.read_bytes())
    loader = Loader(store, LIVE)
    for frame in read_frames(io.BytesIO(recording)):
        loader.add(frame.batch)
    loader.flush()
    before = story()
    assert expire(store.pruner(), store.runs(), max(run.last for run in store.runs()) + HOUR).flows > 100
    assert go_on(store, storage, direction, f"file:{DROPPED_FILE}").hours
    assert story() == before


def test_frames_that_carry_a_logs_lines_are_no_runs(store, tmp_path):
    scene, storage = Scene(), open_archive_storage(str(tmp_path / "archive"))
    scene.create(scene.process("/bin/sh"), "/tmp/a")
    first, last = scene.cut(), scene.cut()
    lines = SourceText("0" * 12, "audit.log", "0" * 64, 2, 1, zstandard.compress(b"a\n"))
    carrier = Batch(replace(first.envelope, run=bytes(16), text=lines))
    storage.put("events/2026-01-21/103400.000000-00000000.btr", b"".join(map(encode_frame, (first, carrier, last))))
    assert go_on(store, storage, "backward", "file:/tmp/a").hours
    assert [run.writer.run for run in store.runs()] == [first.envelope.run.hex()]
    assert not go_on(store, storage, "backward", "file:/tmp/a", every=True).hours
