"""The places in a Linux file system that have a meaning, with their ATT&CK techniques.

In a pattern, `*` stands for any part of one name, `{a,b}` for alternatives, and a final `/` for all that lies below a
folder. A pattern holds below any folder, since that may be a home, a mount or a container's root. Only the rooted
patterns of system files, which would otherwise claim every `bin` and `lib`, hold below the usual roots alone.
"""

import re
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple


class Role(StrEnum):
    PERSISTENCE = "persistence"  # a change to it outlasts the process that made it
    SECRET = "secret"
    LOG = "log"
    USUAL_LOG = "usual log"  # it was there, whatever a command line that writes it leaves open
    STATE = "state"  # unrelated programs keep it up to date as they run
    DEVICE = "device"  # no file on a disk
    LOCALE = "locale"
    LIBRARY = "library"
    CONFIGURATION = "configuration"  # nearly every program reads it
    SCRATCH = "scratch"  # anyone may write there


class Place(NamedTuple):
    role: Role
    patterns: str  # separated by spaces
    meaning: str
    technique: str | None = None
    keepers: str = ""  # the programs that make it for their own use, separated by spaces


_PERSISTENCE = [
    (
        "/etc/{crontab,anacrontab} /etc/cron.{d,hourly,daily,weekly,monthly,yearly}/ /etc/{crontabs,periodic}/",
        "cron runs it",
        "T1053.003",
    ),
    ("/var/spool/cron/{atjobs,atspool}{,/} /var/spool/at/", "at runs it", "T1053.002"),
    ("/var/spool/cron/", "cron runs it", "T1053.003"),
    ("systemd/{system,user}/*.timer systemd/{system,user}/*/*.timer", "systemd runs it on a timer", "T1053.006"),
    ("systemd/{system,user,system.control,system-generators,user-generators}/", "systemd reads it", "T1543.002"),
    ("authorized_keys{,2} .ssh/rc /etc/ssh/sshrc", "it lets someone log in", "T1098.004"),
    ("/etc/ssh/sshd_config /etc/ssh/sshd_config.d/ .{rhosts,shosts}", "it decides who may log in", "T1556"),
    ("/etc/{passwd,shadow,group,gshadow}", "it lists the accounts", "T1136.001"),
    ("/etc/{sudoers,doas.conf} /etc/sudoers.d/ polkit-1/rules.d/", "it grants root's rights", "T1548.003"),
    ("/etc/pam.d/ /etc/pam.conf security/pam_*.so", "every sign-in uses it", "T1556.003"),
    ("/etc/ld.so.{preload,conf} /etc/ld.so.conf.d/ /etc/environment", "every program loads what it names", "T1574.006"),
    (
        ".{bashrc,bash_profile,bash_login,bash_logout,bash_aliases,profile,zshrc,zshenv,zprofile,zlogin,cshrc} "
        "fish/config.fish /etc/{profile,bashrc,bash.bashrc} /etc/{profile.d,zsh,bash_completion.d}/",
        "shells run it",
        "T1546.004",
    ),
    ("/etc/update-motd.d/", "it runs at each login", "T1037"),
    ("/etc/{rc.local,inittab} /etc/{rc*.d,init.d,init,local.d}/", "it runs at boot", "T1037.004"),
    (".config/autostart/ /etc/xdg/autostart/", "the desktop starts it", "T1547.013"),
    ("udev/rules.d/", "it runs when a device appears", "T1546.017"),
    (
        "/etc/modules /etc/{modules-load.d,modprobe.d}/ /lib/modules/*/{kernel,extra,updates}/ /lib/modules/*/*.ko",
        "the kernel loads it",
        "T1547.006",
    ),
    ("/etc/apt/apt.conf.d/ /etc/{yum/pluginconf.d,dnf/plugins}/", "the package manager runs it", "T1546.016"),
    ("{site,dist}-packages/*.pth {sitecustomize,usercustomize}.py", "Python runs it as it starts", "T1546"),
    (".git/hooks/{pre-commit,post-commit,pre-push,post-checkout,post-merge}", "git runs it", "T1546"),
    ("/etc/{NetworkManager/dispatcher.d,network/if-up.d,xinetd.d}/", "the network starts it", "T1546"),
    ("/etc/kubernetes/manifests/", "the kubelet runs it", "T1543.005"),
    ("/proc/sys/kernel/{core_pattern,modprobe} release_agent uevent_helper", "the kernel runs what it names", "T1611"),
]

