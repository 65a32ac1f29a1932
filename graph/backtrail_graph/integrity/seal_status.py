"""What the seals of a run's batches have shown, kept with the run."""

from enum import StrEnum

from msgspec import Struct

from backtrail_graph.model.types import Seal, Update

_MAX_FAULTS = 50


class SealFault(StrEnum):
    """Why a frame with a good signature is still no proof: someone who holds a later key could have made it."""

    LATE = "was sealed with the key of a later time: it was rewritten, or the host's clock was set back"
    FORKED = "does not follow from the frame before it: one of the two was replaced"
    SILENCE = "follows a time in which nothing was sealed: frames were cut out, or the host slept or its clock leapt"


def seal_fault(seal: Seal, before: Seal | None) -> SealFault | None:
    """Returns the seal's fault, if it has one. `before` is the previous frame's seal, if that is known."""
    if seal.late:
        return SealFault.LATE
    if before and seal.previous != before.digest:
        return SealFault.FORKED
    # A collector seals a frame every few seconds, and so uses the key of every period.
    if before and seal.period > before.period + 1:
        return SealFault.SILENCE
    return None


class FaultySpan(Struct):
    """A span of frames whose seals have a fault."""

    kind: str  # a SealFault's name
    seq: int
    first: int
    last: int


class SealChain(Struct, omit_defaults=True):
    """The state of a run's chain of seals. Its field names are stored."""

    unsealed: bool = False
    doubted: list[FaultySpan] = []
    newest: Seal | None = None
    newest_seq: int = -1
    newest_until: int = 0

    def add(self, update: Update) -> None:
        if not update.seal:
            self.unsealed = True
            return
        follows = update.seq == self.newest_seq + 1 and self.newest
        if fault := seal_fault(update.seal, self.newest if follows else None):
            self._note(fault, update, min(update.first, self.newest_until) if follows else update.first)
        if update.seq > self.newest_seq:
            self.newest, self.newest_seq, self.newest_until = update.seal, update.seq, update.last

    def _note(self, fault: SealFault, update: Update, first: int) -> None:
        latest = self.doubted[-1] if self.doubted else None
        if latest and (len(self.doubted) == _MAX_FAULTS or (latest.kind == fault.name and first <= latest.last)):
            latest.first, latest.last = min(latest.first, first), max(latest.last, update.last)
        else:
            self.doubted.append(FaultySpan(fault.name, update.seq, first, update.last))
