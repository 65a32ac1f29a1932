"""The two graph stores."""

from pathlib import Path

from backtrail_graph.errors import UnreachableError
from backtrail_graph.store import Store


def open_store(data: Path, neo4j_url: str | None = None) -> Store:
    """Opens Neo4j if a URL is given, or else SQLite in the data folder, and migrates it if need be."""
    # Imported here because the Neo4j driver takes longer to load than most commands take to run.
    if neo4j_url:
        from backtrail_graph.stores.neo4j.store import Neo4jStore

        return Neo4jStore(neo4j_url)
    from backtrail_graph.stores.sqlite.store import SqliteStore

    return SqliteStore(data / "graph.db")


def create_private(path: Path) -> None:
    """Makes a file of the data folder, unless it exists. Only its owner may read it, since it holds command lines."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)
    except OSError as error:
        raise UnreachableError(f"cannot use {path.parent} as the data folder: {error.strerror}") from error
