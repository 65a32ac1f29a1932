"""One story in each format: sh 100 runs curl 200, which fetches /tmp/tool from 192.0.2.7:443; then 201 runs it.

Process 300 has nothing to do with it.
"""

import json
from base64 import b64encode
from xml.sax.saxutils import escape

from backtrail_ingest.logs.file_parser import FileParser
from backtrail_ingest.logs.formats.base import LogFile
from bench.logs.writer import AuditWriter, Task

EPOCH = 1_768_991_640
CURL = ["curl", "-o", "tool", "a b"]


def jsonl(documents):
    return "".join(json.dumps(document) + "\n" for document in documents)


def iso(second):
    return f"2026-01-21T10:34:{second:02}.000Z"


def audit():
    lines = []
    log, shell = AuditWriter(lines.append), Task(100, exe="/bin/sh", cwd="/tmp")
    curl = log.spawn(shell, 200, "/usr/bin/curl", *CURL[1:])
    log.connect(curl, 3, "192.0.2.7", 443)
    log.open(curl, "tool", 4, 0x241)
    log.spawn(shell, 201, "/tmp/tool")
    log.spawn(Task(50), 300, "/usr/bin/id")
    return "".join(lines)


# Second, pid, parent, program, call, result, arguments, command line, and a path with its inode and role.
AUDITED = [
    (1, 200, 100, "/usr/bin/curl", "execve", 0, [0, 0, 0, 0], CURL, ("/usr/bin/curl", 5, "NORMAL")),
    (2, 200, 100, "/usr/bin/curl", "connect", -115, [3, 0, 16, 0], None, None),
    (3, 200, 100, "/usr/bin/curl", "openat", 4, [0xFFFFFF9C, 0, 0x241, 0], None, ("tool", 9, "CREATE")),
    (4, 201, 100, "/tmp/tool", "execve", 0, [0, 0, 0, 0], ["tool"], ("./tool", 9, "NORMAL")),
    (5, 300, 50, "/usr/bin/id", "execve", 0, [0, 0, 0, 0], ["id"], ("/usr/bin/id", 6, "NORMAL")),
]


def laurel():
    def event(second, pid, ppid, exe, call, result, args, argv, path):
        syscall = {"arch": "0xc00000b7", "syscall": {"execve": 221, "connect": 203, "openat": 56}[call]}
        syscall |= {"success": "no" if result < 0 else "yes", "exit": result, "ppid": ppid, "pid": pid, "uid": 1000}
        syscall |= {"exe": exe, "UID": "bob", "ARGV": list(map(hex, args)), "PPID": {"exe": "/bin/sh", "ppid": 1}}
        document = {"ID": f"{EPOCH + second}.000:{second}", "NODE": "web1", "SYSCALL": syscall, "CWD": {"cwd": "/tmp"}}
        if argv:
            document["EXECVE"] = {"argc": len(argv), "ARGV": [argument.replace(" ", "%20") for argument in argv]}
        if not path:
            return document | {"SOCKADDR": [{"saddr": "%02%00%01%bb%c0%00%02%07%00%00%00%00%00%00%00%00"}]}
        item = {"item": 0, "name": path[0], "inode": path[1], "dev": "08:01", "mode": "0o100755", "nametype": path[2]}
        return document | {"PATH": [item]}

    return jsonl(event(*row) for row in AUDITED)


def auditbeat(version=8):
    def event(second, pid, ppid, exe, call, result, args, argv, path):
        data = {"syscall": call, "arch": "x86_64", "exit": "EINPROGRESS" if result < 0 else str(result)}
        data |= {f"a{index}": f"{value:x}" for index, value in enumerate(args)}
        auditd = {"sequence": second, "result": "fail" if result < 0 else "success", "session": "3", "data": data}
        if path:
            item = {"name": path[0], "inode": str(path[1]), "dev": "08:01", "mode": "0100755", "nametype": path[2]}
            auditd["paths"] = [item]
        else:
            data["socket"] = {"family": "ipv4", "addr": "192.0.2.7", "port": "443"}
        if version == 6:
            process = {"pid": str(pid), "ppid": str(ppid), "exe": exe, "cwd": "/tmp", "args": argv}
            rest = {"user": {"uid": "1000", "name_map": {"uid": "bob"}}, "beat": {"hostname": "web1"}}
        else:
            process = {
                "pid": pid,
                "parent": {"pid": ppid},
                "executable": exe,
                "working_directory": "/tmp",
                "args": argv,
            }
            rest = {"user": {"id": "1000", "name": "bob"}, "host": {"name": "web1"}}
        return {"@timestamp": iso(second), "auditd": auditd, "process": process, **rest}

    return jsonl(event(*row) for row in AUDITED)


