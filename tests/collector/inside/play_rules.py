"""Plays the scenes about rules, or those named, under one collector that starts with none, into rules.btr."""

import os
import sys

import auditing  # noqa: F401
import blocking  # noqa: F401
import monitoring  # noqa: F401
import profiles  # noqa: F401
import signing_in  # noqa: F401
import watching  # noqa: F401
from ruling import MONITOR_SOCKET, enact, result, ruled
from stagecraft import SCENES, install, play

MONITORS = {
    "monitors_socket": MONITOR_SOCKET,
    "monitors_users": "0,1000,1001",
    "monitors_events": "fork,exec,exit,open,read,write,load,create,rename,connect",
    "monitors_per_user": 2,
    "monitors_buffer": "64KiB",
}

install()
with ruled("rules", **MONITORS) as collector:
    for name in sys.argv[1:] or SCENES:
        os.waitpid(play(name), 0)
    enact("enforce: true\nrules: [{name: keep, what: {signal: {to: collector, signals: TERM}}, then: deny}]")
    assert result(collector.terminate) == "EPERM"
    os.write(3, b"%d\n" % collector.pid)
    assert collector.wait(60) == 0
