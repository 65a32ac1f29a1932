import pytest

from backtrail_graph.model.five_tuple import nat_tuple, own_tuple
from tests.collector.guest import leak_in

pytestmark = pytest.mark.guest


def sockets(recording, scene):
    """The facts of the sending end and of the receiving end."""
    ends = [node for node in leak_in(recording, scene)[0] if node.kind == "socket"]
    ends.sort(key=lambda end: any(edge.op == "receive" for edge in recording.edges_from(end)))
    return [end.facts for end in ends]


@pytest.mark.parametrize("scene", ["tcp4", "tcp6", "tcp4_to_a_dual_stack_listener"])
def test_the_tuple_is_what_getpeername_says(played, recording, scene):
    (peer, peer_port), (own, own_port) = played.notes(scene)
    client, server = sockets(recording, scene)
    assert own_tuple(server) == ("tcp", own.removeprefix("::ffff:"), own_port, peer.removeprefix("::ffff:"), peer_port)
    assert own_tuple(client) == own_tuple(server).mirrored()
    assert (client.role, server.role) == ("client", "server")


@pytest.mark.parametrize(("scene", "source", "target"), [("udp4", "127.0.0.1", "127.0.0.6"), ("udp6", "::1", "::1")])
def test_an_unconnected_datagram_has_its_full_tuple(played, recording, scene, source, target):
    source_port, target_port = played.notes(scene)
    sender, receiver = sockets(recording, scene)
    assert own_tuple(sender) == ("udp", source, source_port, target, target_port)
    assert own_tuple(receiver) == own_tuple(sender).mirrored()


@pytest.mark.parametrize(("protocol", "port"), [("tcp", 80), ("udp", 81)])
def test_both_ends_know_their_tuple_beyond_nat(recording, protocol, port):
    client, server = sockets(recording, f"{protocol}_through_nat")
    assert own_tuple(client) == (protocol, "10.9.1.2", client.local_port, "10.96.0.1", port)
    assert own_tuple(server) == (protocol, "10.9.2.2", 8080, "10.9.2.1", 6000)
    assert nat_tuple(client) == own_tuple(server).mirrored()
    assert nat_tuple(server) == own_tuple(client).mirrored()
    assert client.netns != server.netns


def test_a_connection_that_carried_much_says_how_much(played, recording):
    played.notes("tcp_upload")
    facts = recording.node("ip:127.0.0.9").facts
    assert (facts.role, facts.bytes_sent, facts.bytes_received) == ("client", 100_000, 0)


def test_an_interrupted_accept_and_a_refused_connect_leave_no_edge(played, recording):
    (process,) = recording.images(played.notes("nobody_connects"))
    assert {edge.op for edge in recording.edges_into(process) + recording.edges_from(process)} <= {"fork", "map"}


def test_a_connection_carries_the_name_that_was_asked_for(played, recording):
    played.notes("dns")
    facts = recording.node("dns:files.example").facts
    assert (facts.remote_ip, facts.role) == ("127.0.0.77", "client")
