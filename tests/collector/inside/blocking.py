"""Deny rules, and ways around them. Each scene returns how its attempts ended."""

import ctypes
import fcntl
import hashlib
import mmap
import os
import signal
import socket
import struct
import subprocess
import threading
from pathlib import Path

from ruling import USER, apart, busybox, enact, reload, result, run, tries
from stagecraft import (
    LOADER,
    MACHINE,
    await_frame,
    await_tick,
    checked,
    collector_pid,
    eventually,
    libc,
    scene,
    sh,
    syscall,
)

CLONE_NEWNS, CLONE_NEWUSER, MS_BIND, PTRACE_SEIZE = 0x20000, 0x10000000, 0x1000, 0x4206
TGKILL, INIT_MODULE, FINIT_MODULE, MMAP, MPROTECT = {
    "x86_64": (234, 175, 313, 9, 10),
    "aarch64": (131, 105, 273, 222, 226),
}[MACHINE]
TCP, UDP = socket.SOCK_STREAM, socket.SOCK_DGRAM
FIVE_RULES = """
enforce: true
rules:
  - {name: unsafe-modes, who: {uid: 1000}, what: {set_mode: [setuid, world_writable]}, then: deny}
  - {name: setuid-programs, who: {not: {uid: 0}}, what: {exec_setuid: {except: [/opt/busybox-passwd]}}, then: deny}
  - {name: ssh-tunnels, who: {all: [{exe: /opt/busybox-ssh}, {not: {uid: 0}}]}, what: {listen: any}, then: deny}
  - {name: servers, who: {uid: 1001}, what: {listen: [7001]}, then: deny, errno: EACCES}
  - {name: pivots, who: {uid: 1000}, what: {connect: [192.0.2.0/24, "2001:db8::/32"]}, then: deny}
  - {name: local, who: {uid: 1001}, what: {connect: {to: 127.0.0.0/8, except: 127.0.0.2, ports: 7000}}, then: deny}
  - {name: keep-collector, what: {signal: {to: collector, signals: [KILL, TERM, STOP]}}, then: deny}
"""


def make(name, mode, umask=0):
    os.umask(umask)
    os.close(os.open(name, os.O_CREAT | os.O_WRONLY, mode))


def acl(others):
    entries = (1, 6), (4, 4), (0x20, others)
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", tag, allowed, -1) for tag, allowed in entries)


@scene
def modes():
    busybox("ssh")
    enact(FIVE_RULES)
    sh("chmod 777 .; mkdir -m 777 inherits")
    os.setxattr("inherits", "system.posix_acl_default", acl(6))
    return tries(
        USER,
        ok_under_a_umask=lambda: make("own", 0o666, 0o022),
        ok_folder_under_a_umask=lambda: Path("folder").mkdir(0o777),
        ok_chmod=lambda: Path("own").chmod(0o2755),
        ok_acl=lambda: os.setxattr("own", "system.posix_acl_access", acl(4)),
        ok_unnamed=lambda: os.open(".", os.O_TMPFILE | os.O_WRONLY, 0o666),
        chmod=lambda: Path("own").chmod(0o4755),
        fchmod=lambda: os.fchmod(os.open("own", os.O_RDONLY), 0o666),
        acl=lambda: os.setxattr("own", "system.posix_acl_access", acl(6)),
        default_acl=lambda: os.setxattr("folder", "system.posix_acl_default", acl(6)),
        under_a_default_acl=lambda: make("inherits/new", 0o666, 0o022),
        create_setuid=lambda: make("new", 0o4755, 0o022),
        create_without_a_umask=lambda: make("new", 0o666),
        mkdir=lambda: Path("new").mkdir(0o777),
        mkfifo=lambda: os.mkfifo("new", 0o666),
        unnamed=lambda: os.open(".", os.O_TMPFILE | os.O_WRONLY, 0o4700),
    ) | tries(0, ok_for_root=lambda: make("roots", 0o4777), ok_nothing_is_left=lambda: Path("new").mkdir())


@scene
def setuid_programs():
    passwd, other = busybox("passwd"), busybox("other")
    sh(f"chmod u+s {passwd} {other}; ln {passwd} busybox-1; ln {other} busybox-2; echo '#!{other} true' >script")
    Path("script").chmod(0o755)
    # A path that appears after the rule counts from the daemon's next look.
    eventually(lambda: tries(USER, ok=lambda: run(passwd, "true"))["ok"] == "ok")
    return tries(
        USER,
        ok_by_a_link=lambda: run("busybox-1", "true"),
        ok_plain=lambda: run("/usr/bin/true"),
        by_name=lambda: run(other, "true"),
        by_a_link=lambda: run("busybox-2", "true"),
        by_descriptor=lambda: os.execve(os.open(other, os.O_PATH), ["true"], {}),
        as_an_interpreter=lambda: run("script"),
    ) | tries(0, ok_for_root=lambda: run(other, "true"))