_SECRETS = [
    ("/etc/{shadow,gshadow}{,-} /etc/security/opasswd", "it holds password hashes", "T1003.008"),
    (
        ".ssh/id_* id_{rsa,dsa,ecdsa,ed25519} ssh_host_*_key *.{key,p12,pfx,jks,ppk} privkey*.pem .gnupg/ ssl/private/",
        "it holds a private key",
        "T1552.004",
    ),
    ("*.{keytab,kdbx} krb5cc_* .password-store/ keyrings/*.keyring", "it holds credentials", "T1555"),
    (
        ".{netrc,pgpass,npmrc,pypirc,env,my.cnf,git-credentials,htpasswd,s3cfg,vault-token} .{aws,azure}/ gcloud/ "
        ".kube/config .docker/config.json /etc/kubernetes/admin.conf /etc/mysql/debian.cnf wp-config.php secret{,s}/ "
        "{,*.,*_,*-}{secret,credential,password,token,apikey,api_key}{,s}{,.*,_*,-*}",
        "it holds credentials",
        "T1552.001",
    ),
]

_AT_COUNTER = "/var/spool/{cron/atjobs,at}/.SEQ"
_SIGN_IN = "sshd* login sudo su runuser cron* systemd* dash run-parts"

_STATE = [
    (".viminfo{,.tmp} .*.sw{p,o,x} .selected_editor .nano/ nano/search_history", "vi* nano select-editor"),
    (".lesshst{,Q}", "less"),
    (".wget-hsts", "wget"),
    (_AT_COUNTER, "at"),
    (".ssh/known_hosts{,.*}", "ssh"),
    ("__pycache__{,/}", "python*"),
    ("/etc/{passwd,shadow,group,gshadow,subuid,subgid}{-,.lock} /etc/.pwd.lock", "user* group* *passwd chage chfn"),
    (".sudo_as_admin_successful motd.legal-displayed /run/{sudo,motd.*,faillock}{,/} /var/lib/sudo/", _SIGN_IN),
    ("/run/systemd/{sessions,users,units,transient}{,/} /var/lib/systemd/", "systemd*"),
    (
        "/var/lib/dpkg/{status*,available*,lock*,info/format*} /var/lib/dpkg/{updates,triggers}/ /etc/ld.so.cache* "
        "/var/lib/{apt,rpm,dnf,yum}/ /var/cache/apt/*.bin* /var/cache/{ldconfig,debconf,man}/",
        "apt* dpkg* http* store rpm dnf* yum python* perl ldconfig* mandb",
    ),
    ("/dev/log /run/{systemd/journal,systemd/userdb,nscd,dbus}/ /run/systemd/notify *.{pid,lock}", ""),
]

_USUAL_LOGS = (
    "/var/log/{auth.log,secure,syslog,messages,kern.log,daemon.log,cron,maillog,dpkg.log,faillog}{,.*,-*} "
    "/var/log/{audit,journal,apache2,httpd,nginx}/ {access,error}{.,_}log {utmp,wtmp,btmp,lastlog} .*sh_history"
)
_LOCALES = "/usr/{lib,share}/{locale,zoneinfo,i18n,terminfo}/ gconv/ /etc/{localtime,locale*,timezone}"
_LIBRARIES = (
    "*.so *.so.{0,1,2,3,4,5,6,7,8,9}* /{,usr/,usr/local/}{bin,sbin,lib,lib32,lib64,libexec}/ {site,dist}-packages/ "
    "__pycache__/"
)
_CONFIGURATION = (
    "/usr/{share,include}/ /{,var/}run/ /etc/{passwd,group,services,protocols,environment,inputrc,os-release,"
    "machine-id,magic,mtab,wgetrc,nanorc,sudoers,sudo.conf,login.defs,shells,motd} "
    "/etc/{ld.so.c,nsswitch,host,resolv,gai.,mime.,profile,bash}* /etc/{ssl,pki,pam.d,security,default,selinux,python*,"
    "alternatives,gnutls,gcrypt,gss,vim,terminfo,fonts,apt,dpkg,profile.d,sudoers.d,update-motd.d,bash*}/ "
    "/etc/ssh/{ssh_config*,ssh_host_*,moduli} .ssh/{authorized_keys,known_hosts} "
    ".{bashrc,bash_profile,bash_logout,bash_history,profile,zshrc,inputrc,vimrc,nanorc,curlrc,pam_environment}"
)
_DEVICES = (
    "/{proc,sys}/ /dev/{null,zero,full,*random,tty*,console,ptmx,std{in,out,err},kmsg,log,fuse} /dev/{pts,fd,tcp,udp}/"
)

