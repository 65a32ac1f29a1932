"""A run is a folder named STORY-SEED, which holds truth.json and what each source recorded.

The collector's recordings are HOST.btr, and auditd's logs are RULE-SET/HOST.log.xz. The folder logs has the others.
"""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path

import msgspec

from backtrail_ingest.stream.events import Batch
from backtrail_ingest.stream.frames import read_recording
from bench.stories.truth import Truth

COMMITTED = Path(__file__).with_name("recordings")


class Source(StrEnum):
    COLLECTOR = "collector"
    FULL = "audit-full"  # the rules that Backtrail ships
    WATCHES = "audit-watches"  # execve, and guest/watches.rules
    EXECVE = "audit-execve"


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def story(self) -> str:
        return self.folder.name.partition("-")[0]

    @cached_property
    def truth(self) -> Truth:
        return msgspec.json.decode((self.folder / "truth.json").read_bytes(), type=Truth)

    @property
    def recordings(self) -> list[Path]:
        return self.files(Source.COLLECTOR)

    def files(self, source: Source) -> list[Path]:
        return sorted(self.folder.glob("*.btr" if source is Source.COLLECTOR else f"{source}/*.log.xz"))


def runs_in(folder: Path) -> list[Run]:
    """Returns the runs that were recorded from every source."""
    runs = (Run(truth.parent) for truth in sorted(folder.glob("*/truth.json")))
    return [run for run in runs if all(map(run.files, Source))]


def read_batches(path: Path) -> list[Batch]:
    def refuse(damage: str) -> None:
        raise ValueError(damage)

    with path.open("rb") as stream:
        return list(read_recording(stream, str(path), refuse))