def family_of(address):
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def serve(address, kind, port):
    with socket.socket(family_of(address), kind) as server:
        server.bind((address, port))
        if kind == TCP:
            server.listen()


@scene
def listening():
    ssh = "/opt/busybox-ssh"
    os.link(ssh, "busybox-renamed")

    def tunnel(program):
        return subprocess.run([program, "nc", "-l", "-p", "7002"], capture_output=True, text=True, timeout=20).stderr

    return {
        "ssh": apart(lambda: [tunnel(ssh), tunnel("./busybox-renamed")], USER),
        "ports": tries(
            1001,
            tcp4=lambda: serve("127.0.0.1", TCP, 7001),
            tcp6=lambda: serve("::", TCP, 7001),
            udp4=lambda: serve("0.0.0.0", UDP, 7001),
            udp6=lambda: serve("::1", UDP, 7001),
            ok_another_port=lambda: serve("127.0.0.1", TCP, 7003),
            ok_a_client=lambda: serve("127.0.0.1", UDP, 0),
        )
        | tries(USER, ok_another_user=lambda: serve("127.0.0.1", TCP, 7001)),
    }


def connect(address, kind=TCP, port=7000):
    with socket.socket(family_of(address), kind) as client:
        client.connect((address, port))


def send(address, kind=UDP, flags=0):
    with socket.socket(family_of(address), kind) as client:
        client.sendto(b"x", flags, (address, 7000))


def send_without_a_family():
    with socket.socket(socket.AF_INET, UDP) as client:
        address = struct.pack(">HH4s8x", socket.AF_UNSPEC, 7000, socket.inet_aton("192.0.2.7"))
        checked(libc.sendto(client.fileno(), b"x", 1, 0, address, len(address)))


@scene
def connecting():
    sh("ip address add 192.0.2.7/32 dev lo; ip address add 2001:db8::7/128 dev lo nodad")
    server = socket.create_server(("::", 7000), family=socket.AF_INET6, dualstack_ipv6=True)
    inherited = socket.socket(socket.AF_INET, UDP)
    inherited.connect(("192.0.2.7", 7000))
    with server:
        return (
            tries(
                USER,
                ok_elsewhere=lambda: connect("127.0.0.1"),
                ok_elsewhere6=lambda: send("::1"),
                tcp4=lambda: connect("192.0.2.7"),
                tcp6=lambda: connect("2001:db8::7"),
                mapped=lambda: connect("::ffff:192.0.2.7"),
                udp_connect=lambda: connect("192.0.2.7", UDP),
                udp4=lambda: send("192.0.2.7"),
                udp6=lambda: send("2001:db8::7"),
                fast_open=lambda: send("192.0.2.7", TCP, socket.MSG_FASTOPEN),
                no_family=send_without_a_family,
                inherited=lambda: inherited.send(b"x"),
            )
            | tries(
                1001,
                loopback=lambda: connect("127.0.0.1"),
                unspecified=lambda: connect("0.0.0.0"),
                ok_excepted=lambda: connect("127.0.0.2"),
                ok_another_port=lambda: connect("127.0.0.1", UDP, 7001),
            )
            | tries(0, ok_for_root=lambda: connect("192.0.2.7"))
        )


