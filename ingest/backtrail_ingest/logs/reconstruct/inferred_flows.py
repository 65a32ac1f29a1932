"""Infers the flows that a log does not record from the descriptors that a process holds.

A process may use what it opened or connected itself, its standard streams, the end of a pipe that it kept after a
fork, and the connection that its parent had just accepted. Such a flow lasts until the descriptor is given up, or else
until the process's last record.
"""

import stat

from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs.calls import Action, Call
from backtrail_ingest.logs.reconstruct.log_coverage import LogCoverage
from backtrail_ingest.logs.reconstruct.state import Descriptor, File, HeldFlow, Process, Socket
from backtrail_ingest.reduction import Reducer
from backtrail_ingest.stream.events import Object, ObjectKind

STANDARD_STREAMS = (0, 1, 2)

_PIPELINE_GRACE = SECOND  # a reader whose exit is not logged may have started before its writer
_MAX_WITHOUT_DESCRIPTOR = 32


class InferredFlows:
    def __init__(self, reducer: Reducer, coverage: LogCoverage) -> None:
        self._flow, self._logs = reducer.flow, coverage.logs

    def begin(self, process: Process, fd: int | None, held: Descriptor, call: Call, *, inherited: bool = False) -> None:
        """Starts the flows that a descriptor allows and that the log would not record."""
        source, sink = self._unlogged(held, call)
        if source and isinstance(held.target, File) and not inherited and not self._logs(Action.CLOSE, call.actor):
            # A file is nearly always read as it is opened, and what is written to it later should not count.
            self._report(process, HeldFlow(source, None, call.time, call.origin), call.time)
            source = None
        if source or sink:
            self._add(process, fd, HeldFlow(source, sink, max(call.time, process.born), call.origin, inherited))

    def share(self, process: Process, source: Object | None, sink: Object | None, call: Call) -> None:
        self._add(process, None, HeldFlow(source, sink, call.time, call.origin, mapped=True))

    def _add(self, process: Process, fd: int | None, hold: HeldFlow) -> None:
        if fd is None:
            own = [key for key in process.holds if key < 0]
            if any((process.holds[key].source, process.holds[key].sink) == (hold.source, hold.sink) for key in own):
                return
            if len(own) >= _MAX_WITHOUT_DESCRIPTOR:
                self.end(process, own[0], hold.since)
            fd = min(own, default=0) - 1
        self.end(process, fd, hold.since)
        process.holds[fd] = hold

    def _unlogged(self, held: Descriptor, call: Call) -> tuple[Object | None, Object | None]:
        """Returns the nodes from and to which data could move through the descriptor without a record."""
        target, logs, actor = held.target, self._logs, call.actor
        reads, writes = logs(Action.READ, actor), logs(Action.WRITE, actor)
        if isinstance(target, Socket):
            # Either family of calls works on a socket, so only a log of both shows all.
            source = None if reads and logs(Action.RECEIVE, actor) else target.node
            return source, None if writes and logs(Action.SEND, actor) else target.node
        if isinstance(target, File) and stat.S_ISCHR(target.mode or 0):
            return None, None
        source = target.source if held.readable and not reads else None
        return source, target.sink if held.writable and not writes else None

    def confirm(self, process: Process, node: Object, call: Call, *, sends: bool) -> None:
        """Drops the guess about a socket once a flow through it is logged, as the log then shows how it is used."""
        both = self._logs(Action.READ if sends else Action.WRITE, call.actor)
        holds = process.holds
        for hold in holds.values() if call.fd is None else filter(None, [holds.get(call.fd)]):
            if hold.sink is node and (sends or both):
                hold.sink = None
            if hold.source is node and (both or not sends):
                hold.source = None

    def duplicate(self, process: Process, old: int, new: int, call: Call) -> None:
        self._unpair(process, old)
        if old not in STANDARD_STREAMS and old in process.holds:
            hold = process.holds[new] = process.holds.pop(old)
            if new == 0 and not isinstance(process.fds[new].target, Socket):
                hold.children_at_setup = process.children
        elif new in STANDARD_STREAMS:
            self.begin(process, new, process.fds[new], call)

    def pair(self, process: Process, one: int | None, other: int | None) -> None:
        """Notes each end of a new pipe or socket pair with its other end, and the number of children so far."""
        if one is not None and other is not None:
            process.pairs[one], process.pairs[other] = (other, process.children), (one, process.children)

    def _unpair(self, process: Process, fd: int) -> tuple[int, int] | None:
        if paired := process.pairs.pop(fd, None):
            process.pairs.pop(paired[0], None)
        return paired

    def close(self, process: Process, fd: int, call: Call) -> None:
        """Ends the flows of a descriptor.

        After one fork, each side closes the end of a pipe that it leaves to the other, so the kept end is in use.
        """
        self.end(process, fd, call.time)
        if process.pairs and (paired := self._unpair(process, fd)):
            kept, children = paired
            if process.children == children + 1 and kept in process.fds and kept not in process.holds:
                self.begin(process, kept, process.fds[kept], call)
                if kept in process.holds:
                    process.holds[kept].children_at_setup = process.children

    def inherit(self, process: Process, kept: list[int], call: Call) -> None:
        """Starts the flows of a new image's standard streams, and of the descriptors in `kept`."""
        seen = set()
        for fd in (*STANDARD_STREAMS, *kept):
            held = process.fds.get(fd)
            if held and held[:3] not in seen:
                seen.add(held[:3])
                self.begin(process, fd, held, call, inherited=True)

    def end(self, process: Process, fd: int, at: int) -> None:
        if hold := process.holds.pop(fd, None):
            # A shell holds the input of a redirection or a pipeline for just one fork, and reads none of it.
            if hold.children_at_setup == process.children - 1:
                hold.source = None
            self._report(process, hold, at)

    def end_image(self, process: Process, at: int) -> list[int]:
        """Returns the descriptors that the image had set up, as a shell does for the program that it runs."""
        holds, process.holds = process.holds, {}
        kept = [fd for fd, hold in holds.items() if not hold.inherited and _survives_exec(process, fd)]
        only_a_launcher = not process.children and not process.previous
        for fd, hold in holds.items():
            if not (only_a_launcher and (hold.inherited or fd in kept)):
                self._report(process, hold, at)
        return kept

    def report_all(self, process: Process) -> None:
        """Reports the process's held flows up to the last time at which the log shows it alive."""
        until = process.ended or process.last
        if not process.ended and any(h.source and h.source.kind == ObjectKind.PIPE for h in process.holds.values()):
            until += _PIPELINE_GRACE
        for hold in process.holds.values():
            self._report(process, hold, until)

    def _report(self, process: Process, hold: HeldFlow, until: int) -> None:
        if hold.reported and until <= hold.since:
            return
        since, until, origin = hold.since, max(until, hold.since), hold.origin
        hold.since, hold.reported = until, True
        if source := hold.source:
            op = "map" if hold.mapped else "receive" if source.kind == ObjectKind.SOCKET else "read"
            self._flow(op, source, process.node, since, until, inferred=True, origin=origin)
        if sink := hold.sink:
            op = "map" if hold.mapped else "send" if sink.kind == ObjectKind.SOCKET else "write"
            self._flow(op, process.node, sink, since, until, inferred=True, origin=origin)


def _survives_exec(process: Process, fd: int) -> bool:
    return fd in process.fds and not process.fds[fd].close_on_exec
