"""Logs as relays, other languages, other servers and people's tools leave them."""

import json
from datetime import UTC

import pytest

from backtrail_graph.errors import BadInputError
from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs.clock import Clock
from backtrail_ingest.logs.file_parser import FileParser
from backtrail_ingest.logs.formats.base import LogFile, Options
from backtrail_ingest.logs.report import Report
from tests.ingest.logs.artifacts.logs import START, accepted, conn_log, flows, sudo, syslog, wtmpdb, zeek
from tests.ingest.logs.packing import tar, zipped

ACCEPTED = "Accepted password for ann from 192.0.2.7 port 40000 ssh2"
LINE = f"Jan 21 10:34:00 web1 sshd[412]: {ACCEPTED}"
ENTRY = {"__REALTIME_TIMESTAMP": f"{START}000000", "_HOSTNAME": "web1", "_COMM": "sshd", "_PID": "412"}


def records(text):
    parser = FileParser(LogFile("log", "log", Clock(UTC, (START + 86_400) * SECOND)), Options(), Report())
    return [record for _, group in parser.read_all([f"{text}\n".encode()]) for record in group]


@pytest.mark.parametrize(
    "text",
    [
        *(LINE.replace("Jan", month) for month in ("janv.", "ene", "Jän", "янв", " 1月", "1월")),
        *(prefix + LINE for prefix in ("812:", "812-", "   812\t", "97 <38>", "Jan 21 10:34:09 relay ")),
        f"2026-01-21T10:34:09Z 10.0.0.5 <38>{LINE}",
        *(LINE.replace("web1", host) for host in ("10.0.0.5 web1", "web1/10.0.0.5", "src@web1")),
        f"2026-01-21T10:34:00Z\tweb1\tsshd[412]: {ACCEPTED}",
        f"<38>1 2026-01-21T10:34:00Z web1 sshd[412] - - - {ACCEPTED}",
        f"Wed Jan 21 10:34:00 2026 web1 auth.info sshd[412]: {ACCEPTED}",
        *(prefix + LINE for prefix in ("2026-01-21T10:34:09.000Z ", "> ", "sshd-1  | ", "web1: ", "[pod/a/b] ")),
        *(f"Wed 2026-01-21 {time} web1 sshd[412]: {ACCEPTED}" for time in ("11:34:00 CET", "05:34:00 EST")),
        *(
            f"Wed 2026-01-21 10:34:00 UTC web1 {unit}[412]: {ACCEPTED}"
            for unit in ("ssh.service", "sshd@3-10.0.0.5:22-192.0.2.7:40000.service")
        ),
        *(json.dumps({field: LINE}) for field in ("textPayload", "RawData", "Line", "@rawstring", "short_message")),
        LINE + "#015",
        LINE + ": ann@EXAMPLE.ORG",
        LINE.replace(ACCEPTED, f"\x1b[0;1;39m{ACCEPTED}\x1b[0m"),
        json.dumps(LINE),
        json.dumps([LINE]),
        json.dumps([LINE], indent=2),
        *(prefix + json.dumps(ENTRY | {"MESSAGE": ACCEPTED}) for prefix in ("\x1e", "data: ")),
        f'timestamp,source,message\n2026-01-21T10:34:00.000Z,web1,"web1 sshd[412]: {ACCEPTED}"',
        json.dumps({"@timestamp": "2026-01-21T10:34:00Z", "host": "web1", "message": f"sshd[412]: {ACCEPTED}"}),
    ],
)
def test_one_sign_in(text):
    (record,) = records(text)
    assert (record.time, record.host, record.pid) == (START * SECOND, "web1", 412)
    assert (record.account, record.peer, record.failed) == (b"ann", ("192.0.2.7", 40000), False)


@pytest.mark.parametrize(
    ("program", "text"),
    [
        ("sudo", "  ann : TTY=pts/0 ; PWD=/ ; USER=root ; COMMAND=/bin/id"),
        ("su", "(to root) ann on pts/0"),
        ("su", "pam_unix(su-l:session): session closed for user root"),
        ("sshd", "pam_unix(sshd:session): session closed for user ann"),
        ("useradd", "new user: name=eve, UID=0, GID=0, home=/, shell=/bin/sh, from=/dev/pts/0"),
        ("crontab", "(ann) REPLACE (ann)"),
        ("CRON", "(ann) CMD (/tmp/x)"),
    ],
)
def test_a_unit_in_place_of_the_tag(program, text):
    (tagged,), with_unit = (records(f"Wed 2026-01-21 10:34:00 UTC web1 {it}[7]: {text}") for it in (program, "a.scope"))
    assert with_unit == [tagged]


