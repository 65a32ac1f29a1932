"""TCP and UDP, within the guest."""

import errno
import os
import signal
import socket
import struct
import time
from pathlib import Path

from stagecraft import (
    SECRET,
    Cue,
    await_tick,
    checked,
    deliver,
    failing,
    in_turn,
    leak,
    libc,
    once_blocked,
    scene,
    secret,
    sh,
    together,
)

SIZE = len(SECRET)
CLONE_NEWNET = 0x40000000


def family_of(host):
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def listen(host="127.0.0.1", port=0):
    return socket.create_server((host, port), family=family_of(host), dualstack_ipv6=host == "::")


def datagrams(host, port=0):
    made = socket.socket(family_of(host), socket.SOCK_DGRAM)
    made.bind((host, port))
    return made


def leak_over_tcp(host, dialled):
    """Returns what getpeername and getsockname say at the server."""
    listener = listen(host)
    client = socket.create_connection((dialled, listener.getsockname()[1]), source_address=(dialled, 0))
    server = listener.accept()[0]
    leak(client.send, lambda: server.recv(SIZE))
    return server.getpeername()[:2], server.getsockname()[:2]


@scene
def tcp4():
    return leak_over_tcp("127.0.0.4", "127.0.0.4")


@scene
def tcp_upload():
    listener = listen("127.0.0.9")
    with socket.create_connection(listener.getsockname()) as client, listener.accept()[0] as server:
        for _ in range(100):
            client.sendall(bytes(1000))
            server.recv(1000, socket.MSG_WAITALL)


@scene
def tcp6():
    return leak_over_tcp("::1", "::1")


@scene
def tcp4_to_a_dual_stack_listener():
    return leak_over_tcp("::", "127.0.0.5")


def leak_after_chatter(client, server):
    """The receiver has just read and written, so only the sender's new version saves its next read."""
    heard = Cue()

    def receiver():
        out = os.open("out", os.O_WRONLY | os.O_CREAT)
        for _ in range(3):
            os.pwrite(out, server.recv(SIZE), 0)
            heard.give()

    def sender():
        for data in (lambda: b"hello"), (lambda: b"again"), secret:
            client.send(data())
            heard.wait()

    together(receiver, sender)


@scene
def tcp_after_chatter():
    listener = listen()
    leak_after_chatter(socket.create_connection(listener.getsockname()), listener.accept()[0])


@scene
def tcp_sendfile_and_splice():
    listener = listen()
    client, server = socket.create_connection(listener.getsockname()), listener.accept()[0]
    reading, writing = os.pipe()
    once_blocked(
        lambda: deliver(os.read(reading, SIZE)),
        lambda: os.splice(server.fileno(), writing, SIZE),
        lambda: os.sendfile(client.fileno(), os.open("secret", os.O_RDONLY), 0, SIZE),
    )


@scene
def tcp_fast_open():
    listener = listen()
    leak(
        lambda data: socket.socket().sendto(data, socket.MSG_FASTOPEN, listener.getsockname()),
        lambda: listener.accept()[0].recv(SIZE),
    )


@scene
def tcp_closed_before_accept():
    listener = listen()
    in_turn(
        lambda: socket.create_connection(listener.getsockname()).send(secret()),
        lambda: deliver(listener.accept()[0].recv(SIZE)),
    )


def leak_over_udp(host, dialled):
    server = datagrams(host)
    client = socket.socket(family_of(dialled), socket.SOCK_DGRAM)
    port = server.getsockname()[1]
    leak(lambda data: client.sendto(data, (dialled, port)), lambda: server.recv(SIZE))
    return client.getsockname()[1], port


@scene
def udp4():
    return leak_over_udp("0.0.0.0", "127.0.0.6")


@scene
def udp6():
    return leak_over_udp("::", "::1")


@scene
def another_client_of_the_listener():
    listener = listen()

    def serve(name):
        Path(name).write_bytes(listener.accept()[0].recv(SIZE))

    def send(data):
        socket.create_connection(listener.getsockname()).send(data)

    in_turn(lambda: send(secret()), lambda: serve("other"), lambda: send(b"harmless"), lambda: serve("out"))


