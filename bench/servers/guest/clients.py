"""Clients of the three protocols, each from an address of its own."""

import asyncio
import re
import struct
from abc import ABC, abstractmethod
from typing import Self


class Client(ABC):
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer

    @classmethod
    async def connect(cls, own_address: str, address: str, port: int) -> Self:
        client = cls(*await asyncio.open_connection(address, port, local_addr=(own_address, 0)))
        await client.greet()
        return client

    async def greet(self) -> None:
        return

    @abstractmethod
    async def ask(self, request: str) -> None:
        """Sends a request and reads its answer, which must be no error."""

    def close(self) -> None:
        self.writer.close()


class Web(Client):
    async def ask(self, request: str) -> None:
        self.writer.write(f"GET {request} HTTP/1.1\r\nHost: shop\r\n\r\n".encode())
        head = await self.reader.readuntil(b"\r\n\r\n")
        length = re.search(rb"(?i)content-length: (\d+)", head)
        if not (head.startswith(b"HTTP/1.1 200") and length):
            raise RuntimeError(head)
        await self.reader.readexactly(int(length[1]))


class Redis(Client):
    async def ask(self, request: str) -> None:
        self.writer.write(f"{request}\n".encode())
        for _ in request.splitlines():
            if (answer := await self.reader.readline()).startswith(b"-"):
                raise RuntimeError(answer)


class Postgres(Client):
    async def greet(self) -> None:
        options = b"user\0postgres\0\0"
        self.writer.write(struct.pack("!ii", len(options) + 8, 3 << 16) + options)
        await self._await_ready()

    async def ask(self, request: str) -> None:
        self.writer.write(b"Q" + struct.pack("!i", len(request) + 5) + request.encode() + b"\0")
        await self._await_ready()

    async def _await_ready(self) -> None:
        kind = b""
        while kind != b"Z":
            kind, length = struct.unpack("!ci", await self.reader.readexactly(5))
            body = await self.reader.readexactly(length - 4)
            if kind == b"E":
                raise RuntimeError(body)