def test_the_journals_verbose_form(graph):
    head = f"Wed 2026-01-21 11:34:00.000000 CET [s=ab;i=1;b=cd;m=1;t={START * 10**6:x};x=ef]\n"
    fields = "    _HOSTNAME=web1\n    _COMM=sshd\n    MESSAGE={}\n"
    quoted = fields.format(f"hello\n            MESSAGE={ACCEPTED.replace('.7', '.8')}")
    report = graph.load(f"-- Logs begin --\n{head}{fields.format(ACCEPTED)}{head}{quoted}")
    assert (report.hosts, report.events, graph.find("ip:192.0.2.7")[0].first_seen) == (["web1"], 1, START * SECOND)


def test_a_resolvers_messages_in_the_journal_concern_every_host(graph):
    entry = ENTRY | {"_COMM": "dnsmasq"}
    said = ("query[A] a.example from 10.0.0.5", "reply a.example is 192.0.2.7")
    assert graph.load([entry | {"MESSAGE": text} for text in said]).hosts == ["network"]


def test_a_users_message_that_quotes_a_line_is_no_sign_in():
    assert len(records(f"{LINE}\nJan 21 10:34:09 web1 eve: {LINE}\nJan 21 10:34:09 web1 eve[7]: 1:{LINE}")) == 1


def test_an_audit_record_as_a_json_string():
    record = (
        "type=SYSCALL msg=audit(1768991641.100:101): arch=c000003e syscall=59 success=yes exit=0 a0=0 a1=0 a2=0 a3=0"
        ' items=1 ppid=200 pid=201 comm="curl" exe="/usr/bin/curl" key=(null)'
    )
    for text in (json.dumps(record), record + '#035ARCH=x86_64 UID="ann"', record + 'ARCH=x86_64 UID="ann"'):
        (event,) = records(text)
        assert (event.actor.exe, event.actor.key) == (b"/usr/bin/curl", None)


@pytest.mark.parametrize(
    "text",
    [
        '192.0.2.7 - - [21/Jan/2026 10:34:00] "GET /a?b="c" HTTP/1.1" 200 -',
        '192.0.2.7 - - [21/Jan/2026 10:34:00] "\x1b[33mGET /a?b="c" HTTP/1.1\x1b[0m" 200 -',
        '192.0.2.7 - - [21/Jan/2026:12:34:00 +02:00] "GET /a?b="c" HTTP/1.1" 200',
        '192.0.2.7 - - [21/Jan/2026:05:34:00 -0500] GET /a?b="c" HTTP/1.1 "200" 5 "-" "curl"',
        '192.0.2.7 - - [2026-01-21T11:34:00+01:00] "GET /a?b="c" HTTP/1.1" "200" "5"',
    ],
)
def test_one_request(text):
    (it,) = records(text)
    assert (it.time, it.client, it.method, it.target, it.status) == (
        START * SECOND,
        "192.0.2.7",
        "GET",
        '/a?b="c"',
        200,
    )


@pytest.mark.parametrize(
    ("text", "user", "command"),
    [
        ("web1 sudo: \xa0 ann\xa0: PWD=/ ; COMMAND=/tmp/\xa0", b"ann", "/tmp/\xa0".encode()),
        ("web1 sudo: ann lee : PWD=/ ; USER=root ; COMMAND=/bin/id", b"ann lee", b"/bin/id"),
        ("web1 sudo: ann : PWD=/ ; USER=root ; ENV=A=COMMAND=ls ; COMMAND=/bin/id", b"ann", b"/bin/id"),
        (": ann : PWD=/ ; USER=root ;\n    COMMAND=/bin/cat\n    /etc/shadow", b"ann", b"/bin/cat /etc/shadow"),
        ("2026 : ann : HOST=web1 ; PWD=/ ; USER=root ; COMMAND=/bin/id", b"ann", b"/bin/id"),
    ],
)
def test_one_use_of_sudo(text, user, command):
    (record,) = records(f"Jan 21 10:34:00 {text}")
    assert (record.time, record.user, record.account, record.command) == (START * SECOND, user, b"root", command)


def test_a_command_that_ends_like_sudos_report_of_an_exit_is_not_hidden(graph):
    graph.load(syslog(sudo(0, "ann", "/usr/bin/cat /etc/shadow ; EXIT=0")))
    assert graph.find("file:/etc/shadow")


def test_pams_line_alone_shows_a_failed_su():
    said = "authentication failure; logname=ann uid=1000 euid=0 tty=/dev/pts/0 ruser=ann rhost=  user=root"
    (record,) = records(f"Jan 21 10:34:00 web1 su[5]: pam_unix(su-l:auth): {said}")
    assert (record.user, record.account, record.terminal, bool(record.refusal)) == (b"ann", b"root", b"pts/0", True)


def test_the_text_of_an_old_utmpdump():
    (record,) = records("[7] [00412] [ts/0] [ann] [pts/0] [192.0.2.7] [192.0.2.7] [Wed Jan 21 10:34:00 2026    ]")
    assert (record.time, record.account, record.peer.ip) == (START * SECOND, b"ann", "192.0.2.7")


