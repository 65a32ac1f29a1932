"""Wraps a raw audit log of web1 as archives, shippers and search tools do."""

import bz2
import csv
import gzip
import io
import json
import lzma
import re
import tarfile
import zipfile
from itertools import groupby

import zstandard

STAMP = re.compile(r"type=(\w+) msg=audit\((\d+)\.(\d+):(\d+)\): (.*)")


def tar(files, mode="w", links=()):
    """`files` maps names to text or bytes."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode) as archive:
        for name, content in files.items():
            content = content.encode() if isinstance(content, str) else content
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
        for name, target in links:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            archive.addfile(entry)
    return packed.getvalue()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def with_node(records, host="web1"):
    return "".join(f"node={host} {record}\n" for record in records)


def each(document):
    return lambda records: "".join(json.dumps(document(record)) + "\n" for record in records)


def table(header, row, **dialect):
    def write(records):
        text = io.StringIO()
        csv.writer(text, **dialect).writerows([header, *map(row, records)])
        return text.getvalue()

    return write


def search_response(records):
    hits = [{"_index": "logs", "_source": {"message": record, "host": {"name": "web1"}}} for record in records]
    return {"took": 3, "hits": {"total": {"value": len(hits)}, "hits": hits}, "aggregations": {"by": {"buckets": [{}]}}}


def journald(record):
    kind, seconds, milliseconds, serial, body = STAMP.fullmatch(record).groups()
    time = f"{seconds}{milliseconds}000"
    fields = {"__REALTIME_TIMESTAMP": time, "_SOURCE_REALTIME_TIMESTAMP": time, "_HOSTNAME": "web1"}
    return fields | {"_AUDIT_TYPE": "1300", "_AUDIT_ID": serial, "MESSAGE": f"{kind} {body}"}


def joined_events(records):
    return [" ".join(event) for _, event in groupby(records, lambda record: STAMP.fullmatch(record)[4])]


WAZUH = {"agent": {"id": "001", "name": "web1"}, "manager": {"name": "manager"}}

ENVELOPES = {
    "raw": with_node,
    "UTF-16": lambda records: with_node(records).replace("\n", "\r\n").encode("utf-16"),
    "big-endian UTF-16": lambda records: f"\ufeff{with_node(records)}".encode("utf-16-be"),
    "Filebeat": each(lambda record: {"host": {"name": "web1"}, "log": {"offset": 0}, "message": record}),
    "dotted keys": each(lambda record: {"host.name": "web1", "event.original": record}),
    "Kibana's fields": each(lambda record: {"_id": "1", "fields": {"host.name": ["web1"], "message": [record]}}),
    "Elastic's integration": each(
        lambda record: {"agent": {"name": "web1"}, "auditd": {"log": {"sequence": 1}}, "event": {"original": record}}
    ),
    "a search's response": lambda records: json.dumps(search_response(records)),
    "an indented response": lambda records: json.dumps(search_response(records), indent=2),
    "Splunk's JSON": each(lambda record: {"preview": False, "result": {"_raw": record, "host": "web1"}}),
    "Splunk's collector": each(lambda record: {"host": "web1", "sourcetype": "linux_audit", "event": record}),
    "Splunk's CSV": table(["_raw", "_time", "host"], lambda record: [record, "2026-01-21T10:34:01Z", "web1"]),
    "Kibana's CSV": table(
        ["@timestamp", "host.name", "message", "tags"],
        lambda record: ["Jan 21, 2026 @ 10:34:01.100", "web1", record, "-"],
        delimiter=";",
        quoting=csv.QUOTE_ALL,
    ),
    "a respelled header": table(["Host Name", "Raw"], lambda record: ["web1", record], delimiter="\t"),
    "an unknown header": table(["host", "text"], lambda record: ["web1", record], quoting=csv.QUOTE_ALL),
    "no header": lambda records: "".join('7,"node=web1 {}"\n'.format(it.replace('"', '""')) for it in records),
    "an array": lambda records: json.dumps([{"host": "web1", "message": record} for record in records]),
    "Wazuh's archives.json": lambda records: each(lambda it: WAZUH | {"full_log": it})(joined_events(records)),
    "Wazuh's archives.log": lambda records: "".join(
        f"2026 Jan 21 10:34:01 (web1) any->/var/log/audit/audit.log {event}\n" for event in joined_events(records)
    ),
    "journald": each(journald),
    "grep -r": lambda records: "".join(f"./audit/audit.log.1:node=web1 {record}\n" for record in records),
    "grep in colour": lambda records: "".join(
        f"\x1b[35m\x1b[Kaudit.log\x1b[m\x1b[K:node=web1 {it}\n".replace("exe", "\x1b[01;31m\x1b[Kexe\x1b[m\x1b[K")
        for it in records
    ),
    "Select-String": lambda records: "".join(f"C:\\Case 1\\audit.log:7:node=web1 {it}\n" for it in records),
    "cat -n": lambda records: "".join(f"{n:6}\tnode=web1 {it}\n" for n, it in enumerate(records, 1)),
    "Fluentd's file": lambda records: "".join(
        f"2026-01-21T10:34:01+00:00\taudit\t{json.dumps({'message': it, 'host': 'web1'})}\n" for it in records
    ),
    "Fluent Bit's file": lambda records: "".join(
        f"audit: [1768991641.1, {json.dumps({'log': it, 'host': 'web1'})}]\n" for it in records
    ),
    "Kibana's console": lambda records: re.sub(
        r'(?<="message": )".*"', lambda it: f'"""{json.loads(it[0])}"""', json.dumps(search_response(records), indent=2)
    ),
    "Splunk's rows": lambda records: json.dumps({"fields": ["_raw", "host"], "rows": [[it, "web1"] for it in records]}),
    "ES|QL": lambda records: json.dumps(
        {"took": 3, "columns": [{"name": "message"}, {"name": "host.name"}], "values": [[it, "web1"] for it in records]}
    ),
    "Loki's response": lambda records: json.dumps(
        {"data": {"result": [{"stream": {"host": "web1"}, "values": [["1", it] for it in records]}]}}
    ),
    "Google's entries": each(
        lambda it: {"jsonPayload": {"message": it}, "labels": {"compute.googleapis.com/resource_name": "web1"}}
    ),
    "joined documents": lambda records: "".join(json.dumps({"host": "web1", "event": it, "time": 1}) for it in records),
    "a time before each line": lambda records: "".join(f"2026-01-21T10:34:05.000Z node=web1 {it}\n" for it in records),
    "Wazuh's alerts.log": lambda records: "".join(
        f"** Alert 1768991641.1: - audit,\n2026 Jan 21 10:34:01 (web1) any->/var/log/audit/audit.log\n{event}\n\n"
        for event in joined_events(records)
    ),
    "Graylog's CSV": table(["timestamp", "source", "message"], lambda record: ["2026-01-21T10:34:01Z", "web1", record]),
    "Datadog's CSV": table(["Date", "Host", "Content"], lambda record: ["2026-01-21T10:34:01Z", '"web1"', record]),
    "Sumo Logic": lambda records: json.dumps(
        {"messages": [{"map": {"_raw": it, "_sourcehost": "web1"}} for it in records]}
    ),
    "CloudWatch's results": lambda records: json.dumps(
        {"results": [[{"field": "@message", "value": f"node=web1 {it}"}] for it in records]}, indent=2
    ),
    "OpenTelemetry": each(
        lambda it: {
            "resourceLogs": [
                {
                    "resource": {"attributes": [{"key": "host.name", "value": {"stringValue": "web1"}}]},
                    "scopeLogs": [{"logRecords": [{"body": {"stringValue": it}}]}],
                }
            ]
        }
    ),
    "grep -rn": lambda records: "".join(f"audit.log:{n}:node=web1 {it}\n" for n, it in enumerate(records, 7)),
}

CONTAINERS = {
    "none": lambda content: content,
    "gzip twice": lambda content: gzip.compress(gzip.compress(content)),
    "tar.xz": lambda content: tar({"./var/log/audit/audit.log.1.gz": gzip.compress(content)}, "w:xz"),
    "zip": lambda content: zipped({"logs/": b"", "logs\\export": content}),
    "zip in tar.zst": lambda content: zstandard.compress(tar({"case.zip": zipped({"x.bz2": bz2.compress(content)})})),
    "tar.xz in zip": lambda content: zipped({"case.tar.xz": lzma.compress(tar({"x": content}))}),
}


def packed(records, envelope="raw", container="none"):
    content = ENVELOPES[envelope]([record.rstrip("\n") for record in records])
    return CONTAINERS[container](content.encode() if isinstance(content, str) else content)
