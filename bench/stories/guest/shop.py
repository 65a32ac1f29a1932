"""The victim: a web server with a pool of threads, which runs `.page` files as PHP would, wherever they lie.

It is copied to the host on its own. It parses HTTP itself since http.server is too slow under emulation.
"""

import socket
import subprocess
import time
from io import BufferedIOBase
from pathlib import Path
from threading import Thread
from typing import NamedTuple
from urllib.parse import quote, unquote

PORT = 8080
THREADS = 8


class Request(NamedTuple):
    method: str
    path: str
    query: str
    body: bytes


def read_request(stream: BufferedIOBase) -> Request | None:
    if not (first := stream.readline()):
        return None
    method, target, _ = first.decode().split()
    length = 0
    while header := stream.readline().strip().lower():
        if header.startswith(b"content-length:"):
            length = int(header.partition(b":")[2])
    path, _, query = target.partition("?")
    return Request(method, path, unquote(query), stream.read(length))


def shell(command: str) -> bytes:
    return subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False).stdout


def answer(request: Request) -> bytes:
    path = Path("/srv/shop" + request.path)
    if request.method != "GET":
        with path.open("ab" if request.method == "POST" else "wb") as stored:
            stored.write(request.body)
        return b"stored"
    if path.suffix == ".page":
        return bytes(eval(path.read_text(), {"shell": shell, "query": request.query}))
    return path.read_bytes()


def log_line(address: str, request: Request, size: int) -> str:
    """Returns the request's line in the Common Log Format."""
    target = request.path + (f"?{quote(request.query)}" if request.query else "")
    return f'{address} - - [{time.strftime("%d/%b/%Y:%H:%M:%S %z")}] "{request.method} {target} HTTP/1.0" 200 {size}\n'


def serve(listener: socket.socket) -> None:
    with Path("/var/log/shop/access.log").open("a", buffering=1) as log:
        while True:
            client, (address, port) = listener.accept()
            with client, client.makefile("rb") as stream:
                if request := read_request(stream):
                    body = answer(request)
                    client.sendall(b"HTTP/1.0 200 OK\r\nPeer-Port: %d\r\n\r\n%b" % (port, body))
                    log.write(log_line(address, request, len(body)))


if __name__ == "__main__":
    shared = socket.create_server(("", PORT))
    for _ in range(THREADS):
        Thread(target=serve, args=[shared]).start()
