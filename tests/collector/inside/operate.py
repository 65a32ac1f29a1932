"""Starts, starves, floods and stops the collector. Each scene leaves a recording of its own name."""

import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from stagecraft import (
    SCENES,
    SHARED,
    await_frame,
    await_tick,
    collecting,
    collector_command,
    deliver,
    eventually,
    fetch,
    install,
    lost_in_the_kernel,
    metrics,
    outcome,
    paused,
    play,
    scene,
    secret,
    sh,
    together,
)

REFRESH_INTERVAL = 5
"""After a loss the daemon describes everything again, but no sooner than this after its start or the last time."""


def check(*wrapper):
    return outcome(*wrapper, "/opt/backtrail-collector", "--check")


def churn(count):
    subprocess.run(["/opt/helper", "churn", str(count)], check=True)


def sleep_until(moment):
    time.sleep(max(0, moment - time.monotonic()))


def settled_metrics():
    """Taken while nothing else runs. The counts of the kernel and of the daemon are read at different moments."""

    def balanced():
        figures = await_tick()
        accounted = figures["records_received_total"] + lost_in_the_kernel(figures)
        return accounted == figures["records_produced_total"] and figures

    return eventually(balanced)


@contextmanager
def preempting_anywhere():
    """Meanwhile the kernel may skip any function hook, so nothing else belongs in here."""
    sh("mkdir debug; mount -t debugfs debugfs debug")
    setting = Path("debug/sched/preempt")

    def choose(model):
        setting.write_text(model)
        assert f"({model})" in setting.read_text()

    assert "(voluntary)" in setting.read_text()
    choose("full")
    yield
    choose("voluntary")
    await_tick()  # the daemon may have been preempted inside a hook


@scene
def paused_reader():
    """Also without securityfs, as in a pod."""

    def flooder():
        churn(2000)
        deliver(secret())
        os.execv("/usr/bin/true", ["hidden"])

    sh("umount /sys/kernel/security")
    with collecting("--output", SHARED / "paused_reader.btr", ring_size="64KiB") as collector:
        may_refresh = time.monotonic() + REFRESH_INTERVAL
        together(lambda: Path("early").write_text("before the pause"))
        await_tick()  # a loss is dated from the last tick before it
        with paused():
            (hider,) = together(flooder)
            # Forks fill what is left, and then the record of the next one is lost.
            for _ in range(100):
                together(lambda: None)
            script = "echo running; while read line; do echo >>late; done"
            orphan = subprocess.Popen(["/usr/bin/dash", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            orphan.stdout.readline()
        figures = settled_metrics()
        os.write(orphan.stdin.fileno(), b"\n")
        sleep_until(may_refresh)
        await_tick()
        orphan.communicate()
    sh("mount -t securityfs securityfs /sys/kernel/security")
    return {"hider": hider, "orphan": orphan.pid, "metrics": figures, "status": collector.returncode}


@scene
def busy():
    """One run through several loads, ended by SIGTERM right after a last write."""
    with collecting("--output", SHARED / "busy.btr") as collector:
        with preempting_anywhere():
            together(*[lambda: os.execv("/opt/helper", ["helper", "churn", "250"])] * 12)
        began = time.monotonic()
        sh("/opt/helper read 1000000 <secret")
        seconds = time.monotonic() - began

        for step in 3600, -3600:
            time.clock_settime(time.CLOCK_REALTIME, time.time() + step)
            await_tick()
        pages = {path: fetch(path) for path in ("/healthz", "/readyz", "/metrics", "/other")}
        Path("last").write_text("word")
    return {"seconds": seconds, "pages": pages, "status": collector.returncode}


@scene
def full_disk():
    sh("mkdir small; mount -t tmpfs -o size=8M small small")
    with collecting("--output", "small/full_disk.btr", stderr=subprocess.PIPE) as collector:
        may_refresh = time.monotonic() + REFRESH_INTERVAL
        sh("head -c 6M /dev/zero >small/filler")
        eventually(lambda: metrics()["shedding"])
        sh("cp secret shed")
        await_frame()
        sh("cat /dev/zero >>small/filler 2>/dev/null || true")
        # Too much for what is left of the recording's last page.
        together(lambda: os.execv("/usr/bin/true", ["true", os.urandom(8000).hex()]))
        assert any(b"cannot write to small/full_disk.btr" in line for line in collector.stderr)
        sleep_until(may_refresh)  # the name of the secret was shed
        Path("small/filler").unlink()
        eventually(lambda: not metrics()["shedding"])
        sh("cp secret out")
    sh(f"cp small/full_disk.btr {SHARED}")
    return collector.returncode


@scene
def segmented():
    """Segments are cut by age, and the first ones age out."""
    folder = SHARED / "segments"
    with collecting("--output", f"{folder}/", segments_max_age="3s") as collector:
        while not (folder / "000000000003.btr").exists() or (folder / "000000000000.btr").exists():
            await_frame()
        sh("cp secret out")
    return collector.returncode


@scene
def as_in_a_pod():
    """In a pid namespace, with only the capabilities that the manual names; it runs a command."""
    capabilities = "--bounding-set=-all,+bpf,+perfmon,+sys_admin"
    command = collector_command("--output", SHARED / "as_in_a_pod.btr", "--", "sh", "-c", "cp secret out; exit 42")
    return outcome("unshare", "--pid", "--fork", "--mount-proc", "setpriv", capabilities, *command)


@scene
def checks():
    results = {"fit": check(), "user": check("setpriv", "--reuid=65534")}
    results["no_btf"] = check("unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf; exec "$@"', "sh")
    # Enough descriptors to load the programs, but not to attach them all.
    results["unattachable"] = check("prlimit", "--nofile=160")
    Path("/proc/sys/kernel/ftrace_enabled").write_text("0")
    results["no_ftrace"] = check()
    Path("/sys/kernel/security/lockdown").write_text("confidentiality")
    results["lockdown"] = check()
    return results


install()
for name in SCENES:
    os.waitpid(play(name), 0)
