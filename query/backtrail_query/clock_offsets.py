"""Tells the reader of a trace whose clocks differ, and by how much."""

from backtrail_graph.model.times import format_duration
from backtrail_graph.model.types import SECOND
from backtrail_graph.trace import Trace
from backtrail_graph.tracking.clocks import clock_offsets
from backtrail_graph.tracking.reader import Reader
from backtrail_query.schemas import ClockOffsetView, OmittedView, TraceView


def add_clock_offsets(reader: Reader, view: TraceView, trace: Trace) -> None:
    first = reader.host(trace.start.host).name
    for host_id, ahead, connections in clock_offsets(reader, trace.nodes, trace.start.host):
        host, side = reader.host(host_id).name, "ahead of" if ahead > 0 else "behind"
        message = (
            f"its clock seems {format_duration(abs(ahead))} {side} {first}'s, by the connections between them; "
            "timelines are ordered by that, and times are as recorded"
        )
        seconds = round(ahead / SECOND, 3)
        view.clock_offsets.append(
            ClockOffsetView(host=host, host_id=host_id, ahead_seconds=seconds, connections=connections, message=message)
        )
        view.omitted.append(OmittedView(reason="clock_offset", count=1, message=message, host=host))
