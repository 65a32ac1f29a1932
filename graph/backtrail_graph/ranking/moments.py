"""Forward from many connections: picks the moments at which their server did something other than answer."""

from bisect import bisect_right
from collections import defaultdict

from backtrail_graph.model.types import Direction
from backtrail_graph.ranking.visits import Visit
from backtrail_graph.store import Store, Window

_FEW = 8
_MOST_MOMENTS = 300
_MOST_OUTFLOWS = 50_000


def telling_moments(store: Store, arrivals: list[Visit]) -> list[Visit]:
    """Return the arrivals worth following: at a busy process, those just before each new thing that it did."""
    by_node: defaultdict[str, list[Visit]] = defaultdict(list)
    for visit in sorted(arrivals, key=lambda visit: -visit.bound.time):
        by_node[visit.node].append(visit)
    kept = [visit for visits in by_node.values() if len(visits) <= _FEW for visit in visits]
    busy = [visits for visits in by_node.values() if len(visits) > _FEW]
    for visits in busy:
        [outflows] = store.edges(Direction.FORWARD, [Window(visits[0].node, -visits[0].bound.time)], _MOST_OUTFLOWS)
        firsts = {edge.target: edge for edge in reversed(outflows) if edge.op != "send"}
        on_thread: defaultdict[int, list[Visit]] = defaultdict(list)
        for visit in visits:
            on_thread[visit.thread].append(visit)
        nearest = {visits[0]: 0}
        for edge in firsts.values():
            rivals = on_thread.get(edge.thread, visits)
            if index := bisect_right(rivals, edge.first, key=lambda visit: -visit.bound.time):
                visit = rivals[index - 1]
                pause = edge.first + visit.bound.time
                nearest[visit] = min(pause, nearest.get(visit, pause))
        kept += sorted(nearest, key=nearest.__getitem__)[:_MOST_MOMENTS]
    return kept
