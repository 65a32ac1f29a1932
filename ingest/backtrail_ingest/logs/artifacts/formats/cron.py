"""The messages of cron and crontab."""

import posixpath
import re

from backtrail_graph.model.text import decode_escaped
from backtrail_ingest.logs.artifacts.formats.message import Message
from backtrail_ingest.logs.artifacts.records import AccountChange, CrontabReload, Record, ScheduledJob

CRONTABS = (b"/var/spool/cron/crontabs/", b"/var/spool/cron/")
"""The folders in which Debian's cron and cronie keep each user's crontab."""

_JOB = re.compile(rb"\((?P<account>[^\s)]+)\) CMD \((?:\[(?P<pid>\d{1,9})\] )?(?P<command>.*)\)", re.DOTALL)
_BUSYBOX_JOB = re.compile(rb"USER (?P<account>\S+) pid +(?P<pid>\d{1,9}) cmd (?P<command>.*)")
_RELOAD = re.compile(rb"\((?P<account>[^\s)/]+)\) RELOAD \((?P<path>.+)\)")
_EDIT = re.compile(rb"\((?P<user>[^\s)]+)\) (?P<verb>REPLACE|DELETE) \((?P<account>[^\s)/]+)\)")


def job(message: Message) -> Record | None:
    if reloaded := _RELOAD.fullmatch(message.text):
        is_system = reloaded["account"].startswith(b"*system*")
        path = posixpath.join(CRONTABS[1], reloaded["path"])
        return CrontabReload(*message.place, None if is_system else reloaded["account"], path)
    found = _JOB.fullmatch(message.text) or _BUSYBOX_JOB.fullmatch(message.text)
    if not found:
        return None
    pid = int(found["pid"]) if found["pid"] else message.pid
    by_cronie = message.program == b"crond" and found.re is _JOB
    return ScheduledJob(*message.place, pid, found["account"], found["command"].strip(), by_cronie)


def crontab(message: Message) -> Record | None:
    found = _EDIT.fullmatch(message.text)
    if not found:
        return None
    account, verb = found["account"], "replaced" if found["verb"] == b"REPLACE" else "deleted"
    summary = f"{verb} the crontab of {decode_escaped(account)}"
    return AccountChange(*message.place, b"crontab", message.pid, summary, [CRONTABS[0] + account], None, found["user"])
