"""How far an import has come."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

Phase = Literal["unpacking", "waiting", "parsing", "building", "detecting"]


@dataclass
class Progress:
    """`done` and `total` count the work of the phase. `changed` is called often, and may raise to stop the import."""

    changed: Callable[["Progress"], None] = field(default=lambda _: None)
    phase: Phase = "unpacking"
    done: int = 0
    total: int = 0  # 0 if it is not known

    def begin(self, phase: Phase, total: int = 0) -> None:
        self.phase, self.done, self.total = phase, 0, total
        self.changed(self)

    def advance(self, amount: int = 0) -> None:
        self.done += amount
        self.changed(self)

    @property
    def fraction(self) -> float | None:
        return min(self.done / self.total, 1.0) if self.total else None
