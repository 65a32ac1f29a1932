"""auditd, under the union of the benchmark's rule sets. The key of each record says which rule matched first."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.stories.guest.machine import put, sh, wait_until

OUTSIDE = 60000
"""The login uid of all that is not on a host: visitors, intruders' clients, the collector and this program."""

EXEC_KEY = "exec"
LOG = Path("/run/audit/audit.log")

_SETTINGS = f"""
log_file = {LOG}
log_format = ENRICHED
flush = none
max_log_file_action = ignore
space_left = 2
admin_space_left = 1
"""
_END = "the run is over"


def start_auditd() -> None:
    """Starts auditd. The kernel never audits a process that is older than this."""
    Path("/proc/self/loginuid").write_text(str(OUTSIDE))
    put("/etc/audit/auditd.conf", _SETTINGS.lstrip(), 0o600)
    put(LOG, "", 0o600)
    subprocess.Popen(["auditd", "-n"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    wait_until(lambda: b"DAEMON_START" in LOG.read_bytes(), "auditd", seconds=600)


@contextmanager
def audited() -> Iterator[None]:
    """Leaves in LOG what the hosts did meanwhile."""
    rules = [
        "-i",
        f"-a never,exit -F auid={OUTSIDE}",
        f"-a always,exit -F arch=b64 -S execve,execveat -k {EXEC_KEY}",
        Path(__file__).with_name("watches.rules").read_text(),
        Path("/opt/audit.rules").read_text(),
    ]
    put("/run/audit/rules", "\n".join(rules))
    sh("auditctl -R /run/audit/rules >/dev/null")
    LOG.write_text("")
    try:
        yield
    finally:
        sh(f"auditctl -D >/dev/null; auditctl -m '{_END}'")
    wait_until(lambda: _END.encode() in LOG.read_bytes(), "auditd to catch up", seconds=120)
