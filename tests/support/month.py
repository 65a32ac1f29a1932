"""A month of three hosts, as a graph that retention has cut and as the archive that the last release wrote of it.

On the second day an intruder goes through the web server to the database's host, and leaves a script there. A month
later cron runs that script, which calls home. In between, all three hosts do routine work.
"""

import time
from collections import defaultdict
from datetime import UTC, datetime

from msgspec.structs import replace

from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.types import SECOND
from backtrail_graph.retention import expire
from backtrail_graph.summary.tallies import HOUR
from backtrail_ingest.builder import build
from backtrail_ingest.stream.frames import encode_frame
from tests.support.scene import Scene

INTRUDER, DROP, SCRIPT = "203.0.113.66", "198.51.100.23", "/usr/local/bin/report.sh"
BREAK_IN, CLEAN_UP, ALERT, KEPT_FROM = 29, 101, 31 * 24 + 5, 29 * 24  # in hours
OLD_HASH, NEW_HASH = "0a" * 32, "0b" * 32


class Host(Scene):
    def at(self, time):
        """Begins a batch at this time, as if the heartbeats since the last one had been sent."""
        self.cut()
        self.now = time
        self.batcher.envelope = replace(self.batcher.envelope, base=time, until=time)


class Month:
    def __init__(self, routine_every=24):
        self.start = (time.time_ns() // HOUR - ALERT - 2) * HOUR
        self.hosts = self.web, self.db, self.mail = [Host(name, start=self.start) for name in ("web", "db", "mail")]
        self._nginx, self._log = self.web.process("/usr/sbin/nginx"), self.web.file("/var/log/nginx/access.log")
        self._sshd, self._cron = self.db.process("/usr/sbin/sshd"), self.db.process("/usr/sbin/cron")
        self._postfix = self.mail.process("/usr/sbin/postfix")
        steps = dict.fromkeys(range(0, ALERT, routine_every), self._routine)
        steps |= {BREAK_IN: self._break_in, CLEAN_UP: self._clean_up, ALERT: self._call_home}
        for hour, step in sorted(steps.items()):
            for host in self.hosts:
                host.at(self.start + hour * HOUR + 1_200 * SECOND)
            step(hour)
        for host in self.hosts:
            host.cut()
        self.batches = sorted((it for host in self.hosts for it in host.batches), key=lambda it: it.envelope.base)

    def _routine(self, hour):
        for host, daemon in ((self.web, self._nginx), (self.db, self._sshd), (self.db, self._cron)):
            host.describe(daemon, **host._facts[daemon])  # as a collector does every ten minutes
        client = self.web.accept(self._nginx, ("10.0.0.5", 80), ("192.0.2.9", 10_000 + hour))
        self.web.read(self._nginx, client)
        self.web.batcher.name(self._log, self.web.now, b"/var/log/nginx/access.log")
        self.web.write(self._nginx, self._log)
        job = self.db.spawn(self._cron, "/usr/bin/pg_dump")
        self.db.create(job, f"/var/backups/{hour}.sql")
        self.db.exit(job)
        self.mail.read(self._postfix, self.mail.accept(self._postfix, ("10.0.0.7", 25), ("192.0.2.8", 10_000 + hour)))

    def _break_in(self, hour):
        web, db = self.web, self.db
        self.entry = web.accept(self._nginx, ("10.0.0.5", 80), (INTRUDER, 40_000))
        web.read(self._nginx, self.entry)
        shell = web.spawn(self._nginx, "/usr/bin/dash", "-c", "ssh db")
        self.tool = web.create(shell, "/tmp/tool")
        ssh = web.spawn(shell, "/usr/bin/ssh", "db")
        web.write(ssh, web.connect(ssh, ("10.0.0.5", 50_000), ("10.0.0.6", 22)))
        db.now = web.now
        db.read(self._sshd, db.accept(self._sshd, ("10.0.0.6", 22), ("10.0.0.5", 50_000)))
        self._script = db.create(db.spawn(self._sshd, "/usr/bin/bash"), SCRIPT, sha256=OLD_HASH)
        db.batcher.notice(self._script, db.now, "a rule", "was matched a month ago")
        self._routine(hour)

    def _clean_up(self, _):
        self.web.unlink(self.web.process("/usr/bin/systemd-tmpfiles"), self.tool, "/tmp/tool")

    def _call_home(self, hour):
        db = self.db
        self._routine(hour)
        shell = db.spawn(self._cron, "/usr/bin/dash", SCRIPT)
        db.batcher.name(self._script, db.now, SCRIPT.encode())
        db.describe(self._script, sha256=NEW_HASH)
        db.flow("load", self._script, shell)
        self.curl = db.spawn(shell, "/usr/bin/curl", DROP)
        db.write(self.curl, db.connect(self.curl, ("10.0.0.6", 50_001), (DROP, 443)))
        self.alerted = db.now

    def hour_of(self, text):
        return (int(datetime.fromisoformat(text).timestamp()) * SECOND - self.start) // HOUR

    def ingest(self, store):
        store.apply(list(map(build, self.batches)), LIVE)

    def cut(self, store):
        expire(store.pruner(), store.runs(), self.start + KEPT_FROM * HOUR)

    def archive(self, storage):
        """Writes one object for each hour, in which the hosts' frames are mixed and which has no index."""
        by_hour = defaultdict(list)
        for batch in self.batches:
            by_hour[batch.envelope.base // HOUR].append(encode_frame(batch))
        for hour, frames in by_hour.items():
            written = datetime.fromtimestamp(hour * 3_600 + 1_260, UTC)
            storage.put(f"events/{written:%Y-%m-%d/%H%M%S.%f}-0badcafe.btr", b"".join(frames))