PLACES = [
    *(Place(Role.PERSISTENCE, *row) for row in _PERSISTENCE),
    *(Place(Role.SECRET, *row) for row in _SECRETS),
    Place(Role.LOG, ".*_history .history", "it is a shell's history", "T1070.003", "bash zsh python* mysql psql"),
    Place(
        Role.LOG,
        "/var/log/ /run/log/ {utmp,wtmp,btmp,lastlog}",
        "it is one of the system's logs",
        "T1070.002",
        "*syslog* logrotate auditd apt* dpkg systemd* sshd* user{add,mod}",
    ),
    Place(Role.LOG, "*.log *.log.* *_log", "it is a log"),
    Place(Role.USUAL_LOG, _USUAL_LOGS, "every host of its kind has this log"),
    *(Place(Role.STATE, paths, "programs keep their state there", None, keepers) for paths, keepers in _STATE),
    Place(Role.DEVICE, _DEVICES, "the kernel provides it"),
    Place(Role.LOCALE, _LOCALES, "it describes a language, a time zone or a terminal"),
    Place(Role.LIBRARY, _LIBRARIES, "it is an installed program or library"),
    Place(Role.CONFIGURATION, _CONFIGURATION, "it configures the system"),
    Place(Role.SCRATCH, "/{tmp,var/tmp,dev/shm,run/shm,dev/mqueue,run/lock,var/lock}/", "anyone may write there"),
]

_EXCEPTIONS = {
    Role.PERSISTENCE: f"/usr/share/doc/ /usr/src/ {_AT_COUNTER}",
    Role.SECRET: "*.{pub,h,c,py,pyc,js,ts,go,rs,java,class,so,html,css,md,mo} /usr/{share,include,lib,lib64,bin,sbin}/ "
    "{site,dist}-packages/ node_modules/ /etc/pam.d/ /proc/sys/",
    Role.CONFIGURATION: "/{,var/}run/{secrets,shm,lock,user}/",
}

_ANYWHERE = frozenset({Role.PERSISTENCE, Role.SECRET, Role.LOG, Role.USUAL_LOG, Role.STATE})
_USUAL_ROOT = re.compile(
    rb"/proc/[^/]+(/task/\d+)?/root(?=/)|/(host|hostfs|rootfs|sysroot|newroot)(?=/)|/snap/core\d*/\w+(?=/)"
    rb"|/(var/lib|run)/.*?/(merged|diff|rootfs|\d+/fs)(?=/)|/mnt(/[^/]+)??(?=/(usr|etc|lib|bin|sbin|tmp|dev)/)"
)
_WILDCARDS = {"*": "[^/]*", "{": "(?:", ",": "|", "}": ")"}


def _compile(patterns: str, *, anywhere: bool) -> re.Pattern[bytes]:
    def expression(pattern: str) -> str:
        start = "/" if not pattern.startswith("/") else "" if anywhere else "^"
        return start + "".join(_WILDCARDS.get(char) or re.escape(char) for char in pattern) + r"(?:(?<=/)|\Z)"

    return re.compile("|".join(map(expression, patterns.split())).encode())


@lru_cache
def _expressions(role: Role) -> tuple[list[tuple[re.Pattern[bytes], Place]], re.Pattern[bytes] | None]:
    anywhere = role in _ANYWHERE
    places = [(_compile(place.patterns, anywhere=anywhere), place) for place in PLACES if place.role is role]
    return places, _compile(_EXCEPTIONS[role], anywhere=anywhere) if role in _EXCEPTIONS else None


@lru_cache(maxsize=65_536)
def place_of(path: bytes, role: Role) -> Place | None:
    """Returns the first place with this role in which the path lies."""
    places, exceptions = _expressions(role)
    if role not in _ANYWHERE and (root := _USUAL_ROOT.match(path)):
        path = path[root.end() :]
    place = next((place for expression, place in places if expression.search(path)), None)
    return None if place and exceptions and exceptions.search(path) else place


@lru_cache(maxsize=4096)
def is_keeper(place: Place, program: bytes) -> bool:
    """Returns whether the program with this path makes the place's files for its own use."""
    return bool(place.keepers and _compile(place.keepers, anywhere=True).search(b"/" + program))
