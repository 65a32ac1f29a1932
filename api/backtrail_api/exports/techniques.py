"""Names a story's ATT&CK techniques, and writes them as a layer for the ATT&CK Navigator."""

import json
from collections import defaultdict
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from backtrail_api.exports.contents import ExportContents
from backtrail_api.exports.story import Story
from backtrail_graph.model.text import escape_controls

_ATTACK_VERSION = "17"
_MOST_REASONS = 3
_TACTICS = (
    *("reconnaissance", "resource-development", "initial-access", "execution", "persistence", "privilege-escalation"),
    *("defense-evasion", "credential-access", "discovery", "lateral-movement", "collection", "command-and-control"),
    *("exfiltration", "impact", ""),
)


class Technique(NamedTuple):
    id: str
    name: str
    tactics: list[str]
    reasons: list[str]


@cache
def _table() -> dict[str, tuple[str, list[str]]]:
    lines = files(__package__).joinpath("attack.tsv").read_text("utf-8").splitlines()
    rows = (line.split("\t") for line in lines if not line.startswith("#"))
    return {technique: (name, tactics.split()) for technique, name, tactics in rows}


def technique_name(technique: str) -> str:
    """Returns the name that ATT&CK gives, after its parent's for a sub-technique; or the id, if it is not known."""
    parts = dict.fromkeys((technique.partition(".")[0], technique))
    return ": ".join(_table()[part][0] for part in parts if part in _table()) or technique


def techniques(story: Story) -> list[Technique]:
    """Returns those of the case, its alerts, the detections and the effects, in the order of their tactics."""
    reasons: defaultdict[str, list[str]] = defaultdict(list)
    case = story.contents.case
    for detection in story.detections:
        for technique in detection.techniques:
            reasons[technique].append(detection.title + (f" (rule by {detection.author})" if detection.author else ""))
    for alert in case.alerts if case else ():
        for technique in alert.techniques:
            reasons[technique].append(alert.rule)
    for effect in story.effects:
        if effect.technique and effect.technique not in reasons and not effect.installed:
            reasons[effect.technique].append(story.sentence(effect))
    for technique in case.techniques if case else ():
        reasons.setdefault(technique, ["The analyst's judgement"])
    found = [
        Technique(it, technique_name(it), _table().get(it, ("", []))[1], list(dict.fromkeys(why))[:_MOST_REASONS])
        for it, why in reasons.items()
    ]
    return sorted(found, key=lambda it: (min(map(_TACTICS.index, it.tactics or [""])), it.id))


def navigator_layer(contents: ExportContents) -> str:
    found = techniques(Story(contents))
    cells: dict[str, dict[str, object]] = {
        it.id: {"techniqueID": it.id, "score": 1, "comment": escape_controls("; ".join(it.reasons))} for it in found
    }
    for parent in sorted({it.id.partition(".")[0] for it in found if "." in it.id}):
        cells.setdefault(parent, {"techniqueID": parent})["showSubtechniques"] = True
    layer = {
        "name": escape_controls(contents.title),
        "versions": {"attack": _ATTACK_VERSION, "navigator": "5.1.0", "layer": "4.5"},
        "domain": "enterprise-attack",
        "description": "The techniques that Backtrail's evidence shows.",
        "gradient": {"colors": ["#ffffff", "#f87171"], "minValue": 0, "maxValue": 1},
        "techniques": list(cells.values()),
    }
    return json.dumps(layer, indent=2)
