"""A proxy's kept-alive connection, or a server's own pipe, carries the story's request among those of others."""

import pytest

from backtrail_ingest.stream.events import Interval
from tests.graph.ranking.test_impact import impact
from tests.support.scene import EPOCH, MS, Scene

FRONT, UPSTREAM, APPLICATION = ("192.0.2.20", 80), ("192.0.2.20", 40000), ("192.0.2.10", 8000)
CLIENTS = 4


def flow(scene, op, source, target, *, position=0, cause=None, interval=Interval.NONE):
    scene.now += MS
    added = scene.batcher.flow(op, source, target, scene.now, scene.now)
    added.position, added.cause, added.interval = position, cause, interval
    return added.first


def proxied(skew, silent):
    """Returns both hosts and the clients. The application leaves a file for each request but the silent one."""
    front, back = Scene("front", source="collector"), Scene("back", source="collector", start=EPOCH + skew * MS)
    proxy, server = front.process("/usr/sbin/nginx", preexisting=True), back.process("/srv/app", preexisting=True)
    outgoing = front.socket(UPSTREAM, APPLICATION, role="client")
    incoming = back.socket(APPLICATION, UPSTREAM, role="server")
    clients = []
    for number in range(CLIENTS):
        clients.append(front.accept(proxy, FRONT, (f"203.0.113.{number + 1}", 5000)))
        heard = flow(front, "receive", clients[-1], proxy, position=100)
        if number == 0:
            flow(front, "connect", proxy, outgoing, cause=heard)
            accepted = flow(back, "accept", incoming, server)
            flow(back, "create", server, back.file("/srv/session"), cause=accepted)
            flow(back, "create", server, back.file("/srv/timer"))
        flow(front, "send", proxy, outgoing, position=1000 + 100 * number, cause=heard)
        if number != silent:
            heard = flow(back, "receive", incoming, server, position=1050 + 100 * number)
            flow(back, "create", server, back.file(f"/srv/left-{number}"), cause=heard)
        back.read(server, back.accept(server, APPLICATION, ("198.51.100.1", 6000 + number)))
        front.wait(0.3)
        back.wait(0.3)
    return front, back, clients


def files_left(story):
    return {name for category, name in impact(story) if category == "file_left"}


@pytest.mark.parametrize("skew", [-1700, 0, 1700])
@pytest.mark.parametrize("number", range(1, CLIENTS))
@pytest.mark.parametrize("is_silent", [False, True])
def test_what_followed_the_opening_is_not_a_later_clients(view, skew, number, is_silent):
    front, back, clients = proxied(skew, number if is_silent else None)
    assert files_left(view(front, "forward", clients[number], back)) == (
        set() if is_silent else {f"/srv/left-{number}"}
    )


@pytest.mark.parametrize("skew", [-1700, 0, 1700])
def test_the_opening_is_the_first_clients(view, skew):
    front, back, clients = proxied(skew, None)
    assert files_left(view(front, "forward", clients[0], back)) - {"/srv/timer"} == {"/srv/session", "/srv/left-0"}


def test_an_event_loops_routine_wake_up_does_not_lead_to_a_later_clients_work(view):
    scene = Scene(source="collector")
    server, wake_up = scene.process("/usr/bin/node", preexisting=True), scene.pipe()
    client = scene.accept(server, APPLICATION, ("203.0.113.1", 5000))
    heard = flow(scene, "receive", client, server, position=100)
    flow(scene, "create", server, scene.file("/srv/left"), cause=heard)
    flow(scene, "write", server, wake_up)
    scene.wait(4)
    for port in 6000, 6001:
        scene.read(server, scene.accept(server, APPLICATION, ("198.51.100.1", port)))
    flow(scene, "read", wake_up, server, interval=Interval.CLOSED)
    flow(scene, "create", server, scene.file("/srv/anothers"))
    assert files_left(view(scene, "forward", client)) == {"/srv/left"}
