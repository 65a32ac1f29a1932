"""Reads the edges of many nodes at once: all of a small node's, and of a hub the nearest and the oldest."""

from collections.abc import Sequence
from typing import NamedTuple

from backtrail_graph.model.types import Direction, Edge
from backtrail_graph.store import Store, Window

_NEAREST = 128
_NEAREST_OF_A_GLANCE = 12
_FARTHEST = 24  # a long-lived process's parent and configuration lie here
_LARGEST_WHOLE = 6_000
_WHOLE_PER_TRACE = 9_000


class Sample(NamedTuple):
    edges: list[Edge]
    whole: bool


class Sampler:
    def __init__(self, store: Store, direction: Direction, effects: int) -> None:
        self._store = store
        self._direction = direction
        self._allowance = _WHOLE_PER_TRACE
        self.effects_left = effects  # how many more edges `complete` may read

    def complete(self, windows: Sequence[Window]) -> dict[Window, Sample]:
        """Reads each whole, however large, until the trace has read as many effects as it may."""
        samples = self._nearest(windows, _NEAREST)
        self.effects_left -= sum(len(sample.edges) for sample in samples.values())
        for window in [window for window, sample in samples.items() if not sample.whole]:
            if self.effects_left > _NEAREST:
                samples |= self._nearest([window], self.effects_left)
                self.effects_left -= len(samples[window].edges)
        return self._with_farthest(samples)

    def study(self, windows: Sequence[Window]) -> dict[Window, Sample]:
        """Reads each whole unless it is too large, while the trace's allowance lasts."""
        samples = self._nearest(windows, _NEAREST)
        cut = [window for window, sample in samples.items() if not sample.whole]
        affordable = []
        for window, degree in zip(
            cut, self._store.degrees(self._direction, cut, _LARGEST_WHOLE) if cut else (), strict=True
        ):
            if degree < min(_LARGEST_WHOLE, self._allowance):
                self._allowance -= degree
                affordable.append(window)
        return self._with_farthest(samples | self._nearest(affordable, _LARGEST_WHOLE))

    def glance(self, windows: Sequence[Window], *, farthest: bool) -> dict[Window, Sample]:
        samples = self._nearest(windows, _NEAREST_OF_A_GLANCE)
        return self._with_farthest(samples) if farthest else samples

    def _nearest(self, windows: Sequence[Window], limit: int) -> dict[Window, Sample]:
        windows = list(dict.fromkeys(windows))
        pages = self._store.edges(self._direction, windows, limit) if windows else []
        return {window: Sample(page, len(page) < limit) for window, page in zip(windows, pages, strict=True)}

    def _with_farthest(self, samples: dict[Window, Sample]) -> dict[Window, Sample]:
        if cut := [window for window, sample in samples.items() if not sample.whole]:
            for window, page in zip(
                cut, self._store.edges(self._direction, cut, _FARTHEST, farthest=True), strict=True
            ):
                edges = list(dict.fromkeys(samples[window].edges + page))
                samples[window] = Sample(edges, len(edges) < len(samples[window].edges) + len(page))
        return samples
