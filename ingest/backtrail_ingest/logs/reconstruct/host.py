"""Replays one host's calls in order, and turns them into batches of nodes and flows."""

import os
from collections.abc import Callable
from hashlib import blake2b

from msgspec.structs import replace

from backtrail_graph.model.types import SECOND, TIME_MAX
from backtrail_ingest.logs.calls import NOBODY, Action, Call
from backtrail_ingest.logs.reconstruct.agenda import Agenda
from backtrail_ingest.logs.reconstruct.ancestry import Ancestry
from backtrail_ingest.logs.reconstruct.command_lines import CommandLines
from backtrail_ingest.logs.reconstruct.descriptors import Descriptors
from backtrail_ingest.logs.reconstruct.existing_nodes import EarlierImports, ExistingNodes
from backtrail_ingest.logs.reconstruct.files import Files, ScopedPath
from backtrail_ingest.logs.reconstruct.images import Images
from backtrail_ingest.logs.reconstruct.inferred_flows import InferredFlows
from backtrail_ingest.logs.reconstruct.log_coverage import LogCoverage
from backtrail_ingest.logs.reconstruct.lookahead import Lookahead
from backtrail_ingest.logs.reconstruct.processes import Processes
from backtrail_ingest.logs.reconstruct.scheduled_jobs import ScheduledJobs
from backtrail_ingest.logs.reconstruct.sign_ins import SignIns
from backtrail_ingest.logs.reconstruct.sockets import Sockets
from backtrail_ingest.logs.reconstruct.state import File, Process
from backtrail_ingest.logs.reconstruct.stated_files import StatedFiles
from backtrail_ingest.logs.reconstruct.stated_sockets import StatedSockets
from backtrail_ingest.logs.reconstruct.users import Users
from backtrail_ingest.reduction import Reducer
from backtrail_ingest.stream.events import Batch, Envelope, Loss

_RULES_LOADED_IN = 60 * SECOND


def _id(text: str) -> bytes:
    return blake2b(text.encode(), digest_size=16).digest()


class HostReconstructor:
    """Reconstructs one host from one log, across its reboots."""

    def __init__(
        self,
        host: str,
        source: str,
        emit: Callable[[Batch], None],
        earlier: EarlierImports | None,
        addresses: tuple[str, ...] = (),
    ) -> None:
        self.coverage = LogCoverage(addresses)
        self._host, self._source, self._emit, self._earlier = host, source, emit, earlier
        self._lookahead = Lookahead(self.coverage)
        self.calls = 0
        self._files: dict[ScopedPath, File] = {}  # they outlive a boot
        self._ahead: list[Call] = []
        self._boot: _Boot | None = None
        self._rebooted = False
        self._rules_since = 0

    def take(self, calls: list[Call]) -> None:
        """Queues calls, and replays the previous ones. The delay lets the coverage look ahead."""
        self._lookahead.add(calls)
        self.calls += len(calls)
        start = 0
        for index in [index for index, call in enumerate(calls) if call.actor is NOBODY]:
            if self._begins_other_rules(calls[index], calls[0].time):
                self._queue(calls[start:index])
                self._catch_up()
                self._end_run(calls[index])
                start = index
        self._queue(calls[start:])
        self._rules_since = self._rules_since or (calls[0].time if calls else 0)

    def _queue(self, calls: list[Call]) -> None:
        self.coverage.note(calls)
        self._catch_up()
        self._ahead = calls

    def _begins_other_rules(self, call: Call, first: int) -> bool:
        """Returns whether other rules may hold from this call on. Loading many rules at a time counts once."""
        is_reload = call.action is Action.RULES_CHANGED and call.time - (self._rules_since or first) > _RULES_LOADED_IN
        return is_reload or call.action is Action.BOOT

    def _end_run(self, call: Call) -> None:
        """Ends the run for which the log's blind spots hold. Only a reboot also ends the processes."""
        if call.action is Action.BOOT:
            self._end_boot()
            self._rebooted = True
        elif self._boot:
            self._boot.begin_run(call.time)
        self.coverage.start_over()
        self._rules_since = call.time

    def settle(self, now: int, *, blind: bool) -> None:
        """Emits all that is known so far, for a log that is still being written."""
        self._catch_up()
        if self._boot:
            self._boot.agenda.run(TIME_MAX)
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
            elif not (call.redundant and self.coverage.has_better(call.action)):
                (self._boot or self._begin_boot(call.time)).play(call)

    def _note(self, call: Call) -> None:
        """Handles a call that concerns the host and not a process, such as a loss or a change of the clock."""
        self.calls -= 1
        if self._boot and call.action is Action.LOST:
            first = min(call.entered, call.time)
            self._boot.batcher.lose(Loss("audit serials are missing", call.target or 0, first, call.time))
        elif self._boot and call.action is Action.CLOCK_SET_BACK:
            batcher = self._boot.batcher
            batcher.advance(call.time)
            batcher.flush()
            batcher.envelope.utc_offset = -(call.target or 0)

    def _begin_boot(self, start: int) -> "_Boot":
        host = _id(f"host {self._host.lower()}")
        existing = self._earlier.existing_nodes(host.hex(), start, rebooted=self._rebooted) if self._earlier else None
        boot = bytes.fromhex(existing.boot) if existing and existing.boot else _id(f"boot {self._host} {start}")
        # The run is new each time: the store would skip a known run's batches, though the log may have grown.
        envelope = Envelope(host, boot, os.urandom(16), 0, start, start, self._host.encode(), source=self._source)
        self._boot = _Boot(Reducer(envelope, self._emit), self._lookahead, existing, start, self._files)
        return self._boot

    def _end_boot(self) -> None:
        if self._boot:
            self._boot.agenda.run(TIME_MAX)
            self._boot.processes.close()
            self._files = self._boot.files.on_disk()
            self._boot.flush(blind=True, final=True)
        self._boot = None


