"""Picks the key steps of a story for the report's timeline. The CSV export has every flow."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from backtrail_api.exports.story import Story
from backtrail_query.aftermath import Effect
from backtrail_query.incidents.schemas import DetectionView
from backtrail_query.schemas import NodeView

_MOST_OF_A_KIND = 8
_MOST_RUNS = 8  # of one command on different files; more make a loop, of which the first few are shown
_RUNS_OF_A_LOOP = 2
_LONGEST_COMMAND = 400
_KINDS = {
    "secret_read": "Secret read",
    "privilege_gained": "Rights gained",
    "persistence": "Persistence",
    "damaged": "Damage",
    "data_sent": "Connection",
    "downloaded": "Download",
    "code_run": "Code run",
    "file_left": "File left",
}


class Step(NamedTuple):
    time: str
    host: str
    kind: str
    text: str


def key_steps(story: Story) -> list[Step]:
    """Returns the steps in order, as if all hosts had one clock."""
    steps = dict.fromkeys([*_entry(story), *_commands(story), *_effects(story), *_detections(story), *_notes(story)])
    return sorted(steps, key=lambda step: story.on_one_clock(step.time, step.host))


def _entry(story: Story) -> Iterator[Step]:
    for entry in story.entries[:1]:
        node = story.nodes[entry.node]
        used = [edge.first for edge in story.edges if edge.source == node.id]
        if time := next(iter(used), node.first_seen):
            yield Step(time, node.host, "Entry", entry.reason)


def _commands(story: Story) -> Iterator[Step]:
    repeats = [runs[_RUNS_OF_A_LOOP:] for runs in _loops(story.commands)]
    for first, *_ in repeats:
        if first.first_seen:
            yield Step(first.first_seen, first.host, "Command", f"{first.name} ran again and again, on other files")
    left_out = {process.id for runs in repeats for process in runs}
    for process in (process for process in story.commands if process.id not in left_out):
        text, user = " ".join(process.argv or ()), process.user or process.uid
        if len(text) > _LONGEST_COMMAND:
            text = f"{text[:_LONGEST_COMMAND].rpartition(' ')[0]} …"
        if process.first_seen:
            yield Step(process.first_seen, process.host, "Command", text if user is None else f"{text} (as {user})")


def _loops(commands: list[NodeView]) -> list[list[NodeView]]:
    """Returns the long series of commands that one parent ran, and that differ only in the files that they name."""
    alike: defaultdict[tuple[object, ...], list[NodeView]] = defaultdict(list)
    for process in sorted({it.id: it for it in commands}.values(), key=lambda it: it.first_seen or ""):
        alike[process.host, process.ppid, process.exe, *(it for it in process.argv or () if "/" not in it)].append(
            process
        )
    return [runs for runs in alike.values() if len(runs) > _MOST_RUNS]


def _effects(story: Story) -> Iterator[Step]:
    told = {effect.node for effect in story.of("downloaded")} | {it.node for it in story.of("code_run") if not it.new}
    kinds: defaultdict[str, list[Effect]] = defaultdict(list)
    for effect in story.effects:
        node = story.nodes.get(effect.node)
        is_reply = effect.category == "data_sent" and node is not None and node.role == "server"
        is_repeat = effect.category == "file_left" and (effect.node in told or effect.installed)
        if effect.at and effect.category in _KINDS and not (is_reply or is_repeat):
            kinds[effect.category].append(effect)
    saved = {effect.actor for effect in kinds["downloaded"] if effect.name.startswith("/")}
    kinds["downloaded"] = [it for it in kinds["downloaded"] if it.name.startswith("/") or it.actor not in saved]
    for category, effects in kinds.items():
        effects.sort(key=lambda effect: effect.at or "")
        for effect in effects[:_MOST_OF_A_KIND]:
            yield Step(effect.at or "", effect.host, _KINDS[category], story.sentence(effect))
        if more := effects[_MOST_OF_A_KIND:]:
            yield Step(more[-1].at or "", more[-1].host, _KINDS[category], f"The last of {len(more):,} more like these")


def _detections(story: Story) -> Iterator[Step]:
    """Yields each rule's first match on each host. Those about one process make one step."""
    first = {(it.rule, it.node.host): it for it in reversed(story.detections)}
    by_process: defaultdict[str, list[DetectionView]] = defaultdict(list)
    for detection in sorted(first.values(), key=lambda it: it.at):
        by_process[detection.node.id].append(detection)
    for own in by_process.values():
        titles = ". ".join(it.title + (f" (rule by {it.author})" if it.author else "") for it in own)
        yield Step(own[-1].at, own[0].node.host, "Detected", f"{own[0].node.name}: {titles}")


def _notes(story: Story) -> Iterator[Step]:
    if case := story.contents.case:
        for alert in case.alerts:
            times = f" ({alert.count:,} times)" if alert.count > 1 else ""
            yield Step(alert.time, alert.host or "", "Alert", f"{alert.sensor}: {alert.rule}{times}")
        yield from (Step(it.at, it.host or "", "Note", it.text) for it in case.notes if it.at)
