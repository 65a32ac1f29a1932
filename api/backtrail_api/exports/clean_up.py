"""Says what to do about each of a story's effects."""

from enum import StrEnum
from typing import NamedTuple

from backtrail_api.exports.indicators import is_planted
from backtrail_api.exports.story import Story, doubt
from backtrail_query.aftermath import Effect


class Action(StrEnum):
    """The actions, in the order in which to take them."""

    STOP = "Stop"
    UNLOAD = "Reboot, to unload"
    REMOVE = "Remove"
    CHECK = "Check, then remove"
    UNDO = "Undo the change"
    ROTATE = "Replace the secret"
    RESTORE = "Restore"
    SET_ASIDE = "Set aside"
    REVIEW = "Review the package"


class Task(NamedTuple):
    action: Action
    host: str
    name: str
    why: str


def tasks(story: Story) -> list[Task]:
    """Returns one task for each thing that the story left, changed or learned."""
    found: dict[tuple[Action, str, str], Task] = {}
    for effect in story.effects:
        if action := _action(story, effect):
            task = Task(action, effect.host, story.name_of(effect), effect.reason + doubt(effect))
            found.setdefault(task[:3], task)
    listed = {effect.node for effect in story.effects}
    for node in story.nodes.values():
        if story.marks.get(node.id) == "malicious" and node.id not in listed and node.path and not node.deleted:
            task = Task(Action.REMOVE, node.host, node.path, "it is marked malicious")
            found.setdefault(task[:3], task)
    order = list(Action)
    return sorted(found.values(), key=lambda task: (order.index(task.action), task.host, task.name))


def _action(story: Story, effect: Effect) -> Action | None:
    node = story.nodes.get(effect.node)
    match effect.category:
        case "process_alive":
            return Action.STOP
        case "secret_read":
            return Action.ROTATE
        case "damaged":
            return Action.SET_ASIDE if effect.node in story.stand_ins else Action.RESTORE
        case "persistence" if node and node.kind == "process":
            return Action.UNLOAD
        case "persistence" | "file_left" if effect.installed:
            return Action.REVIEW
        case "persistence" | "file_left":
            ran = effect.category == "file_left" and effect.node in story.ran
            if not story.is_confirmed(effect):
                return Action.CHECK
            return Action.REMOVE if ran or is_planted(effect) else Action.UNDO
    return None
