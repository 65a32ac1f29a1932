"""The kinds of program whose behaviour a story must allow for."""

import re
from enum import Enum
from functools import lru_cache

from backtrail_graph.linux.places import Role, place_of
from backtrail_graph.model.text import basename
from backtrail_graph.model.types import Facts


class Program(Enum):
    """Each value is the expression that the program's name fits."""

    SHELL = rb"(ba|da|z|k|mk|a|c|tc|fi|rba)?sh"
    INTERPRETER = rb"(python|pypy|perl|ruby|php|lua|tclsh)[\d.]*|node(js)?|java|[gm]?awk|pwsh"
    PACKAGE_MANAGER = (
        rb"apt(-get)?|dpkg(-deb)?|dnf(-\d)?|yum|rpm|zypper|apk|pacman|pip[\d.]*|uv|npm(-cli\.js)?|pnpm|yarn|gem|cargo"
        rb"|composer|conda|mvn"
    )
    FETCHER = rb"curl|wget2?|aria2c|fetch|t?ftp|ftpget|lwp-download|git-remote-https?"
    SCHEDULER = rb"crond?|anacron|atd"
    SUPERVISOR = rb"systemd(-executor)?|init|runsv|supervisord|s6-supervise|tini|dumb-init|containerd-shim.*|conmon"
    SERVER = (
        rb"nginx|openresty|apache2?|httpd|lighttpd|caddy|php[\d.]*-(fpm|cgi)[\d.]*|lsphp|uwsgi.*|gunicorn|uvicorn|daphne"
        rb"|flask|manage\.py|puma|unicorn|passenger.*|fcgiwrap|tomcat\d*|jsvc|miniserv\.pl|postgres|postmaster|mysqld"
        rb"|mariadbd|(redis|valkey)-(server|check-rdb)|mongod|memcached|beam\.smp|(vs|pro|pure-)ftpd|smbd|exim4?|dovecot"
        rb"|distccd|unrealircd|named|cupsd|foomatic-rip|omi(server|engine)|dockerd|containerd|kubelet"
    )
    CONTAINER_RUNTIME = rb"runc|crun|youki|runsc"
    LOADER = rb"ld(-linux[\w-]*|-musl[\w-]*|-[\d.]+)?\.so[\d.]*"
    LOGIN_SERVER = rb"sshd(-session|-auth)?|dropbear|login|(in\.)?telnetd"
    PROFILE_HELPER = rb"lesspipe|dircolors|locale(-check)?|groups|id|basename|dirname|tty|tput|mesg|hostname|grep|sed"
    ELEVATOR = rb"sudo|su|doas|pkexec|runuser"
    ACCOUNT_CHECKER = (
        rb"sshd(-session|-auth)?|dropbear|login|sudo|su|doas|runuser|unix_chkpwd|crond?|atd|systemd(-executor|-logind"
        rb"|-userwork)?|polkit-agent-helper-1|accounts-daemon|gdm-session-worker|lightdm|nscd|saslauthd|passwd|chpasswd"
        rb"|(user|group)(add|mod|del)|chage|chfn|chsh|gpasswd|newgrp|crontab"
    )


def runs(facts: Facts, kind: Program) -> bool:
    """Returns whether the process runs a program of this kind, by the name of its executable."""
    return _fits(basename(facts.exe or facts.comm or b""), kind)


def runs_installed(facts: Facts, kind: Program) -> bool:
    """Returns whether it does, and from where only root installs programs. Anyone can choose a name elsewhere."""
    return runs(facts, kind) and (facts.exe is None or place_of(facts.exe, Role.LIBRARY) is not None)


def first_operand(facts: Facts) -> bytes | None:
    """Returns the base name of the first argument that is no option, which for an interpreter is its script."""
    return next((basename(word) for word in (facts.argv or [])[1:] if not word.startswith(b"-")), None)


def is_package_manager(facts: Facts) -> bool:
    """Returns whether it manages packages. An interpreter may stand first, and npm rewrites its arguments into one."""
    words = b" ".join((facts.argv or [])[:3]).split()[:3]
    return any(_fits(basename(word), Program.PACKAGE_MANAGER) for word in (facts.exe or b"", facts.comm or b"", *words))


@lru_cache(maxsize=4096)
def _fits(name: bytes, kind: Program) -> bool:
    return re.fullmatch(kind.value, name) is not None
