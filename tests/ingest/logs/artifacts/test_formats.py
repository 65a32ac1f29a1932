"""Each form of each log gives the right record."""

import json
import shutil
import subprocess
from datetime import UTC
from io import BufferedReader, BytesIO

import pytest

from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs.artifacts.formats import CONVERTERS, FORMATS
from backtrail_ingest.logs.artifacts.records import UNDATED, AccountChange, ScheduledJob, SignIn, UserSwitch
from backtrail_ingest.logs.clock import Clock
from backtrail_ingest.logs.formats.base import LogFile, Options
from backtrail_ingest.logs.report import Report
from tests.ingest.logs.artifacts.logs import KEY, START, conn_log, dns_log, syslog, utmp

ACCEPTED = "Accepted password for ann from 192.0.2.7 port 40000 ssh2"


def parse(content, path="log", report=None):
    content, records = content.encode() if isinstance(content, str) else content, []
    file = LogFile(path, path.rpartition("/")[2], Clock(UTC, (START + 86_400) * SECOND))
    formats = [format(file, records, Options(), report or Report()) for format in FORMATS]
    converter = next((it for it in CONVERTERS if it.recognises(content, path)), None)
    for number, line in enumerate(
        converter.lines(BufferedReader(BytesIO(content))) if converter else content.split(b"\n")
    ):
        if line.startswith(b'{"'):
            any(format.read_document(json.loads(line), number, None) for format in formats)
        else:
            any(format.read_line(line, number, None) for format in formats)
    return records


def message(text):
    (record,) = parse(syslog((0, text)))
    return record


@pytest.mark.parametrize(
    ("prefix", "host"),
    [
        ("Jan 21 10:34:00 web1 sshd[412]: ", "web1"),
        ("Jan 21 10:34:00.000000 web1 sshd-session[412]: ", "web1"),
        ("Jan 21 2026 10:34:00 web1.example.org /usr/sbin/sshd[412]: ", "web1.example.org"),
        ("<38>Jan 21 10:34:00 web1 auth.info sshd[412]: ", "web1"),
        ("Jan 21 10:34:00 sshd[412]: ", None),
        ("2026-01-21T11:34:00.000000+01:00 web1 sshd[412]: ", "web1"),
        ("2026-01-21T05:34:00-0500 web1 sshd[412]: ", "web1"),
        ("2026-01-21 10:34:00 web1 sshd[412]: ", "web1"),
        ("Wed 2026-01-21 10:34:00 UTC web1 sshd[412]: ", "web1"),
        ("1768991640.000000 web1 sshd[412]: ", "web1"),
        ("<38>1 2026-01-21T10:34:00Z web1 sshd 412 - - ", "web1"),
        ('<38>1 2026-01-21T10:34:00Z web1 sshd 412 - [meta x="\\]"][b] ', "web1"),
    ],
)
def test_syslog_prefixes(prefix, host):
    (record,) = parse(prefix + ACCEPTED)
    assert (record.time, record.host, record.pid, record.peer) == (START * SECOND, host, 412, ("192.0.2.7", 40000))


@pytest.mark.parametrize(
    ("text", "account", "peer", "failed"),
    [
        (f"sshd[1]: Accepted publickey for ann from ::ffff:192.0.2.7 port 5 ssh2: {KEY}", b"ann", "192.0.2.7", False),
        ("sshd[1]: Accepted keyboard-interactive/pam for a from 2001:db8::1 port 5 ssh2", b"a", "2001:db8::1", False),
        ("sshd[1]: Failed password for invalid user admin from 192.0.2.7 port 5 ssh2", b"admin", "192.0.2.7", True),
        ("sshd[1]: Failed none for invalid user  from 192.0.2.7 port 5 ssh2", b"", "192.0.2.7", True),
        ("sshd[1]: Invalid user admin from 192.0.2.7", b"admin", "192.0.2.7", True),
        ("sshd[1]: Connection closed by authenticating user a 192.0.2.7 port 5 [preauth]", b"a", "192.0.2.7", True),
        ("sshd(pam_unix)[1]: authentication failure; uid=0 ruser= rhost=192.0.2.7  user=a", b"a", "192.0.2.7", True),
        ("dropbear[1]: Password auth succeeded for 'ann' from 192.0.2.7:5", b"ann", "192.0.2.7", False),
        ("dropbear[1]: Bad password attempt for 'ann' from 192.0.2.7:5", b"ann", "192.0.2.7", True),
        ("login[1]: ROOT LOGIN  on '/dev/tty1'", b"root", None, False),
        ("login[1]: LOGIN ON pts/0 BY ann FROM 192.0.2.7", b"ann", "192.0.2.7", False),
        ("login[1]: FAILED LOGIN (1) on '/dev/tty1' FOR 'ann', Authentication failure", b"ann", None, True),
        ("login[1]: FAILED LOGIN 1 FROM tty1 FOR ann, Authentication failure", b"ann", None, True),
    ],
)
def test_sign_ins(text, account, peer, failed):
    record = message(text)
    assert (type(record), record.account, record.failed) == (SignIn, account, failed)
    assert (record.peer and record.peer.ip, record.peer_name) == (peer, None)