def sysmon_events():
    def start(pid, ppid, image, command):
        parent = {"ParentProcessId": ppid, "ParentImage": "/bin/sh", "ParentCommandLine": "sh -i"}
        return 1, {
            "ProcessId": pid,
            "Image": image,
            "CommandLine": command,
            "CurrentDirectory": "/tmp",
            "User": "bob",
        } | parent

    ends = {"SourceIp": "10.0.0.5", "SourcePort": 40000, "DestinationIp": "192.0.2.7", "DestinationPort": 443}
    events = [
        start(200, 100, "/usr/bin/curl", "curl -o tool a b"),
        (3, {"ProcessId": 200, "Image": "curl", "User": "-", "Protocol": "tcp", "Initiated": "true"} | ends),
        (5, {"ProcessId": 200, "Image": "/usr/bin/curl"}),  # of a thread
        (11, {"ProcessId": 200, "Image": "/usr/bin/curl", "TargetFilename": "/tmp/tool"}),
        start(201, 100, "/tmp/tool", "./tool <&3"),
        start(300, 50, "/usr/bin/id", "id"),
    ]
    return [(kind, {"UtcTime": f"2026-01-21 10:34:0{second}.000"} | data) for second, (kind, data) in enumerate(events)]


def sysmon_xml():
    return [
        f'<Event><System><Provider Name="Linux-Sysmon"/><EventID>{kind}</EventID><Computer>web1</Computer></System>'
        + "<EventData>"
        + "".join(f'<Data Name="{key}">{escape(str(value))}</Data>' for key, value in data.items())
        + "</EventData></Event>"
        for kind, data in sysmon_events()
    ]


def tetragon():
    def process(pid, ppid, second, binary, arguments=""):
        parent = b64encode(b"web1:1:%d" % ppid).decode()
        own = {
            "pid": pid,
            "uid": 1000,
            "cwd": "/tmp",
            "binary": binary,
            "arguments": arguments,
            "flags": "execve clone",
        }
        return own | {"start_time": iso(second), "parent_exec_id": parent}

    def event(second, kind, own, parent, **fields):
        return {kind: {"process": own, "parent": parent, **fields}, "node_name": "web1", "time": iso(second)}

    shell, curl = process(100, 1, 0, "/bin/sh"), process(200, 100, 1, "/usr/bin/curl", '-o tool "a b"')
    sock = {"protocol": "IPPROTO_TCP", "saddr": "10.0.0.5", "sport": 40000, "daddr": "192.0.2.7", "dport": 443}
    written = [{"file_arg": {"path": "/tmp/tool"}}, {"int_arg": 2}]
    return jsonl(
        [
            event(2, "process_kprobe", curl, shell, function_name="tcp_connect", args=[{"sock_arg": sock}]),
            event(1, "process_exec", curl, shell),
            event(3, "process_kprobe", curl, shell, function_name="security_file_permission", args=written),
            event(4, "process_exit", curl, shell, status=7),
            event(5, "process_exec", process(201, 100, 5, "./tool"), shell),
            event(6, "process_exec", process(300, 50, 6, "/usr/bin/id"), process(50, 1, 0, "/usr/sbin/cron")),
        ]
    )


PEER = {"sa_family": "AF_INET", "sin_addr": "192.0.2.7", "sin_port": "443"}
TRACED = [
    (200, 100, "execve", 0, {"pathname": "/bin/curl", "argv": CURL}),
    (200, 100, "sched_process_exec", 0, {"pathname": "/usr/bin/curl", "argv": CURL, "pwd": "/tmp"}),
    (200, 100, "security_socket_connect", 0, {"sockfd": 3, "type": "SOCK_STREAM", "remote_addr": PEER}),
    (
        200,
        100,
        "security_file_open",
        0,
        {"pathname": "/tmp/tool", "flags": "O_WRONLY|O_CREAT|O_TRUNC", "dev": 8, "inode": 9},
    ),
    (200, 100, "openat", 4, {"dirfd": -100, "pathname": "tool", "flags": 0x241}),
    (201, 100, "sched_process_exec", 0, {"pathname": "/tmp/tool", "argv": ["tool"], "dev": 8, "inode": 9}),
    (300, 50, "sched_process_exec", 0, {"pathname": "/usr/bin/id", "argv": ["id"]}),
]


def tracee_flat():
    return jsonl(
        {
            "timestamp": (EPOCH + second) * 10**9,
            "processId": 7,
            "hostProcessId": pid,
            "hostThreadId": pid,
            "hostParentProcessId": ppid,
            "userId": 1000,
            **({"hostName": "web1"} if pid == 300 else {"hostName": "0123456789ab", "containerId": "0123456789ab"}),
            "eventName": name,
            "returnValue": result,
            "args": [{"name": key, "type": "int", "value": value} for key, value in args.items()],
        }
        for second, (pid, ppid, name, result, args) in enumerate(TRACED)
    )


