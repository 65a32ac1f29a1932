"""Reads a `struct sockaddr` as the kernel logged it."""

import socket
from functools import lru_cache

from backtrail_ingest.logs.calls import AF_INET, AF_INET6, AF_UNIX, Ends
from backtrail_ingest.logs.formats.values import address


@lru_cache(maxsize=4096)
def read_sockaddr(packed: bytes) -> Ends | None:
    """Returns the address as the remote end, or None for a family such as netlink."""
    family = sum(packed[:2])  # in the host's byte order, but one of the two bytes is 0
    port = int.from_bytes(packed[2:4])
    if family == AF_INET and len(packed) >= 8:
        return Ends(remote=address(socket.inet_ntop(socket.AF_INET, packed[4:8]), port))
    if family == AF_INET6 and len(packed) >= 24:
        return Ends(remote=address(socket.inet_ntop(socket.AF_INET6, packed[8:24]), port))
    if family == AF_UNIX:
        path = packed[2:]
        # What follows a path's NUL is left over from the caller's stack. An abstract name starts with a NUL.
        name = b"@" + path.strip(b"\0") if path.startswith(b"\0") else path.partition(b"\0")[0]
        return Ends("unix", path=name if name not in (b"", b"@") else None)
    return None
