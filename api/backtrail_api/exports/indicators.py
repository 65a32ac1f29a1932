"""Lists indicators of compromise: what the intruder brought or came from, and what the analyst marked malicious.

The victim's own files and addresses are none, since a search for them would find every host.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from backtrail_api.exports.contents import description
from backtrail_api.exports.story import Story
from backtrail_graph.linux.places import Role, place_of
from backtrail_graph.masking.text import MASK
from backtrail_graph.tracking.addresses import is_site_local
from backtrail_query.aftermath import Effect
from backtrail_query.schemas import NodeView

_MARKED = "marked malicious"
_BASES = {
    "file_left": "left behind",
    "data_sent": "data may have been sent there",
    "downloaded": "part of a download",
    "persistence": "lets the intruder return",
    "code_run": "brought in and run",
}
"""Where a node has several effects, the last of these is given."""

_DROP_IN = re.compile(r"(\.d|/cron\.\w+|/systemd/.+|/autostart|/modules/.+|-packages|/manifests)/[^/]+$|\.preload$")
_SYSTEMS_OWN = (Role.CONFIGURATION, Role.STATE, Role.DEVICE)
_URL = re.compile(r"""\b(?:https?|ftps?)://([^\s/'"|;&]+)[^\s'"|;)]*""")


class Indicator(NamedTuple):
    kind: Literal["address", "domain", "url", "sha256", "path", "command"]
    value: str
    basis: str
    first_seen: str | None

    @property
    def confirmed(self) -> bool:
        return self.basis == _MARKED


def indicators(story: Story) -> list[Indicator]:
    found: list[Indicator] = []
    left = {effect.node for effect in story.of("file_left")}
    for category, basis in _BASES.items():
        for effect in story.of(category):
            if (
                (node := story.nodes.get(effect.node))
                and story.is_confirmed(effect)
                and _is_intruders(effect, node, left)
            ):
                found += [*_of(story, node, basis), *_urls(story, effect, node, basis)]
    for entry in story.entries[:1]:
        if (node := story.nodes[entry.node]).kind == "socket":
            found += _of(story, node, "the likeliest entry point")
    for node in story.nodes.values():
        if story.marks.get(node.id) == "malicious":
            found += _of(story, node, _MARKED)
        elif node.code == "bad" and node.sha256 and node.id not in story.marks:
            found.append(Indicator("sha256", node.sha256, f"{node.name}: a known bad hash", node.first_seen))
    found.sort(key=lambda indicator: indicator.confirmed)
    unique = {(indicator.kind, indicator.value): indicator for indicator in found if MASK not in indicator.value}
    return sorted(unique.values(), key=lambda indicator: (not indicator.confirmed, indicator.kind, indicator.value))


def _is_intruders(effect: Effect, node: NodeView, left: set[str]) -> bool:
    if effect.installed:
        return False
    if node.kind == "socket":  # a private address that the story connected to is the next victim's
        is_private = node.remote and MASK not in node.remote.ip and is_site_local(node.remote.ip)
        return effect.category == "downloaded" or not is_private
    if effect.category in ("code_run", "downloaded"):
        return bool(effect.new) or node.id in left or effect.category == "downloaded" or node.kind == "memory"
    return is_planted(effect)


def is_planted(effect: Effect) -> bool:
    """Returns whether the story made the file under a name of its own. Tools make /etc/passwd anew to change it."""
    path = effect.name.encode()
    if not effect.new or effect.count:
        return False
    if place_of(path, Role.PERSISTENCE):
        return _DROP_IN.search(effect.name) is not None
    is_backup = path.startswith(b"/etc/") and path.endswith((b"-", b"+", b".lock"))
    return not is_backup and not any(place_of(path, role) for role in _SYSTEMS_OWN)


def _of(story: Story, node: NodeView, basis: str) -> Iterator[Indicator]:
    if node.remote and story.is_outside(node):
        yield Indicator("address", node.remote.ip, basis, node.first_seen)
    if node.dns and story.is_outside(node):
        yield Indicator("domain", node.dns, basis, node.first_seen)
    if node.kind == "file" and node.path:
        yield Indicator("path", node.path, basis, node.first_seen)
    if node.kind in ("file", "memory") and node.sha256 and (node.code != "known" or basis == _MARKED):
        yield Indicator("sha256", node.sha256, basis if basis == _MARKED else f"{node.name}: {basis}", node.first_seen)
    # A malicious process's program is usually a shell or curl, so only its command line is an indicator.
    if node.kind == "process" and basis == _MARKED:
        yield Indicator("command", description(node), basis, node.first_seen)


def _urls(story: Story, effect: Effect, socket: NodeView, basis: str) -> Iterator[Indicator]:
    """Yields the URLs on the acting process's command line that name the socket's peer."""
    actor = story.nodes.get(effect.actor or "")
    if actor and socket.kind == "socket" and story.is_outside(socket):
        peers = {socket.dns, socket.remote and socket.remote.ip}
        for url in _URL.finditer(" ".join(actor.argv or ())):
            if re.sub(r":\d+$", "", url[1]).strip("[]").lower() in peers:
                yield Indicator("url", url[0], basis, socket.first_seen)
