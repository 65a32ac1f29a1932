"""Plays one host's calls, in order, and reports what they did."""

import os
from collections.abc import Callable
from hashlib import blake2b

from backtrail_ingest.logs.calls import NOBODY, Action, Call
from backtrail_ingest.logs.reconstruct.descriptors import Descriptors
from backtrail_ingest.logs.reconstruct.existing_nodes import EarlierImports, Recall
from backtrail_ingest.logs.reconstruct.files import Files, Place
from backtrail_ingest.logs.reconstruct.images import Images
from backtrail_ingest.logs.reconstruct.inferred_flows import Holds
from backtrail_ingest.logs.reconstruct.log_coverage import Survey
from backtrail_ingest.logs.reconstruct.processes import Processes
from backtrail_ingest.logs.reconstruct.state import File, Process
from backtrail_ingest.reduction import Reducer
from backtrail_ingest.stream.events import Batch, Envelope, Loss


def _id(text: str) -> bytes:
    return blake2b(text.encode(), digest_size=16).digest()


class HostReconstructor:
    def __init__(self, host: str, source: str, emit: Callable[[Batch], None], earlier: EarlierImports | None) -> None:
        self.survey = Survey()
        self._host, self._source, self._emit, self._earlier = host, source, emit, earlier
        self.calls = 0
        self._files: dict[Place, File] = {}  # they outlive a boot
        self._ahead: list[Call] = []
        self._boot: _Boot | None = None
        self._rebooted = False

    def take(self, calls: list[Call]) -> None:
        """Calls are played once the next ones have been surveyed."""
        self.survey.note(calls)
        self.calls += len(calls)
        self._catch_up()
        self._ahead = calls

    def settle(self, now: int, *, blind: bool) -> None:
        """Reports all that is known so far, of a log that goes on."""
        self._catch_up()
        if self._boot:
            self._boot.processes.settle()
            self._boot.batcher.advance(now)
            self._boot.flush(blind=blind)

    def close(self) -> None:
        self._catch_up()
        self._end_boot()

    def _catch_up(self) -> None:
        calls, self._ahead = self._ahead, []
        for call in calls:
            if call.actor is NOBODY:
                self._note(call)
            elif not (call.redundant and self.survey.has_better(call.action)):
                (self._boot or self._begin_boot(call.time)).play(call)

    def _note(self, call: Call) -> None:
        """Of the host, and not of a process."""
        self.calls -= 1
        if call.action is Action.BOOT:
            self._end_boot()
            self._rebooted = True
        elif self._boot and call.action is Action.LOST:
            first = min(call.entered, call.time)
            self._boot.batcher.lose(Loss("audit serials are missing", call.target or 0, first, call.time))
        elif self._boot:
            batcher = self._boot.batcher
            batcher.advance(call.time)
            batcher.flush()
            batcher.envelope.utc_offset = -(call.target or 0)

    def _begin_boot(self, start: int) -> "_Boot":
        host = _id(f"host {self._host.lower()}")
        recall = self._earlier.recall(host.hex(), start, rebooted=self._rebooted) if self._earlier else None
        boot = bytes.fromhex(recall.boot) if recall and recall.boot else _id(f"boot {self._host} {start}")
        # The run is new each time: the store would skip a known run's batches, though the log may have grown.
        envelope = Envelope(host, boot, os.urandom(16), 0, start, start, self._host.encode(), source=self._source)
        self._boot = _Boot(Reducer(envelope, self._emit), self.survey, recall, start, self._files)
        return self._boot

    def _end_boot(self) -> None:
        if self._boot:
            self._boot.processes.close()
            self._files = self._boot.files.on_disk()
            self._boot.flush(blind=True, final=True)
        self._boot = None


class _Boot:
    def __init__(
        self, reducer: Reducer, survey: Survey, recall: Recall | None, start: int, named: dict[Place, File]
    ) -> None:
        self._flow, self.batcher, self._survey = reducer.flow, reducer.batcher, survey
        holds = Holds(reducer, survey)
        files = self.files = Files(reducer, survey, recall, named)
        fds = Descriptors(reducer, survey, files, holds)
        processes = self.processes = Processes(reducer, survey, Images(reducer, files, recall, start), holds)
        self._handlers: dict[Action, Callable[[Process, Call], None]] = {
            Action.FORK: processes.fork,
            Action.EXIT: processes.exit,
            Action.SIGNAL: processes.act_on,
            Action.PTRACE: processes.act_on,
            Action.OPERATION: self._did,
            Action.REMOTE_USER: fds.remote_user,
            Action.CHDIR: fds.change_folder,
            Action.OPEN: fds.open,
            Action.CLOSE: fds.close,
            Action.DUP: fds.duplicate,
            Action.PIPE: fds.pipe,
            Action.MEMFD: fds.memfd,
            Action.READ: fds.read,
            Action.RECEIVE: fds.read,
            Action.WRITE: fds.write,
            Action.SEND: fds.write,
            Action.COPY: fds.copy,
            Action.LOAD: fds.load,
            Action.SHARE: fds.share,
            Action.SOCKET: fds.socket,
            Action.SOCKETPAIR: fds.socketpair,
            Action.BIND: fds.bind,
            Action.CONNECT: fds.connect,
            Action.ACCEPT: fds.accept,
            Action.PEER: fds.peer,
            Action.CHANGE: fds.change,
            Action.CREATE: files.create,
            Action.RENAME: files.rename,
            Action.LINK: files.link,
            Action.UNLINK: files.unlink,
        }

    def play(self, call: Call) -> None:
        if call.action is Action.EXEC:
            process = self.processes.execute(call)
        else:
            process = self.processes.acting(call)
            if handler := self._handlers.get(call.action):
                handler(process, call)
        if call.time > process.last:
            process.last = call.time

    def _did(self, process: Process, call: Call) -> None:
        node = process.node
        self._flow(call.op, node, node, call.time, call.time, detail=call.detail, origin=call.origin)

    def flush(self, *, blind: bool, final: bool = False) -> None:
        batcher, source = self.batcher, self.batcher.envelope.source
        batcher.envelope.blind = [f"{note} ({source})" for note in self._survey.blind_spots()] if blind else []
        batcher.flush(final=final)
