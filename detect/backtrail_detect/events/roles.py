"""What programs are for. These roles add to the kinds in `backtrail_graph.linux.programs`."""

import re
from functools import lru_cache

from backtrail_graph.linux.programs import Program

_NAMES = {
    "runtime": r"java|node(js)?|dotnet|deno|bun",  # run as a daemon, it nearly always serves the network
    "container-runtime": r"containerd(-shim.*)?|dockerd|runc.*|crun|conmon|crio|lxc-start",
    "configuration-manager": r"ansible.*|AnsiballZ_.*|puppet|chef-(client|solo)|salt-(minion|call)|cf-agent|cloud-init"
    r"|unattended-upgrades?|packagekitd|snapd|needrestart|dkms|mkinitramfs|update-initramfs|dracut|kubeadm"
    r"|kubelet|k3s|waagent[\d.]*|WALinuxAgent-.*|google_(guest|osconfig)_agent|cfn-init",
    "build-agent": r"gitlab-runner|Runner\.(Worker|Listener)|buildkite-agent|buildkitd|jenkins\d+\.sh",
    "compiler": r"(.*-)?(gcc|g\+\+|cc|clang|c\+\+)(-[\d.]+)?|tcc|cc1(plus)?|rustc|go",
    "relay": r"(nc|netcat)(\.\w+)?|ncat|socat\d?|telnet(\.\w+)?|inetutils-telnet|cryptcat|pwncat|gs-netcat",
    "remote-shell": r"ssh|dbclient|rsh|mosh-client",
    "archiver": r"(bsd)?tar|zip|7z[ar]?|rar|cpio|pg_dump(all)?|(mysql|mariadb-|mongo)dump",
    "viewer": r"cat|tac|head|tail|less|more|nl|strings|xxd|od|hexdump|base(32|64)|[ef]?grep|[gm]?awk|sed|cut|sort|dd|cp"
    r"|tee|gzip|scp|vim?(\.\w+)?|nano|unshadow",
    "discovery": r"id|whoami|uname|hostname(ctl)?|ifconfig|ip|route|arp|netstat|ss|ps|pstree|w|who|last(log)?|users"
    r"|lsb_release|lscpu|lsblk|lsmod|lsof|getent|printenv|getcap|nproc|dmidecode|lspci",
    "debugger": r"gdb(server)?|lldb.*|[sl]trace|perf|dlv|py-spy|valgrind.*|rr|criu",
    "log-keeper": r"logrotate|savelog|newsyslog|rsyslogd|syslog-ng|auditd|systemd-(journald|tmpfiles|update-utmp)",
    "setuid-helper": r"sudo(edit|-rs)?|su(-rs)?|doas|pkexec|ksu|runuser|sg|newgrp|passwd|chage|chfn|chsh|gpasswd|expiry"
    r"|dzdo|pbrun|sesudo|pmrun|oradism|extjob"
    r"|u?mount(\.\w+)?|fusermount3?|ping6?|arping|mtr(-packet)?|traceroute6?.*|fping6?|crontab|at|unix_chkpwd"
    r"|pam_timestamp_check|userhelper|usernetctl|ssh-keysign|new[ug]idmap|dbus-daemon-launch-helper"
    r"|polkit-agent-helper-1|snap-confine|bwrap|firejail|chrome-sandbox|Xorg(\.wrap)?|exim4?|sendmail.*|procmail"
    r"|pppd|ntfs-3g|suexec.*|lxc-user-nic|vmware-user-suid-wrapper|check_(icmp|dhcp)|.*\.plugin|ndsudo|staprun",
}
_EXPRESSIONS = {
    **{kind.name.lower().replace("_", "-"): re.compile(kind.value.decode()) for kind in Program},
    **{role: re.compile(names) for role, names in _NAMES.items()},
}

ROLES = tuple(_EXPRESSIONS)


@lru_cache(maxsize=4096)
def roles_of(name: str) -> frozenset[str]:
    """Returns the roles of the program or script with this name."""
    return frozenset(role for role, expression in _EXPRESSIONS.items() if expression.fullmatch(name))
