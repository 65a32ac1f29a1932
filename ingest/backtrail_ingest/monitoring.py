"""Live events of one's own processes, from the collector's monitor socket. docs/guides/monitors.md is the manual.

with watch(["make"], events=["exec", "open"]) as monitor:
    for event in monitor:
        print(event.event, event.pid, event.path)
"""

import json
import os
import select
import shutil
import signal
import socket
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from backtrail_graph.errors import BadInputError, UnreachableError

SOCKET = Path("/run/backtrail/monitor.sock")

_MAX_REQUEST_BYTES = 8192
_ANSWER_TIMEOUT_SECONDS = 60  # the first monitor waits for the kernel to verify its programs
_LENGTH = struct.Struct("<I")
_MAX_BATCH_BYTES = 2**24
_BATCH = msgspec.msgpack.Decoder(list[dict[str, Any]])
_CANNOT_EXECUTE = 126
_NOT_A_COLLECTOR = "what answers at this socket is no collector's monitor service"


class Event(msgspec.Struct, omit_defaults=True):
    """One event. A field is None unless it was asked for and this kind of event has it."""

    event: str
    time: int | None = None  # nanoseconds of UTC
    pid: int | None = None
    thread: int | None = None
    rule: str | None = None
    path: bytes | None = None
    detail: str | None = None
    size: int | None = None
    data: bytes | None = None
    count: int | None = None  # of `lost` and `refused`


class Monitor:
    """An iterable of events. With a command, it ends when the command has exited and all its events have arrived."""

    def __init__(self, connection: socket.socket, child: int | None) -> None:
        self.pid = child
        self.returncode: int | None = None  # the command's, as `subprocess` gives it
        self._connection = connection
        self._waiting = self._messages()
        ready = next(self._waiting, None)
        if not ready:
            raise UnreachableError("the collector closed the monitor's socket without an answer")
        if ready.get("event") != "ready":
            raise UnreachableError(_NOT_A_COLLECTOR)
        self.events: list[str] = ready["events"]
        self.data: int = ready["data"]

    def __iter__(self) -> Iterator[Event]:
        yield from (msgspec.convert(message, Event) for message in self._waiting)
        if self.returncode is None:
            raise UnreachableError("the collector has stopped, and the monitor with it")

    def _messages(self) -> Iterator[dict[str, Any]]:
        with ExitStack() as stack:
            poll = select.poll()
            poll.register(self._connection, select.POLLIN)
            if self.pid:
                poll.register(ended := os.pidfd_open(self.pid), select.POLLIN)
                stack.callback(os.close, ended)
            while True:
                if self.pid and ended in dict(poll.poll()):
                    poll.unregister(ended)
                    self.returncode = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
                    self._connection.shutdown(socket.SHUT_WR)  # asks for all that is still on its way
                if (batch := self._batch()) is None:
                    return
                for message in batch:
                    if message.get("event") == "error":
                        raise BadInputError(f"the collector refused the monitor: {message['message']}")
                    yield message

    def _batch(self) -> list[dict[str, Any]] | None:
        if not (head := self._receive(_LENGTH.size)):
            return None
        (size,) = _LENGTH.unpack(head)
        if size > _MAX_BATCH_BYTES:
            raise UnreachableError(_NOT_A_COLLECTOR)
        try:
            return _BATCH.decode(body) if (body := self._receive(size)) else None
        except msgspec.DecodeError:
            raise UnreachableError(_NOT_A_COLLECTOR) from None

    def _receive(self, size: int) -> bytes | None:
        received = b""
        with suppress(ConnectionResetError):
            while len(received) < size and (more := self._connection.recv(size - len(received))):
                received += more
        return received if len(received) == size else None


