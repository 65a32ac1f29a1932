"""The code that a process loaded, as public JSON."""

from pydantic import BaseModel

from backtrail_graph.errors import BadInputError
from backtrail_graph.integrity.reputation import FileVersion, Verdict, version_reputations
from backtrail_graph.model.types import Direction, Edge, Kind, Measurement, Node
from backtrail_graph.store import Window
from backtrail_graph.tracking.reader import Reader
from backtrail_query.schemas import NodeView, absent
from backtrail_query.serializers import node_view, utc

_EARLIEST_FLOWS = 20_000
_MOST_FORKS = 16


class Loaded(BaseModel):
    file: NodeView
    at: str | None
    inherited: bool | None = absent("It was loaded before the fork that made this process")
    sha256: str | None = absent("The hash that the file had then")
    code: Verdict | None = absent()
    code_reason: str | None = absent()


class LoadedList(BaseModel):
    loaded: list[Loaded]
    partial: bool | None = absent("Only the process's first 20,000 inflows were searched")


def loaded_by(reader: Reader, process: Node) -> LoadedList:
    if process.kind is not Kind.PROCESS:
        raise BadInputError("only a process loads code; select one, such as with pid: or exe:")
    loads, partial = _loads(reader, process)
    files = {file.id: file for file in reader.load(edge.source for edge in loads)}
    history = sorted(reader.store.metadata.measurements(files), key=lambda it: it.at)
    versions = {edge: _version_at(history, files[edge.source], edge.first) for edge in loads}
    reputations = version_reputations(reader.store.metadata, set(filter(None, versions.values())))
    rows: dict[tuple[str, FileVersion | None], Loaded] = {}
    for edge, version in versions.items():
        code, reason = (version and reputations.get(version)) or (None, None)
        row = Loaded(
            file=node_view(reader, files[edge.source]),
            at=utc(reader.host(process.host), edge.first),
            inherited=edge.target != process.id or None,
            sha256=version.sha256 if version else None,
            code=code,
            code_reason=reason,
        )
        rows.setdefault((edge.source, version), row)
    return LoadedList(loaded=list(rows.values()), partial=partial or None)


def _loads(reader: Reader, process: Node) -> tuple[list[Edge], bool]:
    """Oldest first. A fork keeps what its parent had loaded by then; an exec starts afresh."""
    loads, partial, window = [], False, Window(process.id)
    for _ in range(_MOST_FORKS):
        (inflows,) = reader.store.edges(Direction.BACKWARD, [window], _EARLIEST_FLOWS, farthest=True)
        loads += [edge for edge in inflows if edge.op == "load"]
        partial |= len(inflows) == _EARLIEST_FLOWS
        fork = next((edge for edge in inflows if edge.op == "fork" and not edge.inferred), None)
        if not fork:
            break
        window = Window(fork.source, high=fork.first)
    return sorted(loads, key=lambda edge: edge.first), partial


def _version_at(history: list[Measurement], file: Node, time: int) -> FileVersion | None:
    hashes = [it.sha256 for it in history if it.node == file.id and it.at <= time]
    return FileVersion(hashes[-1], file.path, hashes[0] != hashes[-1]) if hashes and hashes[-1] else None
