"""Opens the envelopes in which Elasticsearch, Splunk, Wazuh, journald and log shippers put a record."""

import re
from typing import Any, NamedTuple

from backtrail_ingest.logs.formats.values import Document, dig

MESSAGES = (
    *("event.original", "_raw", "full_log", "@rawstring", "utf8_payload", "RawData", "SyslogMessage", "@message"),
    *("MESSAGE", "message", "short_message", "textPayload", "body.stringValue", "body.text", "body", "log", "Line"),
    *("line", "Content", "_source"),
)
"""The fields that hold a record as text. The first hold it untouched."""

HOSTS = (
    *("Computer", "HostName", "_HOSTNAME", "hostname", "host", "host.name", "host.hostname", "labels.host"),
    *("labels.hostname", "stream.host", "stream.hostname", "fields.host", "beat.hostname", "agent.hostname"),
    *("agent.name", "_sourcehost", "@collect.host", "Fqdn"),
)

STREAM_PREFIX = "stream:"
"""Begins the name that a record gets from its stream in CloudWatch, which tells hosts apart but need not name one."""

_STREAMS = ("logStreamName", "logStream", "@logStream")
_LISTS = (
    *("hits.hits", "results", "responses", "logEvents", "events", "records", "messages", "data.affected_items"),
    *("data.result", "data", "tables", "resourceLogs", "scopeLogs", "logRecords"),
)
_DOCUMENTS = (
    *("_source", "result", "rawResponse", "Context", "fields", "content", "jsonPayload", "map", "message"),
    "attributes",
)
_PATHS = {path: path.split(".") for path in (*MESSAGES, *_LISTS, *_DOCUMENTS, *HOSTS, *_STREAMS, "source")}
_STAMP = re.compile(rb"audit\([\d.:]{5,40}\):")
_WAZUH_PREFIX = re.compile(rb"\d{4} [A-Z][a-z]{2} \d\d \d\d:\d\d:\d\d (?:\((\S+)\) \S+?|(\S+?))->\S+(?: |$)")
_HOST_NAME = re.compile(r"[\w.-]+")
_GOOGLE_HOST = "compute.googleapis.com/resource_name"
_FLUENT = re.compile(rb'\d{4}-\d\d-\d\dT[\d:.+Z-]+\t\S+\t(\{".*\})\s*|\S+: \[[\d.]+, (\{".*\})\]\s*')
_JOURNAL_TYPE = re.compile(r"(?:([A-Z][A-Z_0-9]+)|<audit-\d+>)(?: |$)")


class Contents(NamedTuple):
    """What an envelope holds, and the host that it says the records are from."""

    records: list[Any]  # documents, and records as text
    host: str | None


def open_envelope(document: Document) -> Contents | None:
    """Returns what a document wraps, or None if it is no envelope."""
    host = _host_of(document)
    if (rows := _rows(document)) is not None:
        return Contents(rows, host)
    for path in _LISTS:
        if isinstance(listed := dig(document, *_PATHS[path]), list):
            return Contents(listed, host)
    message = next((text for path in MESSAGES if (text := _text(document, path))), None)
    for key in () if message else _DOCUMENTS:
        if isinstance(inner := document.get(key), dict):
            return Contents([_of_kibana(inner) if key == "fields" else inner], host)
    if not message and "event" in document and document.keys() & {"sourcetype", "index", "time"}:
        return Contents([document["event"]], host)  # as Splunk's HTTP event collector takes it
    texts = (text for text in document.values() if isinstance(text, str))
    message = message or next((text for text in texts if "<Event>" in text or " msg=audit(" in text), None)
    return Contents([message], host) if message else None


def _host_of(document: Document) -> str | None:
    if name := next(filter(None, (_text(document, path) for path in HOSTS)), None):
        return name.strip('"')
    attributes = from_pairs(dig(document, "resource", "attributes"))  # OpenTelemetry's
    name = dig(document, "labels", _GOOGLE_HOST) or (_text(attributes, "host.name") if attributes else None)
    if isinstance(name, str):
        return name
    if document.keys() >= {"timestamp", "message"} and _HOST_NAME.fullmatch(name := _text(document, "source") or ""):
        return name  # Graylog's
    return next((STREAM_PREFIX + name for path in _STREAMS if (name := _text(document, path))), None)


def from_pairs(pairs: Any) -> Document | None:
    """Returns the document that CloudWatch and OpenTelemetry give as a list of its fields, or else the document."""
    if not isinstance(pairs, list) or not all(isinstance(pair, dict) and "value" in pair for pair in pairs):
        return pairs if isinstance(pairs, dict) else None
    return {str(it.get("field") or it.get("key")): dig(it, "value", "stringValue") or it["value"] for it in pairs}