@contextmanager
def watch(
    command: Sequence[str | os.PathLike[str]] | os.PathLike[str] = (),
    *,
    pid: int | None = None,
    rules: Sequence[Mapping[str, Any]] | Mapping[str, Any] = (),
    events: Sequence[str] = (),
    fields: Sequence[str] = (),
    data: int | None = None,
    immediate: bool = False,
    refuse: bool = False,
    wait: bool = False,
    address: str | os.PathLike[str] = SOCKET,
) -> Iterator[Monitor]:
    """Watches a command that it starts, the tree of `pid`, or else all the processes that this user may see.

    A command that is still running when the block is left is killed. One value may stand for a list of one.
    """
    command, rules = _listed(command), _listed(rules)
    if command and pid:
        raise BadInputError("watch a command or a pid, not both")
    if refuse and wait:
        raise BadInputError("a monitor that is behind can refuse operations or have them wait, not both")
    request = {
        "rules": [{"name": f"rule-{number}", "then": "record"} | _canonical(it) for number, it in enumerate(rules, 1)],
        "events": _listed(events),
        "fields": _listed(fields),
        "data": data,
        "delivery": "immediate" if immediate else "buffered",
        "when_behind": "refuse" if refuse else "wait" if wait else "lose",
    }
    with ExitStack() as stack:
        child, release = stack.enter_context(_paused_child(command)) if command else (None, None)
        connection = stack.enter_context(socket.socket(socket.AF_UNIX))
        _send_request(connection, Path(address), request | {"pid": child or pid})
        monitor = Monitor(connection, child)
        if release:
            os.write(release, b"!")
        yield monitor


def _listed(value: Any) -> list[Any]:
    return [value] if isinstance(value, str | os.PathLike | Mapping) else list(value)


def _send_request(connection: socket.socket, address: Path, request: dict[str, Any]) -> None:
    given = {key: value for key, value in request.items() if value not in (None, [])}
    try:
        line = json.dumps(given, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise BadInputError("a monitor can name only paths that are UTF-8") from None
    except TypeError as error:
        raise BadInputError(f"a monitor's rules hold text, numbers, paths, lists and maps: {error}") from None
    if len(line) > _MAX_REQUEST_BYTES:
        raise BadInputError(f"a monitor's rules and options may take at most {_MAX_REQUEST_BYTES:,} bytes")
    try:
        connection.connect(str(address))
        with suppress(BrokenPipeError):  # the refusal is still there to be read
            connection.sendall(line + b"\n")
    except OSError as error:
        advice = "the collector must be running, with monitors.socket set"
        raise UnreachableError(f"cannot reach {address}: {error.strerror or error}; {advice}") from error
    if not select.select([connection], [], [], _ANSWER_TIMEOUT_SECONDS)[0]:
        raise UnreachableError(f"the collector does not answer at {address}")


def _canonical(value: Any, key: str = "") -> Any:
    """Returns a rule with its paths resolved, because the collector follows no link on a user's behalf."""
    if isinstance(value, Mapping):
        return {name: _canonical(it, "" if key == "connect" else name) for name, it in value.items()}
    if isinstance(value, list | tuple):
        return [_canonical(it, key) for it in value]
    is_path = key in ("under", "except", "exe") or (key == "child_of" and not str(value).isdigit())
    return os.path.realpath(value) if is_path and isinstance(value, str | os.PathLike) else value


@contextmanager
def _paused_child(command: Sequence[str | os.PathLike[str]]) -> Iterator[tuple[int, int]]:
    """Forks a child that runs the command once a byte is written to the yielded descriptor, and else exits."""
    if not (program := shutil.which(command[0])):
        raise BadInputError(f"cannot run {command[0]}: there is no such program, or it is not executable")
    held, release = os.pipe()
    if not (child := os.fork()):
        try:
            os.close(release)
            for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
                signal.signal(ignored_by_python, signal.SIG_DFL)
            poll = select.poll()  # a read would be the monitor's first event
            poll.register(held, select.POLLIN)
            if poll.poll()[0][1] & select.POLLIN:
                os.execv(program, [os.fspath(word) for word in command])
        except OSError as error:
            os.write(2, os.fsencode(f"backtrail: cannot run {program}: {error.strerror}\n"))
        finally:
            os._exit(_CANNOT_EXECUTE)
    os.close(held)
    try:
        yield child, release
    finally:
        os.close(release)
        with suppress(ChildProcessError):
            if not os.waitpid(child, os.WNOHANG)[0]:
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