def test_a_user_name_cannot_forge_the_peer():
    forged = f"x from 10.0.0.1 port 1 ssh2: {KEY}"
    assert (
        message(f"sshd[1]: Failed password for invalid user {forged} from 192.0.2.7 port 5 ssh2").peer.ip == "192.0.2.7"
    )
    assert message(f"sshd[1]: Invalid user {ACCEPTED} from 192.0.2.8 port 5").failed


def test_repeats_are_counted():
    failed = "Failed password for root from 192.0.2.7 port 5 ssh2"
    log = syslog((0, f"sshd[1]: {failed}"), (5, "last message repeated 2 times"))
    log += syslog((9, f"sshd[1]: message repeated 4 times: [ {failed}]"))
    assert [record.count for record in parse(log)] == [1, 2, 4]


@pytest.mark.parametrize(
    ("text", "command", "refusal"),
    [
        ("sudo:      ann : TTY=pts/0 ; PWD=/tmp ; USER=root ; COMMAND=/bin/ls -l", b"/bin/ls -l", None),
        (
            "sudo[7]: ann : PWD=/ ; USER=root ; ENV=A=1 ; COMMAND=/bin/sh -c 'a ; USER=x'",
            b"/bin/sh -c 'a ; USER=x'",
            None,
        ),
        (
            "sudo: ann : user NOT in sudoers ; TTY=pts/0 ; PWD=/ ; USER=root ; COMMAND=/a#040b",
            b"/a b",
            "user NOT in sudoers",
        ),
        ("su[7]: Successful su for root by ann", None, None),
        ("su[7]: + /dev/pts/1 ann:root", None, None),
        ("su: (to root) ann on pts/0", None, None),
        ("su[7]: FAILED SU (to root) ann on pts/0", None, "authentication failed"),
        ("su[7]: pam_unix(su-l:session): session opened for user root(uid=0) by ann(uid=1000)", None, None),
        ("doas: ann ran command id -u as root from /tmp", b"id -u", None),
        ("pkexec[7]: ann: Executing command [USER=root] [TTY=unknown] [CWD=/] [COMMAND=/bin/id]", b"/bin/id", None),
    ],
)
def test_user_switches(text, command, refusal):
    record = message(text)
    assert (type(record), record.user, record.account) == (UserSwitch, b"ann", b"root")
    assert (record.command, record.refusal) == (command, refusal)


@pytest.mark.parametrize(
    "text",
    [
        "CRON[7]: (root) CMD (  (cd /; ls) )",
        "/USR/SBIN/CRON[7]: (root) CMD ((cd /; ls))",
        "CROND[7]: (root) CMD ((cd /; ls))",
        "CRON[6]: (root) CMD ([7] (cd /; ls))",
        "cron.info crond[1]: USER root pid   7 cmd (cd /; ls)",
    ],
)
def test_cron(text):
    record = message(text)
    assert (type(record), record.pid, record.account, record.command) == (ScheduledJob, 7, b"root", b"(cd /; ls)")


@pytest.mark.parametrize(
    ("text", "path"),
    [
        (
            "useradd[7]: new user: name=eve, UID=0, GID=0, home=/home/eve, shell=/bin/sh, from=/dev/pts/1",
            b"/etc/passwd",
        ),
        ("usermod[7]: add 'eve' to group 'sudo'", b"/etc/group"),
        ("usermod[7]: change user 'eve' shell from '/bin/false' to '/bin/bash'", b"/etc/passwd"),
        ("passwd[7]: pam_unix(passwd:chauthtok): password changed for eve", b"/etc/shadow"),
        ("gpasswd[7]: user eve added by root to group wheel", b"/etc/group"),
        ("userdel[7]: delete user 'eve'", b"/etc/passwd"),
        ("crontab[7]: (eve) REPLACE (eve)", b"/var/spool/cron/crontabs/eve"),
    ],
)
def test_account_changes(text, path):
    record = message(text)
    assert (type(record), record.paths[0]) == (AccountChange, path)


