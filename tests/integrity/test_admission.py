"""Enrolment, rejection, and what a trace then says of its evidence."""

from backtrail_graph.integrity.trace_seals import seals_of
from backtrail_graph.model.runs import LIVE
from backtrail_graph.tracking.reader import Reader
from backtrail_ingest.integrity.enrolment import enrolments
from backtrail_ingest.integrity.frame_export import as_recording, excerpt
from backtrail_ingest.loading import Loader
from backtrail_ingest.stream.frames import decode_frame, encode_frame
from tests.api.support import serving
from tests.integrity.sealing import after, intrusion, with_checksum
from tests.support.commands import eventually
from tests.support.fleet import stream  # noqa: F401
from tests.support.scene import EPOCH, ask, identifier


def load(store, frames, dataset=LIVE):
    loader = Loader(store, dataset)
    for frame in frames:
        loader.add(decode_frame(frame))
    loader.flush()
    return loader


def status(store, selector):
    trace = ask(store, "backward", selector, exact=True)
    (evidence,) = seals_of(Reader(store), trace.nodes, trace.edges)
    return evidence.status


def test_after_its_first_key_a_host_is_heard_under_no_other(any_store, host, stranger):
    batches = intrusion()
    frames, later = host.seal(batches), intrusion(2, run="2", start=after(batches, 60))
    load(any_store, frames[:3])
    edited = with_checksum(frames[3].replace(b"web1", b"web2"))
    loader = load(any_store, [*stranger.seal(later), *map(encode_frame, later), edited, *frames[3:]])

    causes = {message.partition(": ")[2]: count for message, count in loader.rejected.items()}
    assert causes == {
        "it is sealed under another key than the host has enrolled": 2,
        "it is unsealed, and the host has enrolled a key": 2,
        "its signature is wrong": 1,
    }
    (run,) = any_store.runs()
    assert (run.writer.name, [span[:2] for span in run.spans]) == (b"web1", [(0, 5)])
    assert [finding.rule for _, finding in any_store.findings(0)] == ["forged_batch"] * 3
    assert [it.key for it in enrolments(any_store.metadata).values()] == [host.key]
    assert status(any_store, "file:/tmp/dropped3") == "verified"


def test_an_old_recording_still_imports_but_not_over_the_network(store, host):
    old = list(map(encode_frame, intrusion(run="old", boot="old", start=EPOCH - 10**12, dropped="/tmp/old")))
    load(store, host.seal(intrusion()))
    assert load(store, old).batches == 0
    assert load(store, old, "old.btr").batches == 6
    assert status(store, "file:/tmp/old0") != "verified"


def test_a_rewritten_past_is_reported_and_does_not_verify(store, host):
    host.seal(intrusion(30))
    load(store, host.seal(intrusion(30, dropped="/tmp/harmless")))
    assert status(store, "file:/tmp/harmless2") == "failed"
    assert {finding.rule for _, finding in store.findings(0)} == {"seal_doubted"}


def test_a_silence_casts_doubt_on_its_own_time_only(store, host):
    batches = intrusion(4)
    for batch in batches[2:]:
        batch.envelope.base += 10**11 * (batch is batches[3])
        batch.envelope.until += 10**11
    load(store, host.seal(batches))
    assert [status(store, f"file:/tmp/dropped{n}") for n in (0, 2)] == ["verified", "failed"]


def test_the_frames_behind_a_trace_are_enough_to_repeat_it(any_store, host, write, backtrail, tmp_path):
    frames = host.seal(intrusion(20))
    load(any_store, frames, "web1.btr")
    trace = ask(any_store, "backward", "file:/tmp/dropped9", exact=True)
    kept = excerpt(any_store, [node.id for node in trace.nodes], [edge.origin for edge in trace.edges])
    assert frames[9] in kept
    assert len(kept) <= 5

    path = write([as_recording(kept)], "case.btr")
    backtrail.data = tmp_path / "third-party"
    backtrail("verify", "--excerpt", "--key", host.key, path)
    backtrail("import", path)
    again = backtrail.json("trace", "backward", "file:/tmp/dropped9", "--all")
    assert {node["id"] for node in again["nodes"]} == {node.id for node in trace.nodes}
    assert {node["name"] for node in again["nodes"]} == {"sh", "dropped9"}
    assert [(it["status"], it["key"]) for it in again["evidence"]] == [("verified", host.key)]


