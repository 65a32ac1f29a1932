import pytest

from backtrail_graph.model.types import SECOND
from tests.support.scene import EPOCH, Scene, ask, reached

CLIENT, SERVER = ("10.0.0.1", 5000), ("10.0.0.2", 80)


def upload(scene, path, local=CLIENT, remote=SERVER, **facts):
    curl = scene.process("/usr/bin/curl")
    scene.read(curl, scene.file(path))
    scene.write(curl, scene.connect(curl, local, remote, **facts))


def receive(scene, path, local=SERVER, remote=CLIENT, **facts):
    worker = scene.process("/usr/bin/worker")
    scene.read(worker, scene.accept(worker, local, remote, **facts))
    scene.create(worker, path)


def files(store, direction, path):
    return {node.path.decode() for node in ask(store, direction, f"file:{path}", exact=True).nodes if node.path} - {
        path
    }


def load(store, *scenes):
    for scene in scenes:
        scene.into(store)


def test_ends_on_one_host_join_and_other_clients_do_not(store):
    scene = Scene()
    for name, port in (("secret", 5000), ("other", 5001)):
        upload(scene, f"/{name}", ("127.0.0.1", port), ("127.0.0.1", 80))
        receive(scene, f"/got-{name}", ("127.0.0.1", 80), ("127.0.0.1", port))
    load(store, scene)
    assert files(store, "forward", "/secret") == {"/got-secret"}
    assert files(store, "backward", "/got-secret") == {"/secret"}


def test_on_one_host_a_send_after_the_receive_is_no_cause(store):
    scene = Scene()
    receive(scene, "/got")
    upload(scene, "/secret")
    load(store, scene)
    assert files(store, "backward", "/got") == set()


@pytest.mark.parametrize("skew", [-5, -2, 0, 2, 5])
def test_hosts_join_with_clocks_five_seconds_apart(store, skew):
    client, server = Scene("client"), Scene("server", start=EPOCH + skew * SECOND + SECOND // 100)
    upload(client, "/secret")
    receive(server, "/got")
    load(store, client, server)
    assert files(store, "forward", "/secret") == {"/got"}
    found = ask(store, "backward", "file:/got", exact=True)
    (join,) = [edge for edge in found.edges if edge.op == "transfer"]
    assert "same tuple" in join.detail
    assert not join.inferred
    assert not found.blind_spots


def test_a_service_address_joins_through_nat(store):
    client, server = Scene("client"), Scene("server")
    translated = {
        "nat_local_ip": "10.1.0.9",
        "nat_local_port": 61000,
        "nat_remote_ip": SERVER[0],
        "nat_remote_port": 80,
    }
    upload(client, "/secret", remote=("10.96.0.10", 8080), **translated)
    receive(server, "/got", remote=("10.1.0.9", 61000))
    load(store, client, server)
    assert files(store, "forward", "/secret") == {"/got"}
    assert any("after NAT" in edge.detail for edge in ask(store, "backward", "file:/got", exact=True).edges)


@pytest.mark.parametrize("pause", [1, 60])
def test_a_reused_port_pairs_off_in_order(store, pause):
    client, server = Scene("client"), Scene("server", start=EPOCH + 3 * SECOND)
    for number in range(3):
        upload(client, f"/secret{number}")
        receive(server, f"/got{number}")
        client.wait(pause)
        server.wait(pause)
    load(store, client, server)
    assert [files(store, "backward", f"/got{number}") for number in range(3)] == [{f"/secret{n}"} for n in range(3)]


def test_private_addresses_join_only_within_a_site(store):
    client, near, far = Scene("client", site="a"), Scene("near", site="a"), Scene("far", site="b")
    upload(client, "/secret")
    receive(near, "/near")
    receive(far, "/far")
    load(store, client, near, far)
    assert files(store, "forward", "/secret") == {"/near"}


def test_loopback_never_crosses_hosts(store):
    one, two = Scene("one"), Scene("two")
    upload(one, "/secret", ("127.0.0.1", 5000), ("127.0.0.1", 80))
    receive(two, "/got", ("127.0.0.1", 80), ("127.0.0.1", 5000))
    load(store, one, two)
    assert files(store, "forward", "/secret") == set()


def test_slack_does_not_add_up_over_a_dialogue(store):
    client, server = Scene("client"), Scene("server")
    here, there = client.process("/bin/here"), server.process("/bin/there")
    ours, theirs = client.connect(here, CLIENT, SERVER), server.accept(there, SERVER, CLIENT)
    for second in range(30):
        for scene, process, socket in ((client, here, ours), (server, there, theirs)):
            scene.write(process, socket)
            scene.read(process, socket)
            scene.wait(1)
        if second == 1:
            client.create(here, "/early")
        if second == 20:
            late = server.file("/late")
            server.read(there, late)
    load(store, client, server)
    assert server.id(late) not in reached(store, "backward", "file:/early")


def test_an_unmonitored_peer_is_a_blind_spot(store):
    scene = Scene()
    upload(scene, "/secret", remote=("192.0.2.7", 443))
    load(store, scene)
    found = ask(store, "forward", "file:/secret", exact=True)
    assert [node.facts.remote_ip for node in found.nodes if node.id in found.blind_spots] == ["192.0.2.7"]
    assert [(omitted.reason, omitted.count) for omitted in found.omitted] == [("unmonitored_peer", 1)]
