"""Whole intrusions and hard ordinary work, in logs that hold little more than each program's start."""

from itertools import count

import pytest

from backtrail_detect.incidents import narrative
from backtrail_detect.incidents.incident import load_incidents
from backtrail_detect.review import review_spans
from backtrail_graph.tracking.reader import Reader
from backtrail_ingest.logs.formats.base import Options
from backtrail_ingest.logs.run import ImportJob
from backtrail_ingest.logs.sources import sources_of
from backtrail_query.incidents.traces import entry_points
from tests.detect.staging import INTRUDERS_FIRST_PID, AuditLog, SysmonLog, scenes, write_log
from tests.detect.support import rules_of

ORDINARY, INTRUSIONS = scenes("ordinary.txt"), scenes("intrusions.txt")
A_DAY = ORDINARY["a Debian server's day"]

each_source = pytest.mark.parametrize("source", [AuditLog, SysmonLog])


def found(store, path):
    job = ImportJob(sources_of([path]), Options())
    job.detect = review_spans
    job.into_store(store, "log")
    return load_incidents(store)


def told(store, incident):
    return [it.text for it in narrative.account(Reader(store), incident)]


@each_source
@pytest.mark.parametrize("work", ORDINARY)
def test_ordinary_work_is_nothing_high(store, tmp_path, source, work):
    incidents = found(store, write_log(tmp_path / "log", source, ORDINARY[work]))
    assert [rules_of(it) for it in incidents if it.severity in ("high", "critical")] == []


@each_source
@pytest.mark.parametrize("story", INTRUSIONS)
def test_an_intrusion_is_the_first_incident_and_holds_nothing_else(store, tmp_path, source, story):
    first, *others = found(store, write_log(tmp_path / "log", source, A_DAY, INTRUSIONS[story], A_DAY))

    def are_the_intruders(*incidents):
        pids = (Reader(store).node(it.detection.node).facts.pid for incident in incidents for it in incident.sightings)
        return {pid >= INTRUDERS_FIRST_PID for pid in pids if pid >= 2_000}  # daemons have lower ones

    assert first.severity in ("high", "critical")
    assert story.partition(": ")[2] in narrative.title(first)
    assert are_the_intruders(first) == {True}
    assert are_the_intruders(*others) == {False}


def test_an_account_claims_no_request_host_or_effect_that_the_log_lacks(store, tmp_path):
    scene = "@ /usr/sbin/apache2 uid=33\nsh -c 'echo x >>/etc/cron.d/x'"
    (incident,) = found(store, write_log(tmp_path / "log", AuditLog, scene))
    began, *_, change = told(store, incident)
    assert began.startswith("It began below an unrecorded process with a web server's account, probably")
    assert change.endswith("cron runs it (by its command line; no record confirms it).")


def auth_log(tmp_path, *messages):
    seconds = count(10)
    lines = (f"2026-03-06T06:{(at := next(seconds)) // 60:02}:{at % 60:02}+00:00 web1 {it}\n" for it in messages)
    (path := tmp_path / "auth.log").write_text("".join(lines))
    return path


def failures(times):
    return [f"sshd[{2300 + n}]: Failed password for root from 203.0.113.66 port {4000 + n} ssh2" for n in range(times)]


def test_a_guessed_password_is_how_an_incident_in_auth_log_begins(store, tmp_path):
    log = auth_log(
        tmp_path,
        *failures(30),
        "sshd[2491]: Accepted password for root from 203.0.113.66 port 5000 ssh2",
        "useradd[2592]: new user: name=eve, UID=1002, GID=1002, home=/home/eve, shell=/bin/bash, from=/dev/pts/1",
        "usermod[2628]: add 'eve' to group 'sudo'",
        "sshd[2667]: Accepted password for eve from 203.0.113.66 port 5001 ssh2",
        "sudo: eve : TTY=pts/2 ; PWD=/home/eve ; USER=root ; COMMAND=/usr/bin/cat /etc/shadow",
    )
    (incident,) = found(store, log)
    title = "A login as root from 203.0.113.66 with a guessed password led to a new or changed account"
    assert narrative.title(incident).startswith(title)
    assert entry_points(Reader(store), incident)[0].name == "203.0.113.66:5000"
    acts = [text for text in told(store, incident)[1:] if "failed" not in text]
    assert acts[0].startswith("203.0.113.66 logged in as root after 30 failures")
    assert [text.split()[0] for text in acts if text.startswith("`")] == ["`useradd", "`usermod", "`/usr/bin/cat"]


def test_failed_logins_are_not_told_as_a_login(store, tmp_path):
    (incident,) = found(store, auth_log(tmp_path, *failures(30)))
    assert told(store, incident)[0] == "It began on web1 with failed logins from 203.0.113.66."


@pytest.mark.parametrize(("uid", "expected"), [(33, [{"server-switched-user", "password-hashes-read"}]), (0, [])])
def test_a_web_account_that_uses_su_is_found_in_an_audit_log_with_no_rules(store, tmp_path, uid, expected):
    outside = "auid=4294967295 ses=4294967295"
    (log := tmp_path / "audit.log").write_text(
        f"type=USER_START msg=audit(1642999060.627:29): pid=2795 uid={uid} {outside} msg='op=PAM:session_open "
        """acct="ann" exe="/bin/su" hostname=? addr=? terminal=/dev/pts/1 res=success'\n"""
        f"""type=USER_CMD msg=audit(1642999086.203:36): pid=2801 uid=1002 {outside} msg='cwd="/var/www" """
        f"cmd={b'cat /etc/shadow'.hex().upper()} terminal=pts/1 res=success'\n"
    )
    grave = [it for it in found(store, log) if it.severity in ("high", "critical")]
    assert [rules_of(it) - {"secret-read"} for it in grave] == expected
