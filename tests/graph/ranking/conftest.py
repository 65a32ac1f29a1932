import pytest

from backtrail_graph.model.types import Direction
from backtrail_graph.trace import Question
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.selectors import parse_selector
from backtrail_query import service


class View:
    """The default view of a scene, in terms of the scene's own objects."""

    def __init__(self, store, scene, direction, start, **question):
        self._store, self._scene = store, scene
        selector = start if isinstance(start, str) else f"id:{scene.id(start)}"
        self.question = Question(parse_selector(selector), Direction(direction), **question)
        self.trace = service.trace_view(Reader(store), self.question)
        self.groups = {node.name: node for node in self.trace.nodes if node.kind == "group"}

    def __contains__(self, named):
        return any(node.id == self._scene.id(named) for node in self.trace.nodes)

    def __len__(self):
        return len(self.trace.nodes)

    def is_first_entry(self, named):
        return self.trace.entry_points[0].node == self._scene.id(named)

    def is_likely(self, source):
        return any(edge.likely for edge in self.trace.edges if edge.source == self._scene.id(source))

    def members(self, group, limit=1000):
        found, cursor = [], None
        while True:
            page = service.group_page(Reader(self._store), self.question, group.id, limit, cursor)
            found += [node.id for node in page.nodes]
            if not (cursor := page.next_cursor):
                return found


@pytest.fixture
def view(store):
    def of(scene, direction, start, *others, **question):
        for each in (scene, *others):
            each.into(store)
        return View(store, scene, direction, start, **question)

    return of
