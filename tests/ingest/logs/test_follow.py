"""A log that is followed or sent keeps its lines, and a followed service's log gives what an import gives."""

import threading
from contextlib import closing, contextmanager

import pytest
import zstandard

from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.types import TIME_MAX
from backtrail_ingest.loading import Loader
from backtrail_ingest.logs import followed_services
from backtrail_ingest.logs.datasets import datasets, delete_dataset
from backtrail_ingest.logs.evidence.catalog import imported_files, source_files
from backtrail_ingest.logs.evidence.sent_text import expire_texts
from backtrail_ingest.logs.evidence.source_lines import SourceReader
from backtrail_ingest.logs.follow import Follower
from backtrail_ingest.logs.formats.base import Options
from backtrail_ingest.logs.run import ImportJob
from backtrail_ingest.logs.sent_services import SentServices, expire_sent_services
from backtrail_ingest.logs.sources import sources_of
from backtrail_ingest.stream.frames import FrameError
from bench.logs.writer import Task
from tests.ingest.logs.artifacts.logs import accepted, flows, sudo, syslog
from tests.ingest.logs.conftest import Graph
from tests.ingest.logs.test_fuzz import framed
from tests.ingest.logs.test_order_and_split import whole_graph
from tests.support.commands import eventually
from tests.support.scene import Scene


@contextmanager
def following(graph, path):
    loader, options, stop = Loader(graph.store, "live log"), Options(host="web1"), threading.Event()
    services = followed_services.ServiceImports(graph.store, "live log", options, None)
    follower = Follower(options, loader.add, loader.flush, graph.store, services)
    thread = threading.Thread(target=follower.follow, args=(path, stop))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def source_of(graph, selector):
    origin = flows(graph, selector, "backward")[0].origin
    return b"\n".join(line.text for line in SourceReader(graph.store.metadata).lines_of(origin)).decode()


def test_a_followed_log_keeps_its_lines_once_until_it_is_deleted(graph, log, lines):
    shell = log.spawn(Task(100), 200, "/usr/bin/dash")
    path = graph.write(lines)
    with following(graph, path):
        eventually(lambda: graph.find("exe:/usr/bin/dash"))
    cut = len(lines)
    log.spawn(shell, 201, "/usr/bin/id")
    append(path, "".join(lines[cut:]))
    with following(graph, path):
        eventually(lambda: graph.find("exe:/usr/bin/id"))
    assert [file.lines for file in source_files(graph.store.metadata)] == [path.read_text().count("\n")]
    assert source_of(graph, "exe:/usr/bin/id") + "\n" == lines[-1]
    graph.load(syslog(accepted(0, 400, "ann", "203.0.113.5")), dataset="other")
    delete_dataset(graph.store, "live log")
    assert [file.dataset for file in source_files(graph.store.metadata)] == ["other"]


def test_a_followed_log_of_services_gives_what_an_import_gives(graph, new_graph, monkeypatch):
    monkeypatch.setattr(followed_services, "_IMPORT_SECONDS", 0)
    monkeypatch.setattr(followed_services, "_IMPORT_SHARE", 100)
    parts = [accepted(0, 400, "ann", "203.0.113.5"), sudo(5, "ann", "/usr/bin/id"), sudo(9, "ann", "/usr/bin/who")]
    path, expected = graph.write(syslog(parts[0]), "auth.log"), new_graph()
    expected.load(syslog(*parts))
    with following(graph, path):
        eventually(lambda: graph.find("ip:203.0.113.5"))
        append(path, syslog(parts[1]))
        eventually(lambda: graph.find("exe:/usr/bin/id"))
        path.rename(path.with_suffix(".1"))
        append(path, syslog(parts[2]))
        eventually(lambda: graph.find("exe:/usr/bin/who"))
    assert whole_graph(graph) == whole_graph(expected)
    assert [file.lines for file in source_files(graph.store.metadata)] == [2, 1]
    assert [dataset.complete for dataset in datasets(graph.store)] == [True]


def test_a_syslog_with_a_sensors_events_gives_each_once(graph, log, lines):
    log.spawn(Task(100), 200, "/usr/bin/dash")
    records = [(0, f"audisp: {record}") for record in "".join(lines).splitlines()]
    with following(graph, graph.write(syslog(*records, accepted(1, 400, "ann", "203.0.113.5")))):
        eventually(lambda: graph.find("ip:203.0.113.5"))
    assert len(graph.find("exe:/usr/bin/dash")) == 1
    assert [run.dataset for run in graph.store.runs() if run.writer.source == "audit"] == ["live log"]


