"""Writes a scene of commands as auditd with only execve, or Sysmon, would log it.

A scene's lines are commands, each indented below its parent. Before one may stand `uid=`, `euid=`, `cwd=`, `exe=`,
`to=ADDRESS:PORT` for a connection that only Sysmon logs, `exec` to replace the parent, and `orphan` if init has adopted
it. `sudo COMMAND` also starts the command. A line that begins with `@` gives the parent of the commands below it, which
is older than the log: `@ /usr/sbin/apache2 uid=33`. With `auid=` it is in a new session, with `from=` and `failures=`
the log has its sign-in, and `wait=` lets some seconds pass first.
"""

import re
import shlex
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from xml.sax.saxutils import escape

from bench.logs.writer import UNSET, AuditWriter, Task

INTRUDERS_FIRST_PID = 50_000

_USERS = {0: "root", 33: "www-data", 1000: "ann", 1001: "bob"}
_INIT = Task(1, 0, "/usr/lib/systemd/systemd", ("/sbin/init",), uid=0)
_SETTING = re.compile(r"(uid|euid|cwd|exe|to|auid|from|failures|wait)=(.*)|(exec|orphan)")


def scenes(name):
    """Returns the scenes of a file in `staged`, by their headings."""
    parts = Path(__file__).with_name("staged").joinpath(name).read_text().split("\n## ")[1:]
    return dict(part.split("\n", 1) for part in parts)


@dataclass
class Image:
    task: Task
    euid: int
    parent: Task | None = None


class _Log:
    def __init__(self, file):
        self.file, self.audit = file, AuditWriter(self._write, {"execve"})
        self._sessions, self._daemons, self._daemon_pids = count(10), {}, count(600, 7)
        self._ids = ("", "")

    def play(self, scene, pids):
        line = []
        for text in filter(str.strip, scene.splitlines()):
            words, given = shlex.split(text), {}
            if words[0] == "@":
                line = [self._parent(words[1], dict(word.split("=") for word in words[2:]), pids)]
                continue
            while setting := _SETTING.fullmatch(words[0]):
                given[setting[1] or setting[3]] = setting[2]
                words.pop(0)
            del line[(len(text) - len(text.lstrip())) // 2 + 1 :]
            image = self._start(line[-1], words, given | ({"euid": 0} if words[0] == "sudo" else {}), pids)
            if words[0] == "sudo" and not words[1].startswith("-"):
                image = self._start(image, words[1:], {"uid": 0}, pids)
            line.append(image)

    def _parent(self, exe, given, pids):
        self.audit.time += 1000 * int(given.get("wait", 30))
        uid = int(given.get("uid", given.get("auid", 0)))
        task = Task(0, 1, exe, (exe, "main"), given.get("cwd", "/"), uid, UNSET)
        if "auid" not in given:
            task.pid = 1 if exe.endswith("/systemd") else self._daemons.setdefault((exe, uid), next(self._daemon_pids))
            return Image(task, uid)
        task.pid, task.session, task.login_uid = next(pids), next(self._sessions), int(given["auid"])
        if "from" in given:
            for _ in range(int(given.get("failures", 0))):
                self.sign_in(replace(task, pid=next(pids)), given["from"], "failed")
            self.sign_in(task, given["from"], "success")
        return Image(task, uid)

    def _start(self, parent, words, given, pids):
        self.audit.time += 10 if len(words) == 1 and words[0].endswith("sh") else 150
        name = words[0].lstrip("-")
        exe = given.get("exe") or (name if name.startswith("/") else f"/usr/bin/{name}")
        task = replace(parent.task, uid=int(given.get("uid", parent.task.uid)), cwd=given.get("cwd", parent.task.cwd))
        task.exe, task.argv = f"{task.cwd}/{name[2:]}" if name.startswith("./") else exe, tuple(words)
        if "exec" not in given:
            task.pid, task.ppid = next(pids), 1 if "orphan" in given else parent.task.pid
        image = Image(task, int(given.get("euid", task.uid if "uid" in given else parent.euid)))
        image.parent = parent.parent if "exec" in given else _INIT if "orphan" in given else parent.task
        self.start(image)
        if "to" in given:
            self.connect(image, *given["to"].split(":"))
        return image

    def _write(self, text):
        self.file.write(text.replace(*self._ids))

    def sign_in(self, task, address, result):
        pass

    def connect(self, image, address, port):
        pass


class AuditLog(_Log):
    def start(self, image):
        task = image.task
        self._ids = f" euid={task.uid} ", f" euid={image.euid} "
        self.audit.execute(replace(task), task.exe, *task.argv[1:], name=task.argv[0])

    def sign_in(self, task, address, result):
        self.audit.time += 300
        about = f'acct="{_USERS.get(task.login_uid, "svc")}" exe="/usr/sbin/sshd" hostname={address} addr={address}'
        before, ending = f"pid={task.pid} uid=0 auid={UNSET} ses={UNSET}", f"{about} terminal=ssh res={result}'"
        self.audit.records(("USER_AUTH", f"{before} msg='op=PAM:authentication {ending}"))
        if result == "success":
            after = f"pid={task.pid} uid=0 auid={task.login_uid} ses={task.session}"
            self.audit.records(("USER_START", f"{after} msg='op=PAM:session_open {ending}"))


class SysmonLog(_Log):
    def start(self, image):
        task, parent = image.task, image.parent
        self._event(
            1,
            task,
            CommandLine=" ".join(task.argv),
            CurrentDirectory=task.cwd,
            LogonId=task.uid if task.session == UNSET else task.login_uid,
            TerminalSessionId=task.session,
            ParentProcessGuid=self._guid(parent),
            ParentProcessId=parent.pid,
            ParentImage=parent.exe,
            ParentCommandLine=" ".join(parent.argv),
            ParentUser=self._user(parent),
        )

    def connect(self, image, address, port):
        self.audit.time += 5
        ends = {"SourceIp": "10.0.0.5", "SourcePort": image.task.pid, "DestinationIp": address, "DestinationPort": port}
        self._event(3, image.task, Protocol="tcp", Initiated="true", **ends)

    def _guid(self, task):
        return f"{{00000000-0000-0000-{len(' '.join(task.argv)):04x}-{task.pid:012x}}}"

    def _user(self, task):
        return _USERS.get(task.uid, f"svc{task.uid}")

    def _event(self, number, task, **fields):
        at = datetime.fromtimestamp(self.audit.time / 1000, UTC).strftime("%Y-%m-%d %H:%M:%S.%f")[:-3]
        own = {"UtcTime": at, "ProcessGuid": self._guid(task), "ProcessId": task.pid, "Image": task.exe}
        data = (own | {"User": self._user(task)} | fields).items()
        self.file.write(
            f'<Event><System><Provider Name="Linux-Sysmon"/><EventID>{number}</EventID>'
            f'<TimeCreated SystemTime="{at.replace(" ", "T")}Z"/><Computer>web1</Computer></System><EventData>'
            + "".join(f'<Data Name="{name}">{escape(str(value))}</Data>' for name, value in data)
            + "</EventData></Event>\n"
        )


def write_log(path, kind, before="", intrusion="", after=""):
    """Writes ordinary work around an intrusion."""
    ordinary = count(2_000)
    with path.open("w") as file:
        log = kind(file)
        for scene, pids in (before, ordinary), (intrusion, count(INTRUDERS_FIRST_PID)), (after, ordinary):
            log.play(scene, pids)
    return path
