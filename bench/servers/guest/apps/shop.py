"""A web application for gunicorn that runs what /run is given, and the worker of its Redis queue."""

import socket
import subprocess
import threading
from collections.abc import Callable
from typing import Any, BinaryIO
from urllib.parse import unquote

_connections = threading.local()


def _reply(stream: BinaryIO) -> str:
    line = stream.readline().decode()
    if line.startswith("*"):
        return ["", *(_reply(stream) for _ in range(int(line[1:])))][-1]
    return stream.readline().decode().strip() if line.startswith("$") else line


def redis(*words: str) -> str:
    if not hasattr(_connections, "redis"):
        _connections.redis = socket.create_connection(("127.0.0.1", 6379)).makefile("rwb")
    parts = "".join(f"${len(word)}\r\n{word}\r\n" for word in words)
    _connections.redis.write(f"*{len(words)}\r\n{parts}".encode())
    _connections.redis.flush()
    return _reply(_connections.redis)


def application(request: dict[str, Any], respond: Callable[[str, list[tuple[str, str]]], None]) -> list[bytes]:
    path, command = request["PATH_INFO"], unquote(request["QUERY_STRING"])
    if path == "/run":
        subprocess.run(["sh", "-c", command], check=True)
    elif path == "/enqueue":
        redis("LPUSH", "jobs", command)
    elif path == "/count":
        redis("INCR", "visits")
    respond("200 OK", [("Content-Length", "3")])
    return [b"ok\n"]


if __name__ == "__main__":
    while True:
        if job := redis("BRPOP", "jobs", "2"):
            subprocess.run(["sh", "-c", job], check=True)
