"""Lists indicators of compromise, from the nodes marked malicious and from the traces' findings."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from backtrail_api.exports.contents import ExportContents, description
from backtrail_graph.masking.text import MASK
from backtrail_query.schemas import NodeView

_BASES = {"file_left": "left behind", "persistence": "persistence", "data_sent": "data was sent there"}
_MARKED = "marked malicious"
_URL = re.compile(r"\b(https?|ftps?)(://[^\s/'\"]*)", re.IGNORECASE)
_HOST = re.compile(r"(?<![\w.])(?:(?:\d{1,3}\.){3}\d{1,3}(?!\w|\.\d)|www\.[\w.-]+)")


class Indicator(NamedTuple):
    kind: Literal["address", "domain", "sha256", "path", "command"]
    value: str
    basis: str
    first_seen: str | None

    @property
    def confirmed(self) -> bool:
        return self.basis == _MARKED


def indicators(contents: ExportContents) -> list[Indicator]:
    nodes, marks = contents.nodes(), contents.marks()
    bases = {item.node: _BASES[item.category] for item in contents.impact() if item.category in _BASES}
    for frozen in contents.evidence:
        bases |= {entry.node: "the likeliest entry point" for entry in frozen.trace.entry_points[:1]}
    bases = {node: basis for node, basis in bases.items() if node not in marks}
    bases |= {node: _MARKED for node, mark in marks.items() if mark == "malicious"}
    found = {
        (indicator.kind, indicator.value): indicator
        for node, basis in bases.items()
        if node in nodes
        for indicator in _of(nodes[node], basis)
        if MASK not in indicator.value
    }
    return sorted(found.values(), key=lambda indicator: (not indicator.confirmed, indicator.kind, indicator.value))


def _of(node: NodeView, basis: str) -> Iterator[Indicator]:
    if node.remote:
        yield Indicator("address", node.remote.ip, basis, node.first_seen)
    if node.dns:
        yield Indicator("domain", node.dns, basis, node.first_seen)
    if node.kind == "file" and node.path:
        yield Indicator("path", node.path, basis, node.first_seen)
    if node.kind == "file" and node.sha256:
        yield Indicator("sha256", node.sha256, basis, node.first_seen)
    # A malicious process's program is usually a shell or curl, so only its command line is an indicator.
    if node.kind == "process" and basis == _MARKED:
        yield Indicator("command", description(node), basis, node.first_seen)


def defanged(text: str, names: list[str]) -> str:
    """Returns the text with URLs, addresses and the given host names altered so that no program links them."""
    text = _URL.sub(lambda url: url[1].lower().replace("t", "x") + _dots(url[2]), text)
    text = _HOST.sub(lambda host: _dots(host[0]), text)
    for name in names:
        text = text.replace(name, _dots(name).replace(":", "[:]"))
    return text


def _dots(text: str) -> str:
    return text.replace(".", "[.]")
