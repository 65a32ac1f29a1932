"""A log that a SIEM has parsed into fields gives the same graph as its lines."""

import csv
import io
import json
import re
from datetime import UTC, datetime

import pytest

from backtrail_graph.errors import BadInputError
from bench.logs.workload import Workload
from bench.logs.writer import Task
from tests.ingest.logs.artifacts.logs import KEY, START, accepted, conn_log, dns_log, request, sudo, syslog
from tests.ingest.logs.packing import STAMP, with_node
from tests.ingest.logs.test_order_and_split import whole_graph

MOVED = {"pid": "process.pid", "ppid": "process.parent.pid", "exe": "process.executable", "comm": "process.name"}
MOVED |= {"uid": "user.id", "gid": "user.group.id", "auid": "user.audit.id", "euid": "user.effective.id"}
MOVED |= {"egid": "user.effective.group.id", "exit": "process.exit_code", "cwd": "process.working_directory"}
MOVED |= {"argc": "process.args_count"}


def nest(flat):
    document = {}
    for path, value in flat.items():
        *parents, key = path.split(".")
        place = document
        for parent in parents:
            place = place.setdefault(parent, {})
        place[key] = value
    return document


def lines_of(documents):
    return "".join(json.dumps(document) + "\n" for document in documents)


def as_fields(flat):
    listed = {path: value if isinstance(value, list) else [value] for path, value in flat.items()}
    return {"_id": "1", "fields": listed | {f"{path}.text": listed[path] for path in listed if path.endswith("name")}}


def as_csv(flats):
    text = io.StringIO()
    writer = csv.DictWriter(text, list({path: 0 for flat in flats for path in flat}), restval="-")
    writer.writeheader()
    for flat in flats:
        shown = f"{datetime.fromisoformat(flat['@timestamp']):%b %d, %Y @ %H:%M:%S.%f}"[:-3]
        cells = {path: ", ".join(value) if isinstance(value, list) else value for path, value in flat.items()}
        cells |= {path: f"{value:,}" for path, value in flat.items() if type(value) is int}
        writer.writerow(cells | {"@timestamp": shown})
    return text.getvalue()


EXPORTS = {
    "documents": lambda flats: lines_of(map(nest, flats)),
    "hits": lambda flats: json.dumps({"hits": {"hits": [{"_source": nest(flat)} for flat in flats]}}, indent=1),
    "fields": lambda flats: lines_of(map(as_fields, flats)),
    "CSV": as_csv,
    "pandas": lambda flats: lines_of(
        nest({path: float(value) if type(value) is int else value for path, value in flat.items()}) for flat in flats
    ),
}


def ecs(seconds, fields):
    stamp = datetime.fromtimestamp(START + seconds, UTC).isoformat(timespec="milliseconds")
    return {"@timestamp": stamp, "host.name": "web1"} | fields


def parsed_record(record):
    kind, seconds, milliseconds, serial, body = STAMP.fullmatch(record).groups()
    flat = {"event.action": kind.lower(), "auditd.log.sequence": int(serial)}
    for name, value in re.findall(r"(\w+)=(\S+)", body):
        if name == "proctitle" and not value.startswith('"'):
            value = bytes.fromhex(value).decode().replace("\0", "^@")
        if kind == "EXECVE" and name != "argc":
            flat.setdefault("process.args", []).append(value.strip('"'))
        elif name == "arch":
            flat["host.architecture"] = "x86_64"
        elif value != "(null)":
            flat[MOVED.get(name, f"auditd.log.{name}")] = value == "yes" if name == "success" else value.strip('"')
    return ecs(int(seconds) - START + int(milliseconds) / 1000, flat)


@pytest.mark.parametrize("export", EXPORTS)
def test_elastics_audit_records(graph, new_graph, log, lines, export):
    workload = Workload(log)
    for _ in range(8):
        workload.step()
    log.spawn(Task(100), 90, "/usr/bin/sh", "-c", "sleep 20; cat é", "20", "20260121", "DEADBEEF")
    records, expected = "".join(lines).splitlines(), new_graph()
    expected.load(with_node(records))
    assert not graph.load(EXPORTS[export]([*map(parsed_record, records)]), timezone="UTC").skipped
    assert whole_graph(graph) == whole_graph(expected)


def connection(source, destination, port, transport):
    ends = {"source.ip": source, "source.port": 5000, "destination.ip": destination, "destination.port": port}
    return ends | {"network.transport": transport}


