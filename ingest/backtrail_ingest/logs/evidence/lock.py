"""Lets one import or deletion at a time change the logs of a store, from any process or machine."""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from backtrail_graph.errors import ServiceError
from backtrail_graph.integrity.metadata_store import MetadataStore

_CLAIMS = "import claims"
_POLL_SECONDS = 0.2
_RENEW_SECONDS = 10
_LEASE_SECONDS = 180  # longer than a renewal may wait for SQLite


class _Claim(Struct):
    machine: str
    pid: int
    renewed: float

    @property
    def lapsed(self) -> bool:
        return time.time() - self.renewed > _LEASE_SECONDS or (self.machine == _machine() and not _is_running(self.pid))


def _machine() -> str:
    """Returns a name for this set of pids. Containers may share a host's name, but not its pid namespace."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()} {namespace.readlink() if namespace.is_symlink() else ''}"


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True


@contextmanager
def import_lock(metadata: MetadataStore, waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Waits until no other claim is live. Each side writes its own claim before it reads the others'."""
    own, released = os.urandom(8).hex(), threading.Event()

    def claim() -> None:
        metadata.put(_CLAIMS, {own: msgspec.json.encode(_Claim(_machine(), os.getpid(), time.time())).decode()})

    def renew() -> None:
        while not released.wait(_RENEW_SECONDS):
            with suppress(ServiceError):
                claim()

    claim()
    while _has_rival(metadata, own):
        metadata.remove(_CLAIMS, own)
        while True:
            waiting()
            time.sleep(_POLL_SECONDS * (1 + os.urandom(1)[0] / 256))  # so that two who wait do not stay in step
            if not _has_rival(metadata, own):
                break
        claim()
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        released.set()
        renewer.join()
        metadata.remove(_CLAIMS, own)


def _has_rival(metadata: MetadataStore, own: str) -> bool:
    claims = {key: msgspec.json.decode(body, type=_Claim) for key, body in metadata.namespace(_CLAIMS).items()}
    lapsed = {key for key, claim in claims.items() if key != own and claim.lapsed}
    for key in lapsed:
        metadata.remove(_CLAIMS, key)
    return bool(claims.keys() - lapsed - {own})
