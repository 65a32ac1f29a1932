"""The public JSON of an alert's match."""

from pydantic import BaseModel, Field

from backtrail_graph.model.times import format_time
from backtrail_graph.tracking.reader import Reader
from backtrail_query.alerts.model import Quality
from backtrail_query.alerts.resolver import Resolution
from backtrail_query.schemas import NodeView, absent
from backtrail_query.serializers import node_views


class TraceTimes(BaseModel):
    at: str = Field(description="Where a backward trace starts")
    since: str = Field(description="Where a forward trace starts")


class MatchView(BaseModel):
    quality: Quality
    node: str | None = Field(default=None, description="The node's id; the best of the candidates if ambiguous")
    reasons: list[str]
    candidates: list[NodeView] = Field(default=[], description="The node first, then any other that could be meant")
    at: str | None = Field(default=None, description="Where a backward trace from the node starts")
    since: str | None = Field(default=None, description="Where a forward trace from the node starts")
    times: dict[str, TraceTimes] = Field(default={}, description="The same for each candidate, by its id")
    chosen_by: str | None = absent("The analyst who chose the node among the candidates")


def match_view(reader: Reader, resolution: Resolution) -> MatchView:
    times = {
        node.id: TraceTimes(at=format_time(at), since=format_time(since))
        for node, (at, since) in zip(resolution.candidates, resolution.times, strict=True)
    }
    at, since = (None if moment is None else format_time(moment) for moment in (resolution.at, resolution.since))
    return MatchView(
        quality=resolution.quality,
        node=resolution.node,
        reasons=resolution.reasons,
        candidates=node_views(reader, resolution.candidates),
        at=at,
        since=since,
        times=times,
    )
