"""The JSON of a restore."""

from typing import Literal

from pydantic import BaseModel, Field

from backtrail_query.schemas import absent

Phase = Literal["indexing", "tracing", "searching", "loading"]


class RestoredHour(BaseModel):
    host: str
    host_id: str
    hour: str = Field(description="When it begins, in the host's stream time")


class RestoreStatus(BaseModel):
    id: str = ""
    state: Literal["running", "done", "failed", "cancelled"] = "running"
    phase: Phase | None = absent()
    fraction: float | None = absent("How much of the phase is done, from 0 to 1")
    hours: list[RestoredHour] = Field(default=[], description="The hours that it has loaded so far")
    hours_left: int = Field(default=0, description="Needed, but past `max_hours`; another restore loads them")
    hours_passed_over: int = Field(
        default=0, description="These hold only further flows of nodes that are always busy; all=true loads them"
    )
    warnings: list[str] = []
    error: str | None = absent()


class ArchiveView(BaseModel):
    available: bool = Field(description="The server knows an archive from which traces can be restored")
