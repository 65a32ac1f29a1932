"""The table of export formats."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from backtrail_api.exports import figure, graphml, report, stix, techniques, timeline
from backtrail_api.exports.contents import ExportContents
from backtrail_graph.errors import BadInputError

FormatName = Literal["html", "markdown", "svg", "csv", "graphml", "stix", "timesketch", "navigator"]


class Format(NamedTuple):
    write: Callable[[ExportContents], str]
    media_type: str
    extension: str


FORMATS: dict[FormatName, Format] = {
    "html": Format(report.html, "text/html", "html"),
    "markdown": Format(report.markdown, "text/markdown", "md"),
    "svg": Format(figure.svg, "image/svg+xml", "svg"),
    "csv": Format(timeline.csv_table, "text/csv", "csv"),
    "graphml": Format(graphml.graphml, "application/graphml+xml", "graphml"),
    "stix": Format(stix.bundle, "application/stix+json", "stix.json"),
    "timesketch": Format(timeline.timesketch, "application/jsonl", "jsonl"),
    "navigator": Format(techniques.navigator_layer, "application/json", "layer.json"),
}


def format_for(file_name: str, asked: str | None) -> Format:
    """Returns the format that was asked for by name, or else the one that the file's name ends in."""
    for name, format in FORMATS.items():
        if name == asked or (not asked and file_name.lower().endswith(f".{format.extension}")):
            return format
    if asked:
        raise BadInputError(f"there is no format called {asked!r}; there are {', '.join(FORMATS)}")
    if file_name.lower().endswith(".pdf"):
        raise BadInputError("for a PDF, write an .html file and print it from a browser")
    if file_name.lower().endswith(".json"):
        raise BadInputError("say which JSON to write, with --format stix or --format navigator")
    return FORMATS["html"]
