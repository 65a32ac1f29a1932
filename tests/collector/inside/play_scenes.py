"""Plays every scene under one run of the collector, into scenes.btr."""

import os
from pathlib import Path

import channels  # noqa: F401
import files  # noqa: F401
import network  # noqa: F401
import processes
from stagecraft import SCENES, SHARED, Cue, collecting, install, play, sh

CONFIG = """
mask:
  - --licence[= ]([^ ]+)
mute_cgroup: /muted/jobs
site: lab
"""

install()
sh("modprobe btrfs")  # as on a host whose root is btrfs
Path("/etc/collector.yaml").write_text(CONFIG)
early, ready, recording = processes.older_than_the_collector.__name__, Cue(), Cue()
waiting = play(early, ready, recording)
for _ in range(3):
    ready.wait()
with collecting("--config", "/etc/collector.yaml", "--output", SHARED / "scenes.btr"):
    recording.give(3)
    os.waitpid(waiting, 0)
    for name in SCENES:
        if name != early:
            os.waitpid(play(name), 0)
