"""The questions beside `trace`, in the CLI and in REST, which must give the same JSON."""

import pytest

from tests.support.commands import Backtrail
from tests.support.scene import Scene


@pytest.fixture(scope="module")
def backtrail(tmp_path_factory):
    folder = tmp_path_factory.mktemp("questions")
    scene, other = Scene(), Scene("db1")
    login = {"login_uid": 1000, "session": 4}
    sshd = scene.process("/usr/sbin/sshd")
    scene.accept(sshd, ("192.0.2.1", 22), ("203.0.113.9", 4444))
    shell = scene.spawn(sshd, "/bin/bash", **login)
    tar = scene.spawn(scene.spawn(shell, "/usr/bin/sudo", **login), "/bin/tar", **login)
    for number in range(25):
        scene.batcher.flow("read", scene.file(f"/srv/{number}"), tar, scene.now + number // 10, scene.now + 5)
    scene.create(tar, "/tmp/a.tar")
    scene.read(tar, scene.file("/srv/late"))
    scene.spawn(sshd, "/usr/bin/id", login_uid=1001, session=5)
    other.process("/bin/tar")
    other.process("/bin/tar")
    command = Backtrail(folder / "data")
    command("import", scene.recording(folder / "a.btr"), other.recording(folder / "b.btr"))
    return command


@pytest.fixture(scope="module")
def api(backtrail):
    with backtrail.serving() as client:
        yield client


@pytest.fixture
def answer(backtrail, api):
    def both(arguments, route):
        found = backtrail.json(*arguments)
        assert found == api.get(route).json()
        return found

    return both


def names(found):
    return [node["name"] for node in found["nodes"]]


def test_a_path_runs_from_cause_to_effect(answer, backtrail):
    found = answer(["path", "ip:203.0.113.9", "file:/tmp/a.tar"], "path?from=ip:203.0.113.9&to=file:/tmp/a.tar")
    assert names(found) == ["203.0.113.9:4444", "sshd", "sshd", "bash", "bash", "sudo", "sudo", "tar", "a.tar"]
    assert [edge["first"] for edge in found["edges"]] == sorted(edge["first"] for edge in found["edges"])
    assert "no time-respecting path" in backtrail("path", "file:/srv/late", "file:/tmp/a.tar", status=1).stderr


def test_a_hop_gives_counts_and_then_pages(answer, api):
    counts = answer(
        ["hop", "backward", "exe:/bin/tar", "--host", "web1"], "hop/backward/counts?select=exe:/bin/tar&host=web1"
    )
    assert counts["counts"] == [
        {"op": "exec", "kind": "process", "count": 1},
        {"op": "read", "kind": "file", "count": 26},
    ]
    sources, query = [], {"select": "exe:/bin/tar", "host": "web1", "op": "read", "limit": 4, "cursor": ""}
    while query["cursor"] is not None:
        page = api.get("hop/backward", params=query).json()
        sources += [edge["source"] for edge in page["edges"]]
        query["cursor"] = page.get("next_cursor")
    assert len(sources) == len(set(sources)) == 26


def test_ancestry_and_session(answer, api):
    line = answer(["ancestry", "exe:/usr/bin/sudo"], "ancestry?select=exe:/usr/bin/sudo")
    assert (names(line)[0], names(line)[-1], len(line["edges"])) == ("sshd", "sudo", len(line["nodes"]) - 1)
    assert names(answer(["session", "exe:/bin/bash"], "commands?select=exe:/bin/bash")) == ["bash", "sudo", "tar"]
    assert "select a process" in api.get("ancestry?select=file:/tmp/a.tar").json()["detail"]
    assert "no login session" in api.get("commands?select=exe:/usr/sbin/sshd").json()["detail"]


def test_a_timeline_holds_causes_and_effects_in_order(answer):
    found = answer(["timeline", "exe:/usr/bin/sudo"], "timeline?select=exe:/usr/bin/sudo")
    assert (found["edges"][0]["op"], found["edges"][-1]["op"]) == ("accept", "write")


def test_prevalence_counts_by_host(answer):
    found = answer(["prevalence", "exe:/bin/tar"], "prevalence?select=exe:/bin/tar")
    assert [(row["host"], row["count"]) for row in found["hosts"]] == [("db1", 2), ("web1", 1)]


def test_a_group_opens(answer, api):
    (group,) = [n for n in api.get("trace/backward?select=file:/tmp/a.tar").json()["nodes"] if n["kind"] == "group"]
    route = f"trace/backward/groups/{group['id']}?select=file:/tmp/a.tar"
    assert len(answer(["trace", "backward", "file:/tmp/a.tar", "--group", group["id"]], route)["nodes"]) == 25


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        (["path", "exe:/bin/bash", "file:/tmp/a.tar"], "─write→  /tmp/a.tar"),
        (["hop", "forward", "file:/srv/late"], "1  read  process"),
        (["session", "exe:/bin/bash"], "sudo  pid"),
        (["prevalence", "exe:/bin/tar"], "on 2 of 2 hosts"),
        (
            ["trace", "backward", "file:/tmp/a.tar"],
            "203.0.113.9:4444 connected to sshd on port 22, and user 1000 logged in",
        ),
    ],
)
def test_each_answer_reads_in_a_terminal(backtrail, arguments, line):
    assert line in backtrail(*arguments).stdout