class _Boot:
    """The state of one boot, and the handler of each action."""

    def __init__(
        self,
        reducer: Reducer,
        lookahead: Lookahead,
        existing: ExistingNodes | None,
        start: int,
        named: dict[ScopedPath, File],
    ) -> None:
        coverage = self._coverage = lookahead.coverage
        self._reducer, self.batcher, self.agenda = reducer, reducer.batcher, Agenda()
        inferred = InferredFlows(reducer, coverage)
        files = self.files = Files(reducer, coverage, existing, named)
        sockets, ancestry, users = Sockets(reducer, coverage), Ancestry(coverage), Users()
        fds = self._fds = Descriptors(reducer, coverage, files, sockets, inferred)
        stated_files = StatedFiles(reducer, coverage, files, users, self.agenda)
        self._stated_sockets = StatedSockets(reducer, coverage, sockets)
        jobs = ScheduledJobs(reducer, files, stated_files, ancestry.table, start)
        commands = CommandLines(reducer, lookahead, ancestry, stated_files, self._stated_sockets, jobs, self.agenda)
        images = Images(reducer, files, stated_files, users, existing, start)
        processes = self.processes = Processes(reducer, lookahead, images, inferred, ancestry, commands)
        self._handlers: dict[Action, Callable[[Process, Call], None]] = {
            Action.FORK: processes.fork,
            Action.EXIT: processes.exit,
            Action.SIGNAL: processes.signal_or_trace,
            Action.PTRACE: processes.signal_or_trace,
            Action.OPERATION: self._operation,
            Action.AUTHENTICATION: SignIns(reducer, coverage, sockets, ancestry, users).step,
            Action.CHDIR: fds.chdir,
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
            Action.CONNECT: self._connect,
            Action.ACCEPT: fds.accept,
            Action.PEER: fds.peer,
            Action.CHANGE: fds.change,
            Action.CREATE: files.create,
            Action.RENAME: files.rename,
            Action.LINK: files.link,
            Action.UNLINK: files.unlink,
        }

    def play(self, call: Call) -> None:
        if call.time > self.agenda.next:
            self.agenda.run(call.time)
        if call.action is Action.EXEC:
            process = self.processes.execute(call)
        else:
            process = self.processes.caller(call)
            if handler := self._handlers.get(call.action):
                handler(process, call)
        if call.time > process.last:
            if call.entered > process.last:
                process.previous_tick = process.last
            process.last = call.time

    def _connect(self, process: Process, call: Call) -> None:
        self._fds.connect(process, call)
        if process.remotes:
            self._stated_sockets.note_connect(process, call)

    def _operation(self, process: Process, call: Call) -> None:
        node = process.node
        self._reducer.flow(call.op, node, node, call.time, call.time, detail=call.detail, origin=call.origin)

    def begin_run(self, at: int) -> None:
        self.flush(blind=True, final=True)
        envelope = self.batcher.envelope
        self.batcher.envelope = replace(envelope, run=os.urandom(16), seq=0, base=at, until=at, blind=[])
        self._reducer.forget()

    def flush(self, *, blind: bool, final: bool = False) -> None:
        batcher = self.batcher
        batcher.envelope.blind = list(self._coverage.blind_spots()) if blind else []
        batcher.envelope.addresses = self._coverage.addresses()
        batcher.flush(final=final)
