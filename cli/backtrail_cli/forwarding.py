"""Posts a sensor's log to the server in whole lines, and follows it as it grows and is rotated."""

import hashlib
import os
import re
import threading
from pathlib import Path
from typing import Any, BinaryIO

import httpx2
import msgspec

from backtrail_cli.output.terminal import warn
from backtrail_graph.errors import BadInputError, UnreachableError

_PIECE = 8 * 2**20
_HEAD = 512
_POLL_SECONDS = 0.2
_LONGEST_PAUSE_SECONDS = 30
_ZEEK_HEADER = re.compile(rb"^#(?:separator|unset_field|empty_field|path|fields)\b.*\n", re.MULTILINE)


class Place(msgspec.Struct):
    """How far one file has been sent."""

    inode: int = 0
    offset: int = 0
    lines: int = 0
    head: bytes = b""  # tells a file that was emptied and has grown again from one that has only grown
    header: bytes = b""  # Zeek's, without which its rows cannot be read

    def is_in(self, stream: BinaryIO) -> bool:
        status = os.fstat(stream.fileno())
        same_head = os.pread(stream.fileno(), len(self.head), 0) == self.head
        return status.st_ino == self.inode and status.st_size >= self.offset and same_head


class Bookmark:
    def __init__(self, data: Path, file: Path, url: str) -> None:
        name = hashlib.sha256(os.fsencode(file.absolute()) + url.encode()).hexdigest()[:16]
        self._path = data / "forwarded" / f"{name}.json"

    def read(self) -> Place:
        """Starting again from the top does no harm, since the server stores a repeat once."""
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=Place)
        except (OSError, msgspec.DecodeError):
            return Place()

    def write(self, place: Place) -> None:
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.write_bytes(msgspec.json.encode(place))
        except OSError as error:
            raise BadInputError(f"cannot write {self._path}: {error.strerror}; choose a folder with --data") from error


class Forwarder:
    def __init__(self, file: Path, url: str, token: str, zone: str | None, stop: threading.Event | None) -> None:
        """With `stop`, a post is retried until that is set."""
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
        with self._open() as stream:
            place = Place()
            while piece := stream.read(_PIECE) + stream.readline(_PIECE):
                self._send(piece, place)

    def follow(self, bookmark: Bookmark) -> None:
        place = bookmark.read()
        if not self._file.exists():
            warn(f"{self._file} does not exist yet")
        while not self._stop.is_set():
            if self._file.exists():
                with self._open() as stream:
                    place = self._follow_until_rotated(stream, place, bookmark)
            else:
                self._stop.wait(_POLL_SECONDS)

    def _follow_until_rotated(self, stream: BinaryIO, place: Place, bookmark: Bookmark) -> Place:
        while not self._stop.is_set():
            if not place.is_in(stream):
                place = Place(os.fstat(stream.fileno()).st_ino)
            # The sensor goes on writing to a renamed file until it is told to open the new one.
            rotated = self._has_successor(place)
            piece = os.pread(stream.fileno(), _PIECE, place.offset)
            whole_lines = piece[: piece.rfind(b"\n") + 1]
            piece = whole_lines or (piece if rotated or len(piece) == _PIECE else b"")
            if piece:
                self._send(piece, place)
                bookmark.write(place)
            elif rotated:
                break
            else:
                self._stop.wait(_POLL_SECONDS)
        return place

    def _has_successor(self, place: Place) -> bool:
        try:
            status = self._file.stat()
        except FileNotFoundError:
            return False
        return status.st_ino != place.inode and status.st_size > 0

    def _open(self) -> BinaryIO:
        try:
            return self._file.open("rb")
        except OSError as error:
            raise BadInputError(f"cannot read {self._file}: {error.strerror}") from error

    def _send(self, piece: bytes, place: Place) -> None:
        """Moves the place past the piece, unless it is told to stop before the server has taken it."""
        answer = self._post(place.header + piece) if piece.strip() else {}
        if answer is None:
            return
        faults = answer.get("rejected", [])
        for fault in faults:
            line = place.lines + fault["line"] - place.header.count(b"\n")
            warn(f"{self._file}:{line}: {fault['detail']}")
        self.alerts += len(answer.get("alerts", []))
        self.skipped += answer.get("skipped", 0)
        self.rejected += len(faults)
        place.offset, place.lines = place.offset + len(piece), place.lines + piece.count(b"\n")
        place.head = (place.head + piece[:_HEAD])[:_HEAD]
        place.header = b"".join(_ZEEK_HEADER.findall(place.header + piece)[-10:])

    def _post(self, body: bytes) -> dict[str, Any] | None:
        pause = 0.5
        while True:
            try:
                response = self._client.post(self._url, content=body)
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
    """Bad records are the file's fault, and the rest goes on. Any other refusal would meet every later post too."""
    answer = response.json() if "json" in response.headers.get("content-type", "") else {}
    if "rejected" not in answer:
        raise BadInputError(f"{response.url} answered {response.status_code}: {answer.get('detail', 'not Backtrail')}")
    return dict(answer)