def _rows(document: Document) -> list[Any] | None:
    """Returns the records of a result in columns, as the query APIs of Splunk, Elastic, Sentinel and Loki give it."""
    columns, rows = document.get("columns") or document.get("fields"), document.get("rows", document.get("values"))
    if not isinstance(rows, list) or not all(isinstance(row, list) for row in rows):
        return None
    if "stream" in document:
        columns = ["time", "line"]
    if not isinstance(columns, list):
        return None
    names = [str(column.get("name") if isinstance(column, dict) else column) for column in columns]
    return [nested({name: cell for name, cell in zip(names, row, strict=False) if cell is not None}) for row in rows]


def _of_kibana(fields: Document) -> Document:
    """Returns the document behind the `fields` of a hit, in which each value is a list and some are given twice."""
    single = {
        path: values[0] if isinstance(values, list) and len(values) == 1 and path != "process.args" else values
        for path, values in fields.items()
    }
    return nested({path: value for path, value in single.items() if path.rpartition(".")[0] not in single})


def _text(document: Document, path: str) -> str | None:
    """Returns a field's text. Its key may hold the dots, and Elasticsearch and journald may make it a list."""
    keys = _PATHS[path]
    value = document.get(path) or (keys[0] in document and dig(document, *keys))
    if isinstance(value, list) and value:
        if all(isinstance(item, int) and 0 <= item < 256 for item in value):
            return bytes(value).decode(errors="surrogateescape" if path in MESSAGES else "replace")
        value = "\n".join(value) if path in MESSAGES and all(isinstance(item, str) for item in value) else value[0]
    return value if isinstance(value, str) and value.strip() else None


def nested(flat: Document) -> Document:
    """Turns keys with dots into nested objects."""
    document: Document = {}
    for path, value in flat.items():
        *parents, key = path.split(".")
        place = document
        for parent in parents:
            if not isinstance(place.get(parent), dict):
                place[parent] = {}
            place = place[parent]
        place.setdefault(key, value)
    return document


def journald_audit(document: Document) -> Contents | None:
    """Restores an audit record that journald took from the kernel, whose stamp it moves to fields of its own."""
    if "_AUDIT_ID" not in document or not (message := _text(document, "MESSAGE")):
        return None
    named = _JOURNAL_TYPE.match(message)
    kind = named[1] if named and named[1] and not named[1].startswith("AUDIT") else document["_AUDIT_TYPE"]
    micros = int(document.get("_SOURCE_REALTIME_TIMESTAMP") or document["__REALTIME_TIMESTAMP"])
    stamp = f"{micros // 10**6}.{micros // 1000 % 1000:03}:{document['_AUDIT_ID']}"
    body = message[named.end() if named else 0 :]
    return Contents([f"type={kind} msg=audit({stamp}): {body}"], _text(document, "_HOSTNAME"))


def wazuh_archive(line: bytes) -> Contents | None:
    """Opens a line of Wazuh's `archives.log`."""
    if not (prefix := _WAZUH_PREFIX.match(line)):
        return None
    record, host = line[prefix.end() :], prefix[1] or prefix[2]
    return Contents([record.decode(errors="surrogateescape")], host.decode(errors="replace"))


def wazuh_heading(line: bytes) -> str | None:
    """Returns the host that a heading in Wazuh's `alerts.log` names. The record is on one of the lines below."""
    heading = _WAZUH_PREFIX.fullmatch(line)
    return (heading[1] or heading[2]).decode(errors="replace") if heading else None


def without_fluent_prefix(line: bytes) -> bytes:
    """Returns the document in a line of the files that Fluentd and Fluent Bit write, and any other line as it is."""
    found = _FLUENT.fullmatch(line)
    return found[1] or found[2] if found else line


def lines_of(message: str) -> list[bytes]:
    """Splits a wrapped record into lines. Wazuh joins the records of an audit event with spaces."""
    text = message.encode(errors="surrogateescape")
    if b"<Event>" in text:
        return [text]
    if b"\n" not in text and (stamp := _STAMP.search(text)) and text.count(stamp[0]) > 1:
        records = re.finditer(rb"(?:node=\S{1,300} )?type=[\w\[\]]{1,40} msg=(audit\([\d.:]{5,40}\):)", text)
        starts = [0, *[record.start() for record in records if record[1] == stamp[0]][1:]]
        return [text[start:end].rstrip() for start, end in zip(starts, [*starts[1:], len(text)], strict=True)]
    return text.splitlines()
