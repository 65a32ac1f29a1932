"""Reads a collector's recording."""

from collections.abc import Callable, Iterator
from typing import IO

from backtrail_graph.errors import BadInputError
from backtrail_ingest.stream.events import Batch
from backtrail_ingest.stream.frames import NO_FRAME, Damage, read_frames


def read_recording(stream: IO[bytes], name: str, warn: Callable[[str], None]) -> Iterator[Batch]:
    """Every intact batch, with a warning for each stretch of damage. A file with no intact batch is refused."""
    intact = False
    held: Damage | None = None  # damage at the start is an error unless a frame follows it
    for item in read_frames(stream):
        if isinstance(item, Damage):
            held = item
            continue
        if held:
            warn(_skipped(name, held))
        intact, held = True, None
        yield item.batch
    if not intact:
        if held and held.cause != NO_FRAME:
            raise BadInputError(f"{name} holds no intact frame: at offset {held.offset}, {held.cause}")
        raise BadInputError(f"{name} is not a Backtrail recording" if held else f"{name} is empty")
    if held:
        warn(_skipped(name, held))


def _skipped(name: str, damage: Damage) -> str:
    return f"{name}: skipped {damage.length:,} bytes at offset {damage.offset}: {damage.cause}"
