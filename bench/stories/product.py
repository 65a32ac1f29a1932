"""Backtrail as a responder uses it: through its commands and their JSON."""

from contextlib import redirect_stderr, redirect_stdout
from io import BytesIO, TextIOWrapper
from pathlib import Path

from typer.main import get_command

from backtrail_cli.main import app
from backtrail_graph.stores import open_store
from backtrail_graph.tracking.reader import Reader
from backtrail_query.schemas import NodeView, TraceView
from backtrail_query.serializers import node_views


class Product:
    def __init__(self, data: Path) -> None:
        self._data = data

    def run(self, *arguments: str | Path) -> str:
        """Runs a command in this process, and returns what it printed."""
        printed = BytesIO()
        output, messages = (TextIOWrapper(stream, "utf-8", write_through=True) for stream in (printed, BytesIO()))
        with redirect_stdout(output), redirect_stderr(messages):
            get_command(app).main([*map(str, arguments), "--data", str(self._data)], standalone_mode=False)
        return printed.getvalue().decode()

    def trace(self, *arguments: str) -> TraceView:
        return TraceView.model_validate_json(self.run("trace", *arguments, "--json"))

    def nodes(self, ids: set[str]) -> list[NodeView]:
        with open_store(self._data) as store:
            reader = Reader(store)
            return node_views(reader, reader.load(ids))
