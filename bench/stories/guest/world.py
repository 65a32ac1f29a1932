"""The outside world's servers: one for names, and on every outside address one for HTTP and one console."""

import socket
import time
from collections import Counter
from socketserver import DatagramRequestHandler, StreamRequestHandler, ThreadingTCPServer, UDPServer
from threading import Thread

from bench.stories.guest.machine import ROUTER, wait_until
from bench.stories.guest.shop import read_request

CONSOLE_PORT = 3333


class World:
    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self.typed: dict[str, tuple[str, ...]] = {}  # the lines that the console at an address sends
        self._names: dict[str, str] = {}
        self._requests: Counter[str] = Counter()
        world = self

        class Names(DatagramRequestHandler):
            def handle(self) -> None:
                self.wfile.write(world._resolve(self.rfile.read()))

        class Web(StreamRequestHandler):
            def handle(self) -> None:
                while request := read_request(self.rfile):
                    body = world.files.get(request.path.rpartition("/")[2])
                    status = b"404 Not Found" if body is None and request.method == "GET" else b"200 OK"
                    self.wfile.write(b"HTTP/1.1 %b\r\nContent-Length: %d\r\n\r\n" % (status, len(body or b"")))
                    self.wfile.write(body or b"")
                    world._requests[self.request.getsockname()[0]] += 1

        class Console(StreamRequestHandler):
            def handle(self) -> None:
                for line in world.typed.get(self.request.getsockname()[0], ()):
                    time.sleep(0.2)
                    self.wfile.write(f"{line}\n".encode())
                self.rfile.read()

        web, console = ThreadingTCPServer(("", 80), Web), ThreadingTCPServer(("", CONSOLE_PORT), Console)
        web.daemon_threads = console.daemon_threads = True
        for server in web, console, UDPServer((ROUTER, 53), Names):
            Thread(target=server.serve_forever, daemon=True).start()

    def forget(self) -> None:
        for known in self.files, self.typed, self._names, self._requests:
            known.clear()

    def name(self, label: str, address: str) -> str:
        """Makes LABEL.example resolve to the address, and returns the address."""
        self._names[label] = address
        return address

    def await_requests(self, address: str, count: int = 1) -> None:
        wait_until(lambda: self._requests[address] >= count, f"{count} requests to {address}")

    def _resolve(self, query: bytes) -> bytes:
        header, question = query[:12], query[12 : query.index(0, 12) + 5]
        address = self._names.get(question[1 : 1 + question[0]].decode())
        type_a = b"\0\1\0\1"
        records = []
        if address and question.endswith(type_a):
            records.append(b"\xc0\x0c" + type_a + (60).to_bytes(4) + (4).to_bytes(2) + socket.inet_aton(address))
        return b"".join([header[:2], b"\x81\x80", header[4:6], len(records).to_bytes(2), bytes(4), question, *records])