@scene
def another_peer_of_a_udp_server():
    server = datagrams("127.0.0.1")

    def send(data):
        datagrams("127.0.0.1").sendto(data, server.getsockname())

    in_turn(lambda: send(b"harmless"), lambda: send(secret()), lambda: Path("out").write_bytes(server.recv(SIZE)))


@scene
def own_request_does_not_come_back():
    listener = listen()
    client, server = socket.create_connection(listener.getsockname()), listener.accept()[0]
    server.send(b"harmless")
    in_turn(lambda: client.send(secret()), lambda: Path("out").write_bytes(client.recv(SIZE)))


@scene
def nobody_connects():
    def wait_in_vain():
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
        with listen() as listener, failing(errno.EINTR):
            checked(libc.accept(listener.fileno(), None, None))
        signal.setitimer(signal.ITIMER_REAL, 0)
        with failing(errno.ECONNREFUSED):
            socket.socket().connect(("127.0.0.1", 9))

    return together(wait_in_vain)[0]


def inside(namespace, make):
    """Makes a socket in another network namespace."""
    home = os.open("/proc/self/ns/net", os.O_RDONLY)
    checked(libc.setns(os.open(f"/run/netns/{namespace}", os.O_RDONLY), CLONE_NEWNET))
    made = make()
    checked(libc.setns(home, CLONE_NEWNET))
    return made


def route_between_namespaces():
    """As between two pods: the host rewrites a service address, and hides the client. conntrack loads only now."""
    for number, name in enumerate(("client", "server"), 1):
        sh(f"""
            ip -batch - <<< 'netns add {name}
                link add {name} type veth peer name eth0 netns {name}
                address add 10.9.{number}.1/24 dev {name}
                link set {name} up'
            ip -n {name} -batch - <<< 'address add 10.9.{number}.2/24 dev eth0
                link set eth0 up
                route add default via 10.9.{number}.1'
        """)
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    sh("""nft -f - <<< 'table ip nat {
        chain in {
            type nat hook prerouting priority -100
            ip daddr 10.96.0.1 meta l4proto { tcp, udp } dnat to 10.9.2.2:8080
        }
        chain out {
            type nat hook postrouting priority 100
            oifname server meta l4proto { tcp, udp } snat to 10.9.2.1:6000
        }
    }'""")
    await_tick()  # by which the daemon has attached to conntrack


@scene
def tcp_through_nat():
    route_between_namespaces()
    listener = inside("server", lambda: listen("10.9.2.2", 8080))
    client = inside("client", lambda: socket.create_connection(("10.96.0.1", 80)))
    server = listener.accept()[0]
    time.sleep(1.1)  # a join through NAT has slack, which would take in the accept
    leak_after_chatter(client, server)


@scene
def udp_through_nat():
    server, client = (
        inside("server", lambda: datagrams("10.9.2.2", 8080)),
        inside("client", lambda: datagrams("0.0.0.0")),
    )
    client.connect(("10.96.0.1", 81))
    leak_after_chatter(client, server)


@scene
def dns():
    server, listener = datagrams("127.0.0.53", 53), listen("127.0.0.77")
    Path("/etc/resolv.conf").write_text("nameserver 127.0.0.53\n")

    def answer():
        query, asker = server.recvfrom(512)
        question = query[12 : query.index(0, 12) + 5]
        alias = struct.pack("!HHHIH", 0xC00C, 5, 1, 60, 6) + b"\4edge\0"
        address = b"\4edge\0" + struct.pack("!HHIH", 1, 1, 60, 4) + socket.inet_aton("127.0.0.77")
        server.sendto(query[:2] + struct.pack("!5H", 0x8180, 1, 2, 0, 0) + question + alias + address, asker)

    together(answer, lambda: socket.socket().connect((b"Files.Example", listener.getsockname()[1])))