def follow_into_frames(path, **options):
    """Follows a file to its end as with --kafka, and returns the batches."""
    batches, stop = [], threading.Event()
    Follower(Options(**options), batches.append, stop.set).follow(path, stop)
    return [framed(batch) for batch in batches]


def store_live(store, batches):
    loader = Loader(store, LIVE)
    for batch in batches:
        loader.add(batch)
    loader.flush()


@contextmanager
def joining(store, monkeypatch):
    monkeypatch.setattr(followed_services, "_IMPORT_SECONDS", 0)
    monkeypatch.setattr(followed_services, "_IMPORT_SHARE", 100)
    with closing(SentServices(store, None)) as services:
        yield services


def test_ingest_joins_a_sent_log_of_services_until_it_expires(any_store, tmp_path, log, lines, monkeypatch):
    graph = Graph(any_store, tmp_path)
    log.spawn(log.spawn(Task(100), 400, "/usr/sbin/sshd"), 401, "/usr/bin/id")
    store_live(graph.store, sent(graph, lines))
    before = graph.everything()
    local = "Jan 21 16:19:0{} web1 {}\n".format  # the tests' own zone is 5:45 ahead
    path = graph.write(local(0, accepted(0, 400, "ann", "203.0.113.5")[1]), "auth.log")
    with joining(graph.store, monkeypatch) as services:
        for selector in ("ip:203.0.113.5", "exe:/usr/bin/who"):
            store_live(graph.store, follow_into_frames(path))
            services.wake()
            eventually(lambda: graph.find(selector) and all(it.complete for it in datasets(graph.store)))  # noqa: B023
            append(path, local(5, sudo(5, "ann", "/usr/bin/who")[1]))
    assert "203.0.113.5:40000" in graph.causes("pid:401")
    assert [file.lines for file in imported_files(graph.store.metadata)] == [2]
    expire_texts(graph.store.metadata, TIME_MAX)
    expire_sent_services(graph.store)
    assert (datasets(graph.store), graph.everything()) == ([], before)


def test_sent_lines_add_nothing_to_a_collectors_nodes(graph, monkeypatch):
    scene = Scene("web1")
    sshd = scene.process("/usr/sbin/sshd", pid=400)
    scene.into(graph.store)
    before = graph.store.nodes([scene.id(sshd)])
    store_live(graph.store, follow_into_frames(graph.write(syslog(accepted(0, 400, "ann", "203.0.113.5")))))
    with joining(graph.store, monkeypatch):
        eventually(lambda: graph.find("ip:203.0.113.5"))
    assert (graph.store.nodes([*before]), graph.edges(before)) == (before, set())


def sent(graph, content):
    batches = []
    ImportJob(sources_of([graph.write(content)]), Options(host="web1")).into_stream(batches.append)
    return [framed(batch) for batch in batches]


def test_a_log_that_is_sent_keeps_its_lines_until_they_expire(any_store, tmp_path, log, lines):
    graph, loader = Graph(any_store, tmp_path), Loader(any_store, LIVE)
    log.spawn(Task(100), 200, "/usr/bin/dash")
    for batch in sent(graph, lines) * 2:
        loader.add(batch)
    loader.flush()
    expire_texts(any_store.metadata, 0)
    assert source_of(graph, "exe:/usr/bin/dash") + "\n" == lines[-1]
    assert (len(any_store.runs()), datasets(any_store)) == (1, [])
    (file,) = source_files(any_store.metadata)
    expire_texts(any_store.metadata, TIME_MAX)
    assert (source_files(any_store.metadata), any_store.metadata.chunks(file.text, 1, 9)) == ([], [])


@pytest.mark.parametrize("packed", [b"junk", zstandard.compress(bytes(2**24))], ids=["malformed", "huge"])
def test_sent_lines_that_could_not_be_shown_are_refused(graph, log, lines, packed):
    log.spawn(Task(100), 200, "/usr/bin/dash")
    batch = next(batch for batch in sent(graph, lines) if batch.envelope.text)
    batch.envelope.text.packed = packed
    with pytest.raises(FrameError, match="the lines in a frame"):
        Loader(graph.store, LIVE).add(batch)
