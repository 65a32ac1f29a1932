"""Reads from Neo4j go through routing, and outlast a short outage."""

import socket
import threading
from contextlib import ExitStack, suppress

import pytest
from neo4j import GraphDatabase

from backtrail_graph.errors import UnreachableError
from backtrail_graph.stores import open_store
from backtrail_graph.stores.neo4j import store as neo4j_store
from tests.support.scene import Scene, reached


class Relay(ExitStack):
    """Passes connections on to a local port. A cut ends them all, and drops so many of the next."""

    def __init__(self, port):
        super().__init__()
        self._listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.callback(self._listener.shutdown, socket.SHUT_RDWR)
        self.port, self.to_drop = self._listener.getsockname()[1], 0
        self._open = []
        threading.Thread(target=self._accept, args=(port,), daemon=True).start()

    def cut(self, connections):
        self.to_drop = connections
        while self._open:
            with suppress(OSError):
                self._open.pop().shutdown(socket.SHUT_RDWR)

    def _accept(self, port):
        with suppress(OSError):
            while client := self._listener.accept()[0]:
                if self.to_drop:
                    self.to_drop -= 1
                    client.close()
                    continue
                ends = self.enter_context(client), self.enter_context(socket.create_connection(("127.0.0.1", port)))
                self._open += ends
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self._copy, args=pair, daemon=True).start()

    @staticmethod
    def _copy(source, target):
        with suppress(OSError):
            while data := source.recv(65_536):
                target.sendall(data)


def story(store):
    scene = Scene()
    scene.create(scene.spawn(scene.process("/sbin/init"), "/bin/sh"), "/tmp/a")
    scene.into(store)
    answer = reached(store, "backward", "file:/tmp/a")
    assert len(answer) == 4
    return answer


def test_a_read_outlasts_lost_connections_and_gives_up_on_a_long_outage(neo4j_server, neo4j_url, tmp_path, monkeypatch):
    with Relay(neo4j_server.port) as relay, open_store(tmp_path, f"bolt://127.0.0.1:{relay.port}") as store:
        answer = story(store)
        relay.cut(connections=3)
        assert reached(store, "backward", "file:/tmp/a") == answer
        assert relay.to_drop == 0
        monkeypatch.setattr(neo4j_store, "_READ_RETRY_SECONDS", 0.3)
        relay.cut(connections=1_000)
        with pytest.raises(UnreachableError, match="cannot reach Neo4j"):
            store.runs()


def test_a_routed_read_outlasts_the_loss_of_its_connections(neo4j_server, neo4j_url, tmp_path):
    others = """CALL dbms.listConnections() YIELD connectionId, userAgent WHERE userAgent <> 'killer'
        CALL dbms.killConnection(connectionId) YIELD message RETURN message"""
    with (
        open_store(tmp_path, f"neo4j://127.0.0.1:{neo4j_server.port}") as store,
        GraphDatabase.driver(neo4j_url, user_agent="killer") as killer,
    ):
        answer = story(store)
        assert killer.execute_query(others).records
        assert reached(store, "backward", "file:/tmp/a") == answer
        store.delete_dataset("scene")
        assert store.runs() == []
