"""A run is a folder named STORY-SEED, which holds truth.json and a recording HOST.btr for each host."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from backtrail_ingest.stream.events import Batch
from backtrail_ingest.stream.frames import read_recording
from bench.stories.truth import Truth

COMMITTED = Path(__file__).with_name("recordings")
"""The first seed of each story."""


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def story(self) -> str:
        return self.folder.name.partition("-")[0]

    @property
    def truth(self) -> Truth:
        return read_truth(self.folder / "truth.json")

    @property
    def recordings(self) -> list[Path]:
        return sorted(self.folder.glob("*.btr"))


def runs_in(folder: Path) -> list[Run]:
    return [Run(truth.parent) for truth in sorted(folder.glob("*/truth.json"))]


def read_truth(path: Path) -> Truth:
    return msgspec.json.decode(path.read_bytes(), type=Truth)


def read_batches(path: Path) -> list[Batch]:
    def refuse(damage: str) -> None:
        raise ValueError(damage)

    with path.open("rb") as stream:
        return list(read_recording(stream, str(path), refuse))