@pytest.mark.parametrize("separator", ",\t")
def test_zeeks_columns_under_a_plain_header(separator):
    table = f"ts,id.orig_h,id.orig_p,id.resp_h,id.resp_p,proto,conn_state\n{START}500,10.0.0.5,4,192.0.2.7,80,TCP,SF"
    (record,) = records(table.replace(",", separator))
    assert (record.time, record.server) == (START * SECOND + SECOND // 2, ("192.0.2.7", 80))


@pytest.mark.parametrize("terminal", ["pts/0", "ssh"])
@pytest.mark.parametrize("beside", [[], [syslog(accepted(1, 412, "ann", "192.0.2.7"))]], ids=["alone", "with auth.log"])
def test_wtmpdb_gives_one_sign_in(graph, terminal, beside):
    graph.load(wtmpdb((1, 0, None, "reboot", "~", "6.12"), (3, 1, 9, "ann", terminal, "192.0.2.7")), *beside)
    assert [edge.op for edge in flows(graph, "ip:192.0.2.7")].count("login") == 1
    assert graph.facts("ip:192.0.2.7").account == b"ann"


def test_a_view_in_a_database_is_not_run(graph):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT 'CREATE TABLE wtmp(' FROM n"
    report = graph.load(tar({"wtmp.db": wtmpdb(definition=f"VIEW wtmp AS {endless}"), "auth.log": LINE + "\n"}))
    assert any("no plain table" in warning for warning in report.warnings)


@pytest.mark.parametrize(
    ("content", "cure"),
    [
        (f"[ 1234.567890] web1 sshd[412]: {ACCEPTED}\n", "journalctl -o short-iso"),
        (zipped({"[Content_Types].xml": "<Types/>"}), "save it as CSV"),
        (zeek("http", "method", (0, "10.0.0.5", 4, "192.0.2.7", 80, "tcp", "GET")), "conn.log, dns.log and notice.log"),
    ],
    ids=["monotonic", "xlsx", "http.log"],
)
def test_what_is_not_read_has_a_cure(graph, content, cure):
    with pytest.raises(BadInputError, match=cure):
        graph.load(content)


def test_the_journals_export_as_windows_saves_it(graph):
    entry = "".join(f"{name}={value}\r\n" for name, value in (ENTRY | {"MESSAGE": ACCEPTED}).items())
    report = graph.load(f"{entry}\r\n{entry.replace('412', '413')}\r\n")
    assert (report.hosts, report.events) == (["web1"], 2)


def test_a_date_with_slashes_is_no_name_that_grep_printed(graph):
    alert = "[**] [1:1:1] A beacon [**] [Classification: None] [Priority: 3] {TCP} 10.0.0.5:5000 -> 192.0.2.7:443"
    assert graph.load(f"01/21/2026-10:34:00.000000  {alert}\n").formats == ["alerts of Zeek, Suricata and Falco"]


def test_a_sign_in_that_is_cut_short_is_reported(graph):
    report = graph.load(f"{LINE}\n{LINE[:-18]}\n")
    assert [*report.skipped] == ["sshd's report of a sign-in is cut short or of an unknown form"]


ENDS = ("10.0.0.5", 5000, "192.0.2.7", 443, "tcp")
EVE = {"timestamp": "2026-01-21T10:34:00.000000+0000", "proto": "TCP", "src_ip": "10.0.0.5", "src_port": 5000}
EVE |= {"dest_ip": "192.0.2.7", "dest_port": 443}
ALERT = {"event_type": "alert", "alert": {"signature": "A beacon", "signature_id": 1, "severity": 1}}
BUNDLE = {
    "zeek/conn.log": conn_log((0, *ENDS, 1.5, 10, 20, "SF")),
    "zeek/notice.log": zeek("notice", "note msg", (0, *ENDS, "SSL::Invalid_Server_Cert", "self-signed")),
    "suricata/eve.json": "".join(json.dumps(EVE | it) + "\n" for it in ({"event_type": "flow"}, ALERT)),
}


def test_alerts_that_nothing_takes_are_named(graph):
    skipped = graph.load(tar(BUNDLE)).skipped
    assert [it.count for reason, it in skipped.items() if "backtrail alerts forward" in reason] == [2]


@pytest.mark.slow
def test_a_bundles_alerts_are_queued_once_and_traced(backtrail, tmp_path):
    (path := tmp_path / "sensor.tar").write_bytes(tar(BUNDLE))
    assert "2 alerts went to the alert queue" in backtrail("import", "--no-detect", path).stderr
    with backtrail.serving() as client:
        assert client.post("imports", params={"name": "again"}, content=path.read_bytes()).json()["alerts"] == 2
        alerts = client.get("alerts").json()["alerts"]
        assert sorted(alert["rule"] for alert in alerts) == ["A beacon", "SSL::Invalid_Server_Cert"]
        results = [client.get(f"alerts/{alert['id']}", params={"wait": 20}).json() for alert in alerts]
    assert [result["match"]["quality"] for result in results] == ["exact", "exact"]