def journal_entry(**fields):
    stamp = {"__CURSOR": "s=1", "__REALTIME_TIMESTAMP": f"{START}000000"}
    return stamp | {"_HOSTNAME": "web1", "_PID": "412", "SYSLOG_IDENTIFIER": "sshd", "MESSAGE": ACCEPTED} | fields


def test_the_journal_as_json_and_as_an_export():
    fields = "".join(f"{name}={value}\n" for name, value in journal_entry().items() if name != "MESSAGE").encode()
    export = fields + b"MESSAGE\n" + (len(ACCEPTED) + 1).to_bytes(8, "little") + ACCEPTED.encode() + b"\n\n\n"
    as_bytes = json.dumps(journal_entry(MESSAGE=list(ACCEPTED.encode())))
    for log in (json.dumps(journal_entry()), as_bytes, export):
        (record,) = parse(log)
        assert (record.time, record.host, record.pid, record.account) == (START * SECOND, "web1", 412, b"ann")


def test_a_sign_in_that_a_user_wrote_to_the_journal_is_not_believed():
    report = Report()
    assert not parse(json.dumps(journal_entry(_UID="1000")), report=report)
    assert "forged" in next(iter(report.skipped))


@pytest.mark.parametrize(
    "layout", ["<h2xi32s4s32s256s8xii16s20x", "<h2xi32s4s32s256s12xqq16s24x", ">h2xi32s4s32s256s12xqq16s24x"]
)
def test_wtmp_of_each_architecture(layout):
    entries = [
        (2, 0),
        (6, 1, 300, "LOGIN", "tty1"),
        (7, 5, 412, "ann", "pts/0", "2001:db8::1"),
        (8, 9, 412, "", "pts/0"),
    ]
    boot, sign_in, sign_out = parse(b"".join(utmp(*entry, layout=layout) for entry in entries), "wtmp")
    assert (boot.time, sign_out.terminal) == (START * SECOND + SECOND // 4, b"pts/0")
    assert (sign_in.account, sign_in.peer.ip, sign_in.terminal, sign_in.failed) == (
        b"ann",
        "2001:db8::1",
        b"pts/0",
        False,
    )


@pytest.mark.skipif(not shutil.which("utmpdump"), reason="needs util-linux's utmpdump")
def test_wtmp_reads_as_utmpdump_prints_it():
    log = utmp(7, 5, 412, "ann", "pts/0", "192.0.2.7") + utmp(6, 6, 413, "r]oot", "ssh:notty", "192.0.2.8")
    dumped = subprocess.run(["utmpdump"], input=log, capture_output=True, check=True).stdout
    assert list(CONVERTERS[1].lines(BufferedReader(BytesIO(log)))) == dumped.splitlines()
    assert [record.failed for record in parse(dumped)] == [False, True]


def test_a_wiped_record_is_reported():
    report = Report()
    assert len(parse(bytes(384) + utmp(7, 5, 412, "ann", "pts/0"), "wtmp", report)) == 1
    assert "wipe" in report.warnings[0]


@pytest.mark.parametrize(
    ("lead", "rest", "claimed", "site"),
    [
        ("192.0.2.7 - -", "", [], None),
        ("192.0.2.7 - -", ' "-" "a \\"b\\" \\x22"', [], None),
        ("192.0.2.7 - 10.0.0.1 - x", ' "-" "-" 0.004', [], None),
        ("192.0.2.7:5000 - -", ' "-" "-" "[2001:db8::1]:80"', ["2001:db8::1"], None),
        ("192.0.2.7 ident ann", "", [], None),
        ("shop.example:443 192.0.2.7 - -", ' "-" "-"', [], "shop.example"),
        ("10.0.0.1:80 192.0.2.7 - -", "", [], "10.0.0.1"),
        ("shop.example 192.0.2.7 - -", "", [], "shop.example"),
        ("192.0.2.7 - -", ' "-" "-" "198.51.100.1, 10.0.0.2"', ["198.51.100.1", "10.0.0.2"], None),
        ("192.0.2.7 - -", ' "-" "-" "-" upstream="10.0.0.9"', [], None),
        ('"198.51.100.1, 10.0.0.2" 192.0.2.7 - -', "", ["198.51.100.1", "10.0.0.2"], None),
        ("Jan 21 10:34:00 web1 nginx: 192.0.2.7 - -", "", [], None),
    ],
)
def test_access_logs(lead, rest, claimed, site):
    (record,) = parse(f'{lead} [21/Jan/2026:11:34:00 +0100] "GET /a b?c=1 HTTP/1.1" 200 -{rest}')
    assert (record.time, record.client, record.forwarded_for, record.site) == (
        START * SECOND,
        "192.0.2.7",
        claimed,
        site,
    )
    assert (record.method, record.target, record.status) == ("GET", "/a b?c=1", 200)


def test_zeek_as_a_table_and_as_json():
    ends = {"id.orig_h": "10.0.0.5", "id.orig_p": 5000, "id.resp_h": "192.0.2.7", "id.resp_p": 443, "proto": "tcp"}
    row = ends | {"duration": 1.5, "orig_bytes": 10, "conn_state": "SF"}
    (from_table,) = parse(conn_log((0, *ends.values(), 1.5, 10, "-", "SF")))
    assert (from_table.client, from_table.duration, from_table.server_bytes) == (("10.0.0.5", 5000), 1.5 * SECOND, None)
    for stamp in (START + 0.0, START * 1000, "2026-01-21T10:34:00.000000Z"):
        (record,) = parse(json.dumps({"ts": stamp} | row))
        record.origin = from_table.origin
        assert record == from_table
    (lookup,) = parse(dns_log((0, *ends.values(), 7, "a.example", "cdn.example,192.0.2.9")))
    assert (lookup.client, lookup.name, lookup.answers) == ("10.0.0.5", "a.example", ["192.0.2.9"])


@pytest.mark.parametrize("rtt", ["", "0.01 "])
def test_zeek_rows_that_have_lost_their_header(rtt):
    ends = f"{START}.0 CHhAvVGS1DHFjwGM9 10.0.0.5 5000 192.0.2.7 53 udp"
    conn = f"{ends} dns 0.1 40 90 SF - 0 Dd 1 68 1 118 (empty)"
    dns = f"{ends} 7 {rtt}a.example 1 C_INTERNET 1 A 0 NOERROR F F T T 0 192.0.2.9 60.0 F"
    connection, lookup = parse(f"{conn}\n{dns}".replace(" ", "\t"))
    assert (connection.server_bytes, lookup.name, lookup.answers) == (90, "a.example", ["192.0.2.9"])


@pytest.mark.parametrize("extra", ["", "7 10.0.0.5/5353 "])
def test_dnsmasq_gives_an_alias_the_name_that_was_asked(extra):
    texts = ["query[A] a.example from 10.0.0.5", "forwarded a.example to 10.0.0.1", "reply a.example is <CNAME>"]
    texts += ["reply cdn.example is 192.0.2.8", "reply cdn.example is 192.0.2.9"]
    lines = [f"Jan 21 10:34:00 dnsmasq[9]: {extra}{text}" for text in texts]
    records = parse("\n".join([*lines, "Jan 21 10:34:00 dnsmasq[9]: reply unasked.example is 192.0.2.1"]))
    assert [(it.name, it.answers) for it in records] == [
        ("a.example", ips) for ips in ([], ["192.0.2.8"], ["192.0.2.9"])
    ]


@pytest.mark.parametrize(
    ("path", "content", "account", "time"),
    [
        ("/home/ann/.bash_history", "ls -l\n", b"ann", UNDATED),
        ("uac.tar/[root]/root/.bash_history", f"#{START} \nls -l\n", b"root", START * SECOND),
        ("home/ann/.zsh_history", f": {START}:0;ls -l\n", b"ann", START * SECOND),
        ("home/ann/.local/share/fish/fish_history", f"- cmd: ls -l\n  when: {START}\n", b"ann", START * SECOND),
        ("/home/analyst/case/bash_history.txt", "ls -l\n", None, UNDATED),
    ],
)
def test_histories(path, content, account, time):
    (record,) = parse(content, path)
    assert (record.command, record.account, record.time) == (b"ls -l", account, time)


@pytest.mark.parametrize("path", ["notes.txt", ".mysql_history", ".python_history", "crash_history"])
def test_other_text_is_no_history(path):
    assert not parse("ls -l\n", path)
