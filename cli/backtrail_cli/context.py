"""What the commands that ask about the graph share: opening it, and printing the answer."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel
from rich.text import Text

from backtrail_cli.output.terminal import print_json, print_lines, say
from backtrail_graph.errors import NoMatchError
from backtrail_graph.model.imports import unfinished_imports
from backtrail_graph.model.types import Direction
from backtrail_graph.stores import open_existing_store
from backtrail_graph.tracking.reader import Deadline, Reader
from backtrail_query.params import References, Subject
from backtrail_query.schemas import NodeList

_SECONDS = 30

View = TypeVar("View", bound=BaseModel)


@contextmanager
def asking(
    data: Path, neo4j: str | None, select: str, at: str | None = None, host: str | None = None, exact: bool = False
) -> Iterator[tuple[Reader, Subject]]:
    with open_existing_store(data, neo4j) as store:
        reader = Reader(store, Deadline() if exact else Deadline(_SECONDS))

        def look_up(select: str, direction: Direction) -> tuple[str, int]:
            # Imported here because the alerts' database takes longer to load than most questions take to answer.
            from backtrail_api.alerts.selector import alert_start
            from backtrail_api.database import open_database
            from backtrail_api.settings import Settings

            with open_database(Settings(data=data)) as database:
                return alert_start(database, reader, select, direction)

        try:
            yield reader, Subject(select, References(store, look_up), at, host)
        except NoMatchError as error:
            if unfinished := unfinished_imports(store.metadata):
                raise NoMatchError(f"{error}; {unfinished[0]}") from error
            if store.runs():
                raise
            where = "Neo4j" if neo4j else str(data)
            raise NoMatchError(f"{error}; the graph in {where} is empty, so check --data and --neo4j") from error


def show(view: View, as_json: bool, lines: Callable[[View], Iterable[Text]]) -> None:
    if as_json:
        print_json(view)
        return
    print_lines(lines(view))
    if isinstance(view, NodeList) and view.partial:
        say("the search ran out of time, so there may be more")
    if cursor := getattr(view, "next_cursor", None):
        say(f"there are more; go on with --cursor {cursor}")
