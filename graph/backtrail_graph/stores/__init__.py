"""The two graph stores."""

from pathlib import Path

from backtrail_graph.errors import BadInputError, UnreachableError
from backtrail_graph.store import Store

_FILE = "graph.db"


class NoGraphError(BadInputError):
    """The data folder holds no graph."""


def open_store(data: Path, neo4j_url: str | None = None) -> Store:
    """Opens Neo4j if a URL is given, or else SQLite in the data folder, and migrates it if need be."""
    # Imported here because the Neo4j driver takes longer to load than most commands take to run.
    if neo4j_url:
        from backtrail_graph.stores.neo4j.store import Neo4jStore

        return Neo4jStore(neo4j_url)
    from backtrail_graph.stores.sqlite.store import SqliteStore

    return SqliteStore(data / _FILE)


def open_existing_store(data: Path, neo4j_url: str | None = None) -> Store:
    """Opens a graph in order to ask about it. A mistyped folder is refused, and not made into an empty graph."""
    if not neo4j_url and not data.is_file() and not (data / _FILE).exists():
        raise NoGraphError(
            f"there is no graph in {data}; check --data, add --neo4j if the graph is there, or import something first"
        )
    return open_store(data, neo4j_url)


def create_private(path: Path) -> None:
    """Makes a file of the data folder, unless it exists. Only its owner may read it, since it holds command lines."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)
    except OSError as error:
        raise UnreachableError(f"cannot use {path.parent} as the data folder: {error.strerror}") from error
