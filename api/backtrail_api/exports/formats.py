"""The table of export formats."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from backtrail_api.exports import figure, graphml, report, stix, timeline
from backtrail_api.exports.contents import ExportContents

FormatName = Literal["html", "markdown", "svg", "csv", "graphml", "stix", "timesketch"]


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
}
