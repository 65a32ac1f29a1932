"""What the seals of a run's batches have shown, kept with the run."""

from enum import StrEnum

from msgspec import Struct

from backtrail_graph.model.types import Seal, Update

_MOST_DOUBTS = 50


class Doubt(StrEnum):
    """Why a frame with a good signature is still no proof: someone who holds a later key could have made it."""

    LATE = "was sealed with the key of a later time: it was rewritten, or the host's clock was set back"
    FORKED = "does not follow from the frame before it: one of the two was replaced"
    SILENCE = "follows a time in which nothing was sealed: frames were cut out, or the host slept or its clock leapt"


def doubt_about(seal: Seal, before: Seal | None) -> Doubt | None:
    """Returns the seal's fault, if it has one. `before` is the previous frame's seal, if that is known."""
    if seal.late:
        return Doubt.LATE
    if before and seal.previous != before.digest:
        return Doubt.FORKED
    # A collector seals a frame every few seconds, and so uses the key of every period.
    if before and seal.period > before.period + 1:
        return Doubt.SILENCE
    return None


class Doubted(Struct):
    """A span of frames whose seals have a fault."""

    kind: str  # a Doubt's name
    seq: int
    first: int
    last: int


class Custody(Struct, omit_defaults=True):
    """The state of a run's chain of seals. Its field names are stored."""

    unsealed: bool = False
    doubted: list[Doubted] = []
    newest: Seal | None = None
    newest_seq: int = -1
    newest_until: int = 0

    def add(self, update: Update) -> None:
        if not update.seal:
            self.unsealed = True
            return
        follows = update.seq == self.newest_seq + 1 and self.newest
        if doubt := doubt_about(update.seal, self.newest if follows else None):
            self._note(doubt, update, min(update.first, self.newest_until) if follows else update.first)
        if update.seq > self.newest_seq:
            self.newest, self.newest_seq, self.newest_until = update.seal, update.seq, update.last

    def _note(self, doubt: Doubt, update: Update, first: int) -> None:
        latest = self.doubted[-1] if self.doubted else None
        if latest and (len(self.doubted) == _MOST_DOUBTS or (latest.kind == doubt.name and first <= latest.last)):
            latest.first, latest.last = min(latest.first, first), max(latest.last, update.last)
        else:
            self.doubted.append(Doubted(doubt.name, update.seq, first, update.last))
