"""Writes to the store from a second process, so that a long import uses two cores."""

import multiprocessing
import signal
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Self

import msgspec

from backtrail_graph.errors import BacktrailError, UnreachableError
from backtrail_graph.store import Store
from backtrail_ingest.logs.sinks import StoreSink
from backtrail_ingest.stream.events import Batch, Envelope, Event, KnownObject, Object

_MOST_WAITING = 24  # batches
_BEGIN = b"\0"  # a batch never starts with it
_MESSAGE = msgspec.msgpack.Decoder(tuple[Envelope, list[Object], list[Event], dict[int, str]])


class BackgroundLoader:
    """Loads batches in a child process. It forks, so create it before opening a store or starting a thread."""

    def __init__(self, open_store: Callable[[], Store]) -> None:
        context = multiprocessing.get_context("fork")
        self._pipe, other_end = context.Pipe()
        self._process = context.Process(target=_load, args=(other_end, self._pipe, open_store))
        self._process.start()
        other_end.close()
        self._sender = ThreadPoolExecutor(1)
        self._waiting: deque[Future[None]] = deque()

    def add(self, batch: Batch) -> None:
        known = {index: named.id for index, named in enumerate(batch.objects) if isinstance(named, KnownObject)}
        self._send(msgspec.msgpack.encode((batch.envelope, batch.objects, batch.events, known)), _MOST_WAITING)

    def begin(self, build: str, *, undoable: bool = False) -> None:
        """Waits until the store has every batch so far, and files the next under this name."""
        self._send(_BEGIN + bytes([undoable]) + build.encode(), 0)
        self._await_reply()

    def _send(self, message: bytes, most_waiting: int) -> None:
        self._waiting.append(self._sender.submit(self._pipe.send_bytes, message))
        while len(self._waiting) > most_waiting:
            if self._waiting.popleft().exception():
                self._await_reply()

    def _await_reply(self) -> None:
        try:
            failure = self._pipe.recv()
        except (EOFError, OSError):
            failure = UnreachableError("the process that writes to the store has died")
        if failure:
            raise failure

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._sender.shutdown(cancel_futures=True)
        self._pipe.close()
        self._process.join()


def _load(pipe: Connection, parents_end: Connection, open_store: Callable[[], Store]) -> None:
    """Runs in the child, and loads batches until the pipe closes, which it also does if the parent is killed."""
    parents_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(EOFError, ConnectionError):
        message = pipe.recv_bytes()
        try:
            with open_store() as store:
                sink = StoreSink(store)
                while True:
                    if message.startswith(_BEGIN):
                        sink.begin(message[2:].decode(), undoable=bool(message[1]))
                        pipe.send(None)
                    else:
                        sink.add(_decode_batch(message))
                    message = pipe.recv_bytes()
        except BacktrailError as error:
            pipe.send(error)


def _decode_batch(message: bytes) -> Batch:
    envelope, objects, events, known = _MESSAGE.decode(message)
    for index, node in known.items():
        named = objects[index]
        objects[index] = KnownObject(named.kind, named.key, named.durable, named.pid, node)
    return Batch(envelope, objects, events)
