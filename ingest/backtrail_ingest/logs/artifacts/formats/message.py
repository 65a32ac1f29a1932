"""A message of the system log, whichever of syslog's and the journal's forms carried it."""

from typing import NamedTuple


class Message(NamedTuple):
    time: int
    host: str | None
    origin: str
    program: bytes
    pid: int | None
    text: bytes

    @property
    def place(self) -> tuple[int, str | None, str]:
        """Returns the fields with which every record begins."""
        return self.time, self.host, self.origin
