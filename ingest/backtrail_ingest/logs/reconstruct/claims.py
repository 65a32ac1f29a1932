"""The flows that one command line states. They read as attempted until a record confirms that the command worked."""

from msgspec import Struct

from backtrail_graph.model.text import decode_escaped
from backtrail_ingest.logs.calls import NOBODY, Action, Call
from backtrail_ingest.logs.reconstruct.command_records import NO_RECORDS, CommandRecords
from backtrail_ingest.logs.reconstruct.state import Process
from backtrail_ingest.reduction import Reducer
from backtrail_ingest.stream.events import Object, ObjectKind

_MAX_NOTE = 80
_FORGOTTEN = Process(0, Object(ObjectKind.PROCESS, b""), 0, 0, NOBODY)


class Claim(Struct, eq=False):
    """One command at work, from `call.time` to `until`, in the image `node` of a process."""

    reducer: Reducer
    process: Process
    node: Object
    call: Call  # stands for the command, with its time and its record's origin
    until: int
    basis: str
    records: CommandRecords = NO_RECORDS
    folder: str = ""  # to which its script had changed, if it runs in the shell itself
    confirmed: bool = False
    sources: list["Claim"] = []  # those that wrote the files that it uses
    _attempts: list[tuple[str, Object, Object, int, int, str]] = []

    def __post_init__(self) -> None:
        call = self.call
        self.call = Call(Action.SEEN, call.time, call.actor, call.origin)

    def flow(
        self,
        op: str,
        source: Object,
        target: Object,
        *,
        at: int | None = None,
        note: str | None = None,
        certain: bool = False,
    ) -> None:
        """Reports a flow that lasts as long as the command, or else happens `at` one time."""
        first, last = (self.call.time, self.until) if at is None else (at, at)
        note = note and decode_escaped(note.encode(errors="surrogateescape")[:_MAX_NOTE])
        flow = op, source, target, first, last, f"{note}, {self.basis}" if note else self.basis
        attempted = not (certain or self.confirmed)
        self._report(flow, attempted=attempted)
        if attempted:
            self._attempts.append(flow)

    def shed(self) -> None:
        """Lets go of what only the running command needed. The claim may be kept for long, to be confirmed."""
        self.records, self.process, self.call.actor = NO_RECORDS, _FORGOTTEN, NOBODY

    def confirm(self) -> None:
        """Marks the command as having worked, and so also those whose files it used."""
        claims = [self]
        while claims:
            claim = claims.pop()
            claims += claim.sources
            for flow in claim._attempts:
                claim._report(flow, attempted=False)
            claim.confirmed, claim.sources, claim._attempts = True, [], []

    def _report(self, flow: tuple[str, Object, Object, int, int, str], *, attempted: bool) -> None:
        origin = self.call.origin
        op, source, target, first, last, detail = flow
        self.reducer.flow(
            op,
            source,
            target,
            first,
            last,
            inferred=True,
            detail=detail,
            origin=origin,
            from_command=True,
            attempted=attempted,
        )