SERVICES = [
    ecs(
        0,
        {"process.name": "sshd", "process.pid": 400, "user.name": "ann", "source.ip": "203.0.113.5"}
        | {"source.port": 40000, "system.auth.ssh.event": "Accepted", "system.auth.ssh.method": "publickey"}
        | {"system.auth.ssh.signature": KEY},
    ),
    ecs(
        2,
        {"process.name": "sudo", "user.name": "ann", "system.auth.sudo.tty": "pts/0", "system.auth.sudo.pwd": "/tmp"}
        | {"system.auth.sudo.user": "root", "system.auth.sudo.command": "/bin/cp a /etc/b"},
    ),
    ecs(3, {"process.name": "CRON", "process.pid": 480, "message": "(root) CMD (/tmp/job)"}),
    ecs(
        4,
        {"nginx.access.remote_ip_list": ["198.51.100.1", "10.0.0.9"], "source.address": "198.51.100.1"}
        | {"http.request.method": "POST", "url.original": "/x.php?c=id", "http.response.status_code": 200}
        | {"http.response.body.bytes": 512, "user_agent.original": "curl/8.5.0"},
    ),
    ecs(
        5,
        connection("10.0.0.5", "10.0.0.1", 53, "udp")
        | {"zeek.dns.query": "a.example", "zeek.dns.answers": ["b.example", "192.0.2.7"]},
    ),
    ecs(6, connection("10.0.0.5", "192.0.2.7", 443, "tcp") | {"zeek.connection.state": "SF", "event.duration": 10**9}),
]


@pytest.mark.parametrize("export", EXPORTS)
def test_elastics_documents_of_services(graph, new_graph, export):
    expected = new_graph()
    expected.load(
        syslog(
            accepted(0, 400, "ann", "203.0.113.5", method="publickey"),
            sudo(2, "ann", "/bin/cp a /etc/b"),
            (3, "CRON[480]: (root) CMD (/tmp/job)"),
        ),
        request(4, "10.0.0.9", "POST /x.php?c=id", rest=' "198.51.100.1"'),
        dns_log((5, "10.0.0.5", 5000, "10.0.0.1", 53, "udp", 7, "a.example", "b.example,192.0.2.7")),
        conn_log((6, "10.0.0.5", 5000, "192.0.2.7", 443, "tcp", 1, "-", "-", "SF")),
    )
    assert not graph.load(EXPORTS[export](SERVICES), timezone="UTC").skipped
    assert whole_graph(graph) == whole_graph(expected)


SAID = "Accepted password for ann from 203.0.113.5 port 4000 ssh2"


@pytest.mark.parametrize(
    "content",
    [
        [{"TimeGenerated": "2026-01-21T10:34:00Z", "Computer": "web1", "ProcessName": "sshd", "SyslogMessage": SAID}],
        f'TimeGenerated [UTC],Computer,ProcessName,SyslogMessage\n"1/21/2026, 10:34:00.000 AM",web1,sshd,{SAID}\n',
        [{"time": START, "host": "web1", "ident": "sshd", "pid": "7", "message": SAID}],
        [{"timestamp": START * 1000, "source": "web1", "application_name": "sshd", "message": SAID}],
        [{"result": {"_raw": f"Jan 21 19:34:00 web1 sshd[7]: {SAID}", "_time": "2026-01-21T05:34:00.000-0500"}}],
        [{"@timestamp": "2026-01-21T10:34:02.100Z", "message": f"Jan 20 23:34:00 web1 sshd[7]: {SAID}"}],
    ],
    ids=["Sentinel", "Sentinel's CSV", "Fluentd", "Graylog", "Splunk's time", "Filebeat's time"],
)
def test_a_sign_in_from_a_shipper(graph, content):
    report = graph.load(content)
    assert (report.hosts, report.warnings) == (["web1"], [])
    assert graph.find("ip:203.0.113.5")[0].first_seen // 10**9 == START


def test_the_time_at_which_an_old_line_was_shipped_gives_no_zone(graph):
    late = {"@timestamp": "2026-01-23T10:34:00Z", "message": f"Jan 21 10:34:00 web1 sshd[7]: {SAID}"}
    (warning,) = graph.load([late]).warnings
    assert "have no zone" in warning


def test_a_sign_in_that_the_journal_saw_a_user_send_is_skipped(graph):
    forged = ecs(0, {"syslog.identifier": "sshd", "journald.uid": 1000, "message": SAID})
    (skipped,) = graph.load([nest(forged)]).skipped
    assert "may have forged" in skipped
    assert not graph.find("ip:203.0.113.5")


def test_a_parsed_message_without_a_time_is_refused_with_the_cure(graph):
    with pytest.raises(BadInputError, match="export it with @timestamp"):
        graph.load([{"program": "sshd", "message": SAID}])


@pytest.mark.parametrize(
    "line",
    [
        '{"time_local":"21/Jan/2026:11:34:00 +0100","remote_addr":"203.0.113.5","request":"POST /a HTTP/1.1",'
        '"status":"200","http_user_agent":"curl"}',
        '{"time":"2026-01-21T10:34:00+00:00","remote_addr":"203.0.113.5","request_method":"POST","request_uri":"/a",'
        '"status":200,"http_user_agent":"curl","host":"shop.example"}',
        "2026-01-21T10:34:00.1Z stdout F 203.0.113.5 - - [21/Jan/2026:10:34:00 +0000] "
        '"POST /a HTTP/1.1" 200 5 "-" "curl"',
        '203.0.113.5 - - [21/Jan/2026:10:34:00 +0000] "POST /a HTTP/1.1" 200 612 3413 "-" "curl"',
    ],
)
def test_other_forms_of_a_request(graph, line):
    assert graph.load(line + "\n").hosts == ["unknown"]
    (node,) = graph.find("ip:203.0.113.5")
    assert (node.first_seen // 10**9, node.facts.request, node.facts.user_agent) == (START, "POST /a", "curl")
