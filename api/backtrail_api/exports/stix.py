"""Writes the indicators as a STIX 2.1 bundle, with a report object that ties them to ATT&CK techniques."""

import json
import posixpath
import re
import uuid

from backtrail_api.exports.contents import ExportContents
from backtrail_api.exports.indicators import Indicator, indicators
from backtrail_api.exports.story import Story
from backtrail_api.exports.techniques import techniques
from backtrail_graph.model.text import escape_controls

_NAMESPACE = uuid.UUID("5c0f6f0e-7a55-4b1c-9d0b-6f3a8f1b2e47")
_PROPERTIES = {
    "url": "url:value",
    "domain": "domain-name:value",
    "sha256": "file:hashes.'SHA-256'",
    "command": "process:command_line",
}


def bundle(contents: ExportContents) -> str:
    case, story = contents.case, Story(contents)
    created = case.created if case else contents.made

    def domain_object(kind: str, key: str, **properties: object) -> dict[str, object]:
        # Exporting a case again gives newer versions of the same objects, not more of them.
        name = uuid.UUID(bytes=uuid.uuid5(_NAMESPACE, f"{created} {kind} {key}").bytes, version=4)
        times = {"created": _milliseconds(created), "modified": _milliseconds(case.updated if case else created)}
        return {"type": kind, "spec_version": "2.1", "id": f"{kind}--{name}", **times, **properties}

    objects = [domain_object("identity", "", name="Backtrail", identity_class="system")]
    for indicator in indicators(story):
        pattern = _pattern(indicator)
        objects.append(
            domain_object(
                "indicator",
                pattern,
                name=escape_controls(indicator.value),
                description=indicator.basis,
                indicator_types=["malicious-activity" if indicator.confirmed else "anomalous-activity"],
                pattern=pattern,
                pattern_type="stix",
                valid_from=_milliseconds(indicator.first_seen or created),
            )
        )
    for technique in techniques(story):
        reference = {"source_name": "mitre-attack", "external_id": technique.id}
        objects.append(
            domain_object("attack-pattern", technique.id, name=technique.name, external_references=[reference])
        )
    references, published = [one["id"] for one in objects], _milliseconds(case.updated if case else created)
    objects.append(
        domain_object("report", "", name=escape_controls(contents.title), published=published, object_refs=references)
    )
    return json.dumps({"type": "bundle", "id": f"bundle--{uuid.uuid4()}", "objects": objects}, indent=2)


def _milliseconds(time: str) -> str:
    return f"{time[:23]}Z"


def _pattern(indicator: Indicator) -> str:
    if indicator.kind == "address":
        return f"[{_comparison('ipv6-addr:value' if ':' in indicator.value else 'ipv4-addr:value', indicator.value)}]"
    if indicator.kind == "path":
        folder, name = posixpath.split(indicator.value)
        return f"[{_comparison('file:name', name)} AND {_comparison('file:parent_directory_ref.path', folder)}]"
    return f"[{_comparison(_PROPERTIES[indicator.kind], indicator.value)}]"


def _comparison(path: str, value: str) -> str:
    operator = "=" if value.isprintable() else "MATCHES"
    if operator == "MATCHES":  # a regular expression can spell the control characters out, and still match them
        value = f"^{''.join(_in_regex(char) for char in value)}$"
    quoted = value.replace("\\", "\\\\").replace("'", "\\'")
    return f"{path} {operator} '{quoted}'"


def _in_regex(char: str) -> str:
    return re.escape(char) if char.isprintable() else rf"\x{{{ord(char):x}}}"