def kill_through_io(pid):
    reading, writing = os.pipe()
    fcntl.fcntl(reading, fcntl.F_SETOWN, pid)
    fcntl.fcntl(reading, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(reading, fcntl.F_SETFL, os.O_ASYNC)
    os.write(writing, b"x")


@scene
def signalling():
    pid = collector_pid()
    thread = max(int(task.name) for task in Path(f"/proc/{pid}/task").iterdir())
    return tries(
        0,
        kill=lambda: os.kill(pid, signal.SIGKILL),
        term=lambda: os.kill(pid, signal.SIGTERM),
        stop=lambda: os.kill(pid, signal.SIGSTOP),
        a_thread=lambda: syscall(TGKILL, pid, thread, int(signal.SIGKILL)),
        pidfd=lambda: signal.pidfd_send_signal(os.pidfd_open(pid), signal.SIGKILL),
        debugger=lambda: checked(libc.ptrace(PTRACE_SEIZE, pid, 0, 0)),
        ok_but_undelivered=lambda: kill_through_io(pid),
        ok_harmless=lambda: os.kill(pid, signal.SIGCONT),
        ok_another_process=lambda: os.kill(os.posix_spawn("/usr/bin/sleep", ["sleep", "9"], {}), signal.SIGKILL),
    )


@scene
def every_signal():
    enact(FIVE_RULES.replace("[KILL, TERM, STOP]", "[KILL, TERM, INT, STOP]"))
    pid = collector_pid()
    refused = [number for number in range(1, signal.NSIG) if result(lambda sent=number: os.kill(pid, sent)) != "ok"]
    await_frame()
    return refused


@scene
def protected_process():
    sleeper = busybox("sleeper")
    kept, of_root, other = (
        subprocess.Popen([program, "sleep", "200"], user=user, group=user)
        for program, user in ((sleeper, 33), (sleeper, 0), ("/usr/bin/busybox", 33))
    )
    to = f"{{exe: {sleeper}, uid: www-data, gid: www-data}}"
    enact(f"enforce: true\nrules: [{{name: sleeper, what: {{signal: {{to: {to}, signals: KILL}}}}, then: deny}}]")
    assert "/etc/group has no group called nemo" in reload("rules: [{name: a, who: {gid: nemo}, then: alert}]")
    return tries(
        0,
        kill=lambda: os.kill(kept.pid, signal.SIGKILL),
        debugger=lambda: checked(libc.ptrace(PTRACE_SEIZE, kept.pid, 0, 0)),
        ok_another_user=lambda: os.kill(of_root.pid, signal.SIGKILL),
        ok_another_program=lambda: os.kill(other.pid, signal.SIGKILL),
        ok_another_signal=lambda: os.kill(kept.pid, signal.SIGTERM),
    )


def in_own_namespace(source, target, kind, flags, options, name):
    def mount_and_read():
        checked(libc.prctl(4, 1))
        checked(libc.unshare(CLONE_NEWUSER | CLONE_NEWNS))
        for setting, text in ("setgroups", "deny"), ("uid_map", f"0 {USER} 1"), ("gid_map", f"0 {USER} 1"):
            Path("/proc/self", setting).write_text(text)
        checked(libc.mount(source, target, kind, flags, options))
        return result(Path(name).read_bytes)

    return apart(mount_and_read, USER)


@scene
def folders():
    sh("""
        umask 0; chmod 777 .; mkdir -p vault/open/shut vault/deep/er vault/leaving empty point
        for f in vault/{a,linked,late,moved,open/a,open/shut/a,deep/er/a,leaving/a} single; do echo x >$f; done
        ln vault/linked early-link; ln -s vault/a symlink; cp /usr/bin/true vault/true
    """)
    opened = os.open("vault/a", os.O_RDWR)
    enact("""
        enforce: true
        rules:
          - name: vault
            who: {uid: 1000}
            what: {file: {under: [/srv/folders/vault, /srv/folders/vault/open/shut, /srv/folders/single],
                          except: /srv/folders/vault/open}}
            then: deny
            errno: EROFS
    """)
    Path("vault/deep/er/a").read_bytes()
    sh("ln vault/late late-link; mv vault/moved vault/leaving .; mv single renamed")

    def read(name):
        return Path(name).read_bytes

    return tries(
        USER,
        ok_outside=read("secret"),
        ok_excepted=lambda: Path("vault/open/b").write_bytes(Path("vault/open/a").read_bytes()),
        read=read("vault/deep/er/a"),
        deepest=read("vault/open/shut/a"),
        symlink=read("symlink"),
        early_link=read("early-link"),
        late_link=read("late-link"),
        moved=read("moved"),
        moved_folder=read("leaving/a"),
        renamed=read("renamed"),
        descriptor=lambda: os.read(opened, 1),
        descriptor_write=lambda: os.write(opened, b"y"),
        descriptor_map=lambda: mmap.mmap(opened, 1),
        descriptor_truncate=lambda: os.ftruncate(opened, 0),
        descriptor_sendfile=lambda: os.sendfile(os.open("/dev/null", os.O_WRONLY), opened, 0, 1),
        exec=lambda: run("vault/true"),
        create=lambda: make("vault/b", 0o600),
        mkdir=lambda: Path("vault/b").mkdir(),
        new_symlink=lambda: Path("vault/b").symlink_to("a"),
        link=lambda: os.link("vault/a", "b"),
        rename_out=lambda: Path("vault/a").rename("b"),
        rename_in=lambda: Path("vault/open/b").rename("vault/b"),
        unlink=lambda: Path("vault/a").unlink(),
        truncate=lambda: os.truncate("vault/a", 0),
        chmod=lambda: Path("vault/a").chmod(0o600),
    ) | {
        "bind_mount": in_own_namespace(b"vault/deep", b"point", None, MS_BIND, None, "point/er/a"),
        "overlay": in_own_namespace(b"o", b"point", b"overlay", 0, b"lowerdir=vault/deep:empty", "point/er/a"),
        "ok_overlay": in_own_namespace(b"o", b"point", b"overlay", 0, b"lowerdir=vault/open:empty", "point/a"),
    }


@scene
def who():
    parent, container = busybox("parent"), "0123456789abcdef" * 4
    group = Path(f"/sys/fs/cgroup/docker-{container}.scope")
    (group / ("f" * 64)).mkdir(parents=True)
    Path(f"/sys/fs/cgroup/libpod-conmon-{container}.scope").mkdir()
    sh("touch ids heirs kin boxed; mkfifo go done")
    rules = f"""
        enforce: true
        rules:
          - {{name: heirs, who: {{child_of: {parent}}}, what: {{file: {{under: /srv/who/heirs}}}}, then: deny}}
          - {{name: kin, who: {{child_of: {os.getpid()}}}, what: {{file: {{under: /srv/who/kin}}}}, then: deny}}
          - name: ids
            who: {{any: [{{euid: 7, not: {{gid: [8, 9]}}}}, {{egid: 10}}]}}
            what: {{file: {{under: /srv/who/ids}}}}
            then: deny
          - {{name: box, who: {{container: {container:.12}}}, what: {{file: {{under: /srv/who/boxed}}}}, then: deny}}
    """
    enact(rules)

    def with_ids(euid, gid, egid):
        os.seteuid(0)
        os.setresgid(gid, egid, 0)
        os.seteuid(euid)
        Path("ids").read_bytes()

    def in_group(path):
        Path(path, "cgroup.procs").write_text("0")
        Path("boxed").read_bytes()

    # The orphan runs another program, and outlives both its parent and the policy that it was born under.
    run(parent, "sh", "-c", "/usr/bin/sh -c 'read x <go; (: <heirs) 2>done' &")
    head, _, tail = rules.partition("rules:\n")
    enact(f"{head}rules:\n          - {{name: first, who: {{child_of: /opt/helper}}, then: alert}}\n{tail}")
    Path("go").write_text("\n")
    return {
        "orphan": "EPERM" if "not permitted" in Path("done").read_text() else "ok",
        "ok_the_ancestor": result(Path("kin").read_bytes),
    } | tries(
        0,
        ok_no_heir=Path("heirs").read_bytes,
        heir_by_pid=Path("kin").read_bytes,
        ok_host=Path("boxed").read_bytes,
        container=lambda: in_group(group),
        nested_container=lambda: in_group(group / ("f" * 64)),
        ok_conmon=lambda: in_group(f"/sys/fs/cgroup/libpod-conmon-{container}.scope"),
        euid=lambda: with_ids(7, 1, 1),
        ok_but_gid=lambda: with_ids(7, 9, 1),
        egid=lambda: with_ids(6, 9, 10),
        ok_neither=lambda: with_ids(6, 1, 1),
    )


@scene
def reloading():
    """A thread tries all the while. The rule changes its place and its name, and a bad file comes between."""
    rule = "  - {{name: {}, who: {{pid: {}}}, what: {{set_mode: setuid}}, then: deny}}\n"
    filler = "  - {name: filler, who: {uid: 5}, what: {listen: any}, then: deny}\n"
    enact("enforce: true\nrules:\n" + rule.format("before", os.getpid()))
    endings, done = [], threading.Event()

    def keep_trying():
        while not done.wait(0.001):
            endings.append(result(lambda: Path("secret").chmod(0o4600)))

    def await_an_attempt():
        """One that began after this call."""
        under_way = len(endings) + 1
        eventually(lambda: len(endings) > under_way)

    trying = threading.Thread(target=keep_trying)
    trying.start()
    await_an_attempt()
    enact("enforce: true\nrules:\n" + filler + rule.format("after", os.getpid()))
    said = reload("enforce: true\nrules:\n" + filler + "  - {name: bad, what: {listen: 99999}, then: deny}\n")
    await_an_attempt()
    done.set()
    trying.join()
    await_frame()  # which tells of the refusal
    enact("rules:\n" + rule.format("reports", os.getpid()))
    reported = result(lambda: Path("secret").chmod(0o4600))
    return {"endings": endings, "said": said, "reported": reported}


@scene
def earlier_module():
    """Landlock comes before BPF, and here forbids making files. A rule that only reports changes nothing about it."""
    enact("rules: [{name: lenient, what: {set_mode: world_writable}, then: deny}]")
    make_regular = ctypes.c_uint64(1 << 8)

    def confined():
        syscall(446, syscall(444, ctypes.byref(make_regular), 8, 0), 0)
        make("new", 0o666)

    return tries(0, create=confined)


def load_module(path):
    compressed = 4
    syscall(FINIT_MODULE, os.open(path, os.O_RDONLY), b"", compressed * (path.suffix != ".ko"))


def load_module_from_memory(path):
    image = path.read_bytes()
    syscall(INIT_MODULE, image, len(image), b"")


@scene
def known_code():
    known_module, unknown_module = sorted(Path("/run/guest/kernel/lib/modules").glob("*/kernel/lib/ts_[bk]*.ko*"))
    known, changed = busybox("known"), busybox("changed")
    sh(f"chmod 777 .; cp /usr/bin/true unknown; cp /usr/bin/false false; cp {known} busybox-copy")
    sh("mkdir own; cp unknown own")
    sh(f"sha256sum /usr/lib/{MACHINE}-linux-gnu/libc.so.6 {LOADER} false >list")
    digest = hashlib.sha256(Path(known).read_bytes()).hexdigest()
    rules = f"""
        enforce: true
        rules:
          - name: known-modules
            who: {{pid: {os.getpid()}}}
            what: {{unknown_code: {{sha256: {hashlib.sha256(known_module.read_bytes()).hexdigest()}}}}}
            then: deny
            enforce: true
          - name: known-code
            who: {{uid: 1000}}
            what: {{unknown_code: {{lists: /srv/known_code/list, sha256: {digest}, except: /srv/known_code/own}}}}
            then: deny
    """
    enact(rules)
    first = tries(USER, ok_while_it_reports=lambda: run("./unknown"))
    enact(rules + "        enforce: true")
    first |= tries(USER, ok_before_the_change=lambda: run(changed, "true"))
    first |= {
        "unknown_module": result(lambda: load_module(unknown_module)),
        "module_from_memory": result(lambda: load_module_from_memory(known_module)),
        "ok_known_module": result(lambda: load_module(known_module)),
    }
    with Path(changed).open("ab") as file:
        file.write(b"x")
    code = Path("unknown").read_bytes()

    def from_memory():
        file = os.memfd_create("code")
        os.write(file, code)
        os.execve(file, ["true"], {})

    def made_executable():
        address = syscall(MMAP, 0, 4096, mmap.PROT_READ, mmap.MAP_PRIVATE, os.open("unknown", os.O_RDONLY), 0)
        syscall(MPROTECT, address, 4096, mmap.PROT_READ | mmap.PROT_EXEC)

    def succeed(*command):
        if run(*command):
            raise PermissionError(1, "it did not load")

    return first | tries(
        USER,
        ok_known=lambda: succeed(known, "true"),
        ok_a_copy=lambda: succeed("./busybox-copy", "true"),
        ok_listed=lambda: run("./false"),
        ok_excepted=lambda: succeed("own/unknown"),
        unknown=lambda: run("./unknown"),
        changed=lambda: run(changed, "true"),
        through_the_loader=lambda: succeed(LOADER, "./unknown"),
        from_memory=from_memory,
        made_executable=made_executable,
    )


@scene
def known_scripts():
    """Before Linux 6.9, a script's first run only has it hashed."""
    sh("""
        echo ': known' >known.sh; echo ': unknown' >unknown.sh; echo ': plain' >plain; echo data >n.sh.txt
        echo '. ./known.sh; read x <n.sh.txt; read x <ain' >ok-main; echo '. ./unknown.sh' >bad-main; echo x >ain
        sha256sum /usr/lib/*-linux-gnu/{libc.so.6,ld-linux-*.so.?} /usr/bin/{dash,cat} known.sh *-main >list
    """)
    enact("""
        enforce: true
        rules:
          - {name: scripts, who: {uid: 1000}, what: {unknown_code: {lists: /srv/known_scripts/list}},
             then: deny, enforce: true}
    """)
    commands = {
        "ok_known": "dash known.sh",
        "ok_sources_known_and_reads_data": "dash ok-main",
        "ok_read_as_data": "cat unknown.sh",
        "given": "dash plain",
        "after_an_option": "dash -e unknown.sh",
        "sourced": "dash bad-main",
    }

    def runs(command):
        return subprocess.run(command.split(), user=USER, env={"PATH": "/usr/bin"}, capture_output=True).returncode == 0

    first = [runs(command) for command in commands.values()]
    await_tick()
    release = tuple(map(int, os.uname().release.split(".")[:2]))
    ran = {name: runs(command) for name, command in commands.items()}
    return {"first_run": first[3], "kernel_waits": release >= (6, 9), "ran": ran}
