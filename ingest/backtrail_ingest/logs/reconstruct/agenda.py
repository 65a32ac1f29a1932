"""Holds what a command line says will happen later, until the replay gets that far."""

import heapq
from collections.abc import Callable
from itertools import count

from backtrail_graph.model.types import TIME_MAX


class Agenda:
    def __init__(self) -> None:
        self.next = TIME_MAX  # the time of the earliest task
        self._tasks: list[tuple[int, int, Callable[[], object]]] = []
        self._order = count()

    def add(self, time: int, task: Callable[[], object]) -> None:
        heapq.heappush(self._tasks, (time, next(self._order), task))
        self.next = self._tasks[0][0]

    def run(self, now: int) -> None:
        """Runs the tasks that are due before `now`, in order."""
        while self._tasks and self._tasks[0][0] < now:
            heapq.heappop(self._tasks)[2]()
        self.next = self._tasks[0][0] if self._tasks else TIME_MAX
