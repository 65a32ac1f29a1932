import socket
import threading
import time
from types import SimpleNamespace

import uvicorn
from fastapi import FastAPI

from backtrail_api.dependencies import GraphReader


def test_a_client_that_disconnects_cancels_its_query(store):
    app, began, gave_up = FastAPI(), threading.Event(), threading.Event()
    app.state.store, app.state.settings = store, SimpleNamespace(query_seconds=60)

    @app.get("/")
    def endless(reader: GraphReader):
        began.set()
        while not reader.deadline.passed:
            time.sleep(0.01)
        if reader.deadline.cancelled.is_set():
            gave_up.set()

    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with socket.create_connection(address) as client:
                client.sendall(b"GET / HTTP/1.1\r\nHost: test\r\n\r\n")
                assert began.wait(60)
                assert not gave_up.is_set()
            assert gave_up.wait(60)
        finally:
            server.should_exit = True
            thread.join()
