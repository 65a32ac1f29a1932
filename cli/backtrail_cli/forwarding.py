"""Posts a sensor's log to the server in whole lines, and follows it as it grows and is rotated."""

import hashlib
import os
import re
import threading
from pathlib import Path
from typing import Any

import httpx2
import msgspec

from backtrail_cli.output.terminal import warn
from backtrail_graph.errors import BadInputError, UnreachableError
from backtrail_ingest.logs.tail import Position, tail

_POST_BYTES = 8 * 2**20
_LONGEST_PAUSE_SECONDS = 30
_ZEEK_HEADER = re.compile(rb"^#(?:separator|unset_field|empty_field|path|fields)\b.*\n", re.MULTILINE)


class _TooLargeError(Exception):
    """A proxy has a lower limit on a request's size than the server."""


class Sent(Position, frozen=True):
    """How far a file has been sent."""

    header: bytes = b""  # Zeek's, without which its rows cannot be read


class Bookmark:
    """Remembers in the data folder how far a file has been sent to one server."""

    def __init__(self, data: Path, file: Path, url: str) -> None:
        name = hashlib.sha256(os.fsencode(file.absolute()) + url.encode()).hexdigest()[:16]
        self._path = data / "forwarded" / f"{name}.json"

    def read(self) -> Sent:
        """Returns the saved position, or the file's start. That is safe, since the server stores a repeat once."""
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=Sent)
        except (OSError, msgspec.DecodeError):
            return Sent()

    def write(self, sent: Sent) -> None:
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.write_bytes(msgspec.json.encode(sent))
        except OSError as error:
            raise BadInputError(f"cannot write {self._path}: {error.strerror}; choose a folder with --data") from error


class Forwarder:
    def __init__(self, file: Path, url: str, token: str, zone: str | None, stop: threading.Event | None) -> None:
        """With `stop`, a failed post is retried until that event is set."""
        if not re.fullmatch(r"https?://[!-~]+", url) or not re.fullmatch(r"[ -~]+", token.strip()):
            raise BadInputError(
                "--url must look like https://backtrail.example.org, and the token be one line of ASCII"
            )
        self._file = file
        self._url = f"{url.rstrip('/').removesuffix('/api/v1/alerts')}/api/v1/alerts"
        self._retrying, self._stop = stop is not None, stop or threading.Event()
        headers = {"Authorization": f"Bearer {token.strip()}"}
        self._client = httpx2.Client(headers=headers, params={"timezone": zone} if zone else {}, timeout=300)
        self.alerts = self.skipped = self.rejected = 0

    def send_all(self) -> None:
        sent = Sent()
        try:
            with self._file.open("rb") as stream:
                while lines := stream.read(_POST_BYTES) + stream.readline(_POST_BYTES):
                    sent = self._send(lines, sent, sent.header) or sent
        except OSError as error:
            raise BadInputError(f"cannot read {self._file}: {error.strerror}") from error

    def follow(self, bookmark: Bookmark) -> None:
        sent = bookmark.read()
        if not self._file.exists():
            warn(f"{self._file} does not exist yet")
        for lines, start, _ in tail(self._file, _POST_BYTES, self._stop, sent):
            if not lines:
                continue
            if not (advanced := self._send(lines, start, sent.header if start.offset else b"")):
                return
            sent = advanced
            bookmark.write(sent)

    def _send(self, lines: bytes, start: Position, header: bytes) -> Sent | None:
        """Posts the lines and returns the position after them, or None if stopped before the server took them."""
        try:
            answer = self._post(header + lines) if lines.strip() else {}
        except _TooLargeError:
            return self._send_in_halves(lines, start, header)
        if answer is None:
            return None
        faults = answer.get("rejected", [])
        for fault in faults:
            line = start.lines + fault["line"] - header.count(b"\n")
            warn(f"{self._file}:{line}: {fault['detail']}")
        self.alerts += len(answer.get("alerts", []))
        self.skipped += answer.get("skipped", 0)
        self.rejected += len(faults)
        header = b"".join(_ZEEK_HEADER.findall(header + lines)[-10:])
        return Sent(**msgspec.structs.asdict(start.after(lines)), header=header)

    def _send_in_halves(self, lines: bytes, start: Position, header: bytes) -> Sent | None:
        middle = lines.rfind(b"\n", 0, len(lines) // 2) + 1 or lines.find(b"\n", 0, -1) + 1
        if not middle:
            raise BadInputError(f"{self._file}:{start.lines + 1}: the server or its proxy takes no line this long")
        sent = self._send(lines[:middle], start, header)
        return sent and self._send(lines[middle:], sent, sent.header)

    def _post(self, body: bytes) -> dict[str, Any] | None:
        pause = 0.5
        while True:
            try:
                response = self._client.post(self._url, content=body)
                if response.status_code == httpx2.codes.CONTENT_TOO_LARGE:
                    raise _TooLargeError
                if response.status_code < 500 and response.status_code != 429:
                    return _accepted(response)
                cause = f"it answered {response.status_code}"
            except httpx2.InvalidURL as error:
                raise BadInputError(f"--url: {error}") from error
            except httpx2.HTTPError as error:
                cause = str(error) or type(error).__name__
            if not self._retrying:
                raise UnreachableError(f"cannot post to {self._url}: {cause}")
            warn(f"cannot post to {self._url}: {cause}; trying again in {pause:g} s")
            if self._stop.wait(pause):
                return None
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)


def _accepted(response: httpx2.Response) -> dict[str, Any]:
    """Returns the server's answer, which may list bad records. Raises for a refusal that every post would meet."""
    answer = response.json() if "json" in response.headers.get("content-type", "") else {}
    if "rejected" not in answer:
        raise BadInputError(f"{response.url} answered {response.status_code}: {answer.get('detail', 'not Backtrail')}")
    return dict(answer)