def test_frames_go_with_their_dataset_or_with_age(any_store, host):
    batches = intrusion()
    frames, web1 = host.seal(batches), identifier("web1").hex()
    origins = [f"{batches[0].envelope.run.hex()[:8]}:{seq}" for seq in range(6)]
    load(any_store, frames)
    load(any_store, frames[:1], "import")
    any_store.metadata.expire(batches[4].envelope.until)
    assert set(any_store.metadata.frames(web1, origins, [])) == {frames[0], *frames[4:]}
    any_store.delete_dataset("import")
    assert set(any_store.metadata.frames(web1, origins, [])) == set(frames[4:])


def test_an_upload_of_forged_batches_fails_as_the_command_does(host, stranger, tmp_path):
    with serving(tmp_path) as api:
        own = api.post("imports", params={"name": "own"}, content=b"".join(host.seal(intrusion())))
        forged = api.post("imports", params={"name": "forged"}, content=b"".join(stranger.seal(intrusion())))
    assert (own.status_code, own.json()["rejected"]) == (201, 0)
    assert (forged.status_code, "another key" in forged.json()["detail"]) == (400, True)


def test_a_key_is_enrolled_ahead_and_replaced_only_on_request(host, stranger, write, backtrail):
    own, forged = write(host.seal(intrusion())), write(stranger.seal(intrusion()), "forged.btr")
    backtrail("keys", "enrol", identifier("web1").hex(), host.key)
    backtrail("verify", "--enrolled", own)
    backtrail("verify", "--enrolled", forged, status=1)
    assert "another key" in backtrail("import", forged, status=1).stderr
    backtrail("import", own)
    assert "web1: evidence verified" in backtrail("trace", "backward", "file:/tmp/dropped1").stdout
    assert "--replace" in backtrail("keys", "enrol", "web1", stranger.key, status=2).stderr
    backtrail("keys", "enrol", "web1", stranger.key, "--replace")
    assert backtrail("keys", "list").stdout.split() == [stranger.key, identifier("web1").hex(), "web1"]


def test_an_unsealed_recording_is_marked(write, backtrail):
    backtrail("import", write(map(encode_frame, intrusion())))
    assert [it["status"] for it in backtrail.json("trace", "backward", "file:/tmp/dropped1")["evidence"]] == [
        "unsealed"
    ]


def test_a_forged_batch_from_kafka_is_rejected_and_becomes_an_alert(stream, store, host, stranger, backtrail):  # noqa: F811
    frames, forged = host.seal(intrusion(3)), stranger.seal(intrusion(3, dropped="/tmp/harmless"))
    stream.send_raw(identifier("web1"), frames[0], forged[1], *frames[1:])
    with stream.ingesting(store), backtrail.serving() as client:
        eventually(lambda: any(run.final for run in store.runs()))
        alerts = eventually(lambda: [it for it in client.get("alerts").json()["alerts"] if "forged" in it["rule"]])
        assert client.get("nodes", params={"select": "file:/tmp/harmless1"}).json().get("nodes", []) == []
    assert [alert["host"] for alert in alerts] == ["web1"]
    assert status(store, "file:/tmp/dropped1") == "verified"


def test_a_recording_keeps_its_seals_on_the_way_through_kafka(stream, store, host, write, backtrail):  # noqa: F811
    recording = write(host.seal(intrusion(3)))
    backtrail("keys", "enrol", identifier("web1").hex(), host.key)
    backtrail("import", recording, "--kafka", stream.kafka.brokers)
    with stream.ingesting(store):
        eventually(lambda: any(run.final for run in store.runs()))
    assert status(store, "file:/tmp/dropped1") == "verified"