def tracee_v1beta1():
    def typed(value):
        kind = {str: "str", int: "int32", list: "str_array", dict: "sockaddr"}[type(value)]
        return {kind: {"value": value} if kind == "str_array" else value}

    def workload(pid, ppid):
        own = {"host_pid": pid, "pid": {"value": pid}, "real_user": {"id": 1000}, "thread": {"host_tid": pid}}
        return {"process": own | {"ancestors": [{"host_pid": ppid}]}}

    return jsonl(
        {
            "timestamp": iso(second) if second % 2 else {"seconds": str(EPOCH + second)},
            "name": name,
            "workload": workload(pid, ppid),
            "data": [{"name": key, **typed(value)} for key, value in (args | {"returnValue": result}).items()],
        }
        for second, (pid, ppid, name, result, args) in enumerate(TRACED)
    )


def sysdig(research=True):
    def started(pid, ppid, exe, args):
        return f"exe={exe} args={args} tid={pid}(x) pid={pid}(x) ptid={ppid}(sh) cwd=/tmp fdlimit=1024 uid=1000(bob)"

    tuple_ = "10.0.0.5:40000->192.0.2.7:443"
    calls = [
        (100, "/bin/sh", "clone", "", f"res=200(sh) {started(100, 1, 'sh', '')} flags=0"),
        (200, "/usr/bin/curl", "execve", "filename=/usr/bin/curl", f"res=0 {started(200, 100, 'curl', '-o.tool.')}"),
        (200, "/usr/bin/curl", "connect", "fd=3(<4>)", f"res=-115(EINPROGRESS) tuple={tuple_}"),
        (200, "/usr/bin/curl", "read", f"fd=3(<4t>{tuple_}) size=9", "res=9 data=a fd=9(<f>/x) latency=1 exepath=/x"),
        (200, "/usr/bin/curl", "write", "fd=4(<f>/tmp/tool) size=9", "res=9 data=........."),
        (201, "/tmp/tool", "execve", "filename=./tool(/tmp/tool)", f"res=0 {started(201, 100, './tool', '')}"),
        (300, "/usr/bin/id", "execve", "filename=/usr/bin/id", f"res=0 {started(300, 50, 'id', '')}"),
    ]
    lines = []
    for second, (pid, exe, name, entered, returned) in enumerate(calls):
        for direction, args, late in ((">", entered, 0), ("<", returned, 500)):
            if research:
                exepath = "/bin/sh" if name == "execve" and not late else exe
                lines.append(
                    f"{len(lines)} {EPOCH + second}.{late:09} 1 my name ({pid}) {direction} {name} cwd=/tmp/ {args} "
                    f"latency={late} exepath={exepath}\n"
                )
            else:
                lines.append(f"{len(lines)} 10:34:0{second}.{late:09} 1 my name ({pid}) {direction} {name} {args} \n")
    return "".join(lines)


EXAMPLES = {
    "audit": audit(),
    "audit in journald": jsonl({"MESSAGE": line, "_HOSTNAME": "web1"} for line in audit().splitlines()),
    "laurel": laurel(),
    "laurel in syslog": "".join(f"Jan 21 10:34:00 web1 laurel: @cee: {line}\n" for line in laurel().splitlines()),
    "auditbeat 6": auditbeat(6),
    "auditbeat": auditbeat(),
    "auditbeat in elasticsearch": jsonl({"_source": json.loads(line)} for line in auditbeat().splitlines()),
    "sysmon in syslog": "".join(f"Jan 21 10:34:00 web1 sysmon: {xml}\n" for xml in sysmon_xml()),
    "sysmon in sentinel": jsonl({"Computer": "web1", "SyslogMessage": xml} for xml in sysmon_xml()),
    "sysmon in elastic": jsonl({"winlog": {"event_id": kind, "event_data": data}} for kind, data in sysmon_events()),
    "tetragon": tetragon(),
    "tetragon indented": "".join(json.dumps(json.loads(line), indent=2) + "\n" for line in tetragon().splitlines()),
    "tetragon in an array": json.dumps([json.loads(line) for line in tetragon().splitlines()], indent=2) + "\n",
    "tracee": tracee_flat(),
    "tracee in one line": json.dumps([json.loads(line) for line in tracee_flat().splitlines()]) + "\n",
    "tracee v1beta1": tracee_v1beta1(),
    "sysdig": sysdig(research=False),
    "sysdig for research": sysdig(),
}


def parsed(blocks, options, report):
    return FileParser(LogFile("log", "log"), options, report).read_all(blocks)
