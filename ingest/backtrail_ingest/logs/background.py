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
from backtrail_ingest.loading import Loader
from backtrail_ingest.stream.events import Batch, Envelope, Event, KnownObject, Object

_MOST_WAITING = 24  # batches
_PARCEL = msgspec.msgpack.Decoder(tuple[Envelope, list[Object], list[Event], dict[int, str]])


class BackgroundLoader:
    """It forks, so make it before a store is opened or a thread is started."""

    def __init__(self, open_store: Callable[[], Store], dataset: str) -> None:
        context = multiprocessing.get_context("fork")
        self._pipe, other_end = context.Pipe()
        self._process = context.Process(target=_load, args=(other_end, self._pipe, open_store, dataset))
        self._process.start()
        other_end.close()
        self._sender = ThreadPoolExecutor(1)
        self._waiting: deque[Future[None]] = deque()

    def add(self, batch: Batch) -> None:
        known = {index: named.id for index, named in enumerate(batch.objects) if isinstance(named, KnownObject)}
        self._send(msgspec.msgpack.encode((batch.envelope, batch.objects, batch.events, known)), _MOST_WAITING)

    def flush(self) -> None:
        """Returns once the store has everything."""
        self._send(b"", 0)
        self._hear()

    def _send(self, parcel: bytes, most_waiting: int) -> None:
        self._waiting.append(self._sender.submit(self._pipe.send_bytes, parcel))
        while len(self._waiting) > most_waiting:
            if self._waiting.popleft().exception():
                self._hear()

    def _hear(self) -> None:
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


def _load(pipe: Connection, parents_end: Connection, open_store: Callable[[], Store], dataset: str) -> None:
    """Ends when the pipe does, however the parent went."""
    parents_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(EOFError, ConnectionError):
        parcel = pipe.recv_bytes()
        try:
            with open_store() as store:
                loader = Loader(store, dataset)
                while True:
                    if parcel:
                        loader.add(_unpacked(parcel))
                    else:
                        loader.flush()
                        pipe.send(None)
                    parcel = pipe.recv_bytes()
        except BacktrailError as error:
            pipe.send(error)


def _unpacked(parcel: bytes) -> Batch:
    envelope, objects, events, known = _PARCEL.decode(parcel)
    for index, node in known.items():
        named = objects[index]
        objects[index] = KnownObject(named.kind, named.key, named.durable, named.pid, node)
    return Batch(envelope, objects, events)
