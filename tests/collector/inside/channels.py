"""Each way that data moves between processes on one host, and attempts that move none."""

import ctypes
import errno
import mmap
import os
import signal
import socket
import struct
import threading
import tty
from pathlib import Path

from stagecraft import (
    MACHINE,
    SECRET,
    Cue,
    checked,
    deliver,
    eventually,
    failing,
    finish,
    in_turn,
    iovec,
    leak,
    leak_in_turn,
    libc,
    once_blocked,
    paused,
    scene,
    secret,
    sh,
    start,
    syscall,
    together,
)

SIZE = len(SECRET)
IO_SETUP, IO_GETEVENTS, IO_SUBMIT = {"x86_64": (206, 208, 209), "aarch64": (0, 4, 2)}[MACHINE]
PTRACE_PEEKDATA, PTRACE_POKEDATA, PTRACE_ATTACH, PTRACE_DETACH = 2, 5, 16, 17


def opened(name):
    return os.open(name, os.O_RDWR | os.O_CREAT)


def leak_through(reading, writing):
    leak(lambda data: os.write(writing, data), lambda: os.read(reading, SIZE))


@scene
def pipe():
    leak_through(*os.pipe())


@scene
def fifo():
    os.mkfifo("fifo")
    leak(Path("fifo").write_bytes, Path("fifo").read_bytes)


@scene
def write_that_never_returns():
    reading, writing = os.pipe()
    writer = start(lambda: os.write(writing, secret() + bytes(2**20)))
    together(lambda: deliver(os.read(reading, SIZE)))
    return writer


@scene
def threads():
    def process():
        held = []
        for step in lambda: held.append(secret()), lambda: deliver(held[0]):
            thread = threading.Thread(target=step)
            thread.start()
            thread.join()

    return together(process)[0]


@scene
def read_again_after_a_change():
    file, out, has_read, changed = opened("file"), opened("out"), Cue(), Cue()
    os.write(file, b"nothing yet")

    def copy():
        for _ in range(3):
            os.pwrite(out, os.pread(file, SIZE, 0), 0)

    together(
        lambda: (copy(), has_read.give(), changed.wait(), copy()),
        lambda: (has_read.wait(), os.pwrite(file, secret(), 0), changed.give()),
    )


@scene
def vectored():
    def copy():
        data = bytearray(SIZE)
        os.readv(opened("secret"), [data])
        os.writev(opened("out"), [data[:3], data[3:]])

    together(copy)


@scene
def aio():
    def copy():
        context, data, event = ctypes.c_ulong(), ctypes.create_string_buffer(SIZE), ctypes.create_string_buffer(32)
        syscall(IO_SETUP, 1, ctypes.byref(context))
        for opcode, name in enumerate(("secret", "out")):
            fields = struct.pack("16xHhIQQ24x", opcode, 0, opened(name), ctypes.addressof(data), SIZE)
            request = ctypes.create_string_buffer(fields)
            syscall(IO_SUBMIT, context, 1, ctypes.byref(ctypes.pointer(request)))
            syscall(IO_GETEVENTS, context, 1, 1, event, 0)

    together(copy)


@scene
def io_uring():
    def copy(source, target):
        os.dup2(source, 0)
        os.dup2(target, 1)
        os.execv("/opt/helper", ["helper", "uring", "0"])

    reading, writing = os.pipe()
    once_blocked(lambda: copy(reading, opened("out")), lambda: copy(opened("secret"), writing))


@scene
def io_uring_workers():
    sh("/opt/helper uring 1 <secret >out")


@scene
def splice():
    (first_out, first_in), (second_out, second_in) = os.pipe(), os.pipe()
    once_blocked(
        lambda: os.splice(second_out, opened("out"), SIZE),
        lambda: os.splice(first_out, second_in, SIZE),
        lambda: os.splice(opened("secret"), first_in, SIZE),
    )


@scene
def tee():
    (first_out, first_in), (second_out, second_in) = os.pipe(), os.pipe()
    copier = start(lambda: checked(libc.tee(first_out, second_in, SIZE, 0)))
    leak_through(second_out, first_in)
    finish(copier)


@scene
def vmsplice():
    reading, writing = os.pipe()
    data, taken = ctypes.create_string_buffer(SIZE), Cue()
    vector = iovec(ctypes.addressof(data), SIZE)

    def send(content):
        data.raw = content
        checked(libc.vmsplice(writing, vector, 1, 0))
        taken.wait()

    leak(send, lambda: (checked(libc.vmsplice(reading, vector, 1, 0)), taken.give(), data.raw)[-1])


@scene
def sendfile():
    together(lambda: os.sendfile(opened("out"), opened("secret"), 0, SIZE))


@scene
def sendfile_to_pipe():
    reading, writing = os.pipe()
    together(lambda: deliver(os.read(reading, SIZE)), lambda: os.sendfile(writing, opened("secret"), 0, SIZE))


@scene
def copy_file_range():
    together(lambda: os.copy_file_range(opened("secret"), opened("out"), SIZE))


@scene
def private_mapping():
    together(lambda: deliver(mmap.mmap(opened("secret"), SIZE, mmap.MAP_PRIVATE)[:]))


def leak_through_memory(attach):
    """The reader has attached, and written its output once, before the secret is stored."""
    attached, stored = Cue(), Cue()

    def reader():
        memory, out = attach(), opened("out")
        os.pwrite(out, memory[:SIZE], 0)
        attached.give()
        stored.wait()
        os.pwrite(out, memory[:SIZE], 0)

    def writer():
        memory = attach()
        attached.wait()
        memory[:SIZE] = secret()
        stored.give()

    together(reader, writer)


def leak_through_mapped(file):
    os.ftruncate(file, SIZE)
    leak_through_memory(lambda: mmap.mmap(file, SIZE))


@scene
def shared_file_mapping():
    leak_through_mapped(opened("file"))


@scene
def posix_shared_memory():
    leak_through_mapped(checked(libc.shm_open(b"/scene", os.O_RDWR | os.O_CREAT, 0o600)))


@scene
def inherited_anonymous_mapping():
    memory = mmap.mmap(-1, SIZE)
    leak_through_memory(lambda: memory)


@scene
def system_v_shared_memory():
    segment = checked(libc.shmget(0, SIZE, 0o600))
    libc.shmat.restype = ctypes.c_void_p
    leak_through_memory(lambda: (ctypes.c_char * SIZE).from_address(libc.shmat(segment, None, 0)))


@scene
def mapping_made_writable():
    file = opened("file")
    os.ftruncate(file, SIZE)

    def store(data):
        libc.mmap.restype = ctypes.c_void_p
        address = libc.mmap(None, SIZE, mmap.PROT_READ, mmap.MAP_SHARED, file, 0)
        checked(libc.mprotect(ctypes.c_void_p(address), SIZE, mmap.PROT_READ | mmap.PROT_WRITE))
        ctypes.memmove(address, data, SIZE)

    leak_in_turn(store, Path("file").read_bytes)


@scene
def memfd():
    file = os.memfd_create("stash")
    leak_in_turn(lambda data: os.write(file, data), lambda: os.pread(file, SIZE, 0))


def raw_terminal():
    master, slave = os.openpty()
    tty.setraw(slave)
    return master, slave


@scene
def terminal_input():
    master, slave = raw_terminal()
    leak_through(slave, master)


@scene
def terminal_output():
    leak_through(*raw_terminal())


def leak_through_pair(kind):
    one, other = socket.socketpair(type=kind)
    leak(one.send, lambda: other.recv(SIZE))


@scene
def stream_pair():
    leak_through_pair(socket.SOCK_STREAM)


@scene
def datagram_pair():
    leak_through_pair(socket.SOCK_DGRAM)


@scene
def packet_pair():
    leak_through_pair(socket.SOCK_SEQPACKET)


def unix_socket(kind=socket.SOCK_STREAM, address=None):
    made = socket.socket(socket.AF_UNIX, kind)
    if address:
        made.bind(address)
    return made


@scene
def unix_stream():
    """The client has sent and gone before the server accepts."""
    listener, client = unix_socket(address="/srv/unix_stream/socket"), unix_socket()
    listener.listen()
    leak_in_turn(lambda data: (client.connect("socket"), client.send(data)), lambda: listener.accept()[0].recv(SIZE))


@scene
def unix_datagram():
    server = unix_socket(socket.SOCK_DGRAM, "\0scene")
    leak(lambda data: unix_socket(socket.SOCK_DGRAM).sendto(data, "\0scene"), lambda: server.recv(SIZE))


@scene
def passed_descriptor():
    """The sender never reads the secret."""
    one, other = socket.socketpair()
    together(
        lambda: socket.send_fds(one, [b"."], [opened("secret")]),
        lambda: deliver(os.read(socket.recv_fds(other, 1, 1)[1][0], SIZE)),
    )


def reach_into(act, *, holds_secret):
    """Lets `act` at the memory of a process that either holds the secret, or delivers what it is given."""
    data, ready, done = ctypes.create_string_buffer(16), Cue(), Cue()

    def target():
        data.raw = secret() if holds_secret else b""
        ready.give()
        done.wait()
        if not holds_secret:
            deliver(data.raw[:SIZE])

    pid = start(target)
    together(lambda: (ready.wait(), act(pid, ctypes.addressof(data)), done.give()))
    finish(pid)


def copy_vm(function, pid, address, content):
    data = ctypes.create_string_buffer(content, SIZE)
    checked(function(pid, iovec(ctypes.addressof(data), SIZE), 1, iovec(address, SIZE), 1, ctypes.c_long(0)))
    return data.raw


@scene
def process_vm_readv():
    reach_into(lambda pid, address: deliver(copy_vm(libc.process_vm_readv, pid, address, b"")), holds_secret=True)


@scene
def process_vm_writev():
    reach_into(lambda pid, address: copy_vm(libc.process_vm_writev, pid, address, secret()), holds_secret=False)


@scene
def proc_mem_read():
    reach_into(lambda pid, address: deliver(os.pread(opened(f"/proc/{pid}/mem"), SIZE, address)), holds_secret=True)


@scene
def proc_mem_write():
    reach_into(lambda pid, address: os.pwrite(opened(f"/proc/{pid}/mem"), secret(), address), holds_secret=False)


def trace_words(pid, address, request, words):
    libc.ptrace.restype = ctypes.c_long
    checked(libc.ptrace(PTRACE_ATTACH, pid, None, None))
    os.waitpid(pid, 0)
    got = [libc.ptrace(request, pid, ctypes.c_long(address + 8 * i), ctypes.c_long(w)) for i, w in enumerate(words)]
    checked(libc.ptrace(PTRACE_DETACH, pid, None, None))
    return struct.pack("2q", *got)[:SIZE]


@scene
def ptrace_peek():
    reach_into(lambda pid, address: deliver(trace_words(pid, address, PTRACE_PEEKDATA, (0, 0))), holds_secret=True)


@scene
def ptrace_poke():
    def poke(pid, address):
        trace_words(pid, address, PTRACE_POKEDATA, struct.unpack("2q", secret().ljust(16)))

    reach_into(poke, holds_secret=False)


@scene
def signalled():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    waiter = start(lambda: (signal.sigwait([signal.SIGUSR1]), deliver(SECRET)))
    together(lambda: (secret(), os.kill(waiter, signal.SIGUSR1)))
    finish(waiter)


def copy_to_out(read):
    Path("out").write_bytes(read())


@scene
def write_after_the_read():
    Path("file").write_text("harmless")
    in_turn(lambda: copy_to_out(Path("file").read_bytes), lambda: Path("file").write_bytes(secret()))


@scene
def dev_null():
    in_turn(lambda: Path(os.devnull).write_bytes(secret()), lambda: copy_to_out(Path(os.devnull).read_bytes))


def fail_at_once(attempt):
    """A failed write is withdrawn only if the daemon has not held it for long, so the daemon sees both together."""
    with paused():
        together(attempt)


@scene
def write_to_a_full_pipe():
    reading, writing = os.pipe2(os.O_NONBLOCK)
    os.write(writing, bytes(2**20))

    def attempt():
        data = secret()
        for _ in range(2):
            with failing(errno.EAGAIN):
                os.write(writing, data)

    fail_at_once(attempt)
    together(lambda: copy_to_out(lambda: os.read(reading, SIZE)))


@scene
def send_to_a_full_socket():
    one, other = socket.socketpair(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
    one.send(bytes(2**22))

    def attempt():
        with failing(errno.EAGAIN):
            one.send(secret())

    fail_at_once(attempt)
    together(lambda: copy_to_out(lambda: other.recv(SIZE)))


@scene
def write_to_a_file_opened_for_reading():
    Path("out").write_text("harmless")

    def attempt():
        with failing(errno.EBADF):
            os.write(os.open("out", os.O_RDONLY), secret())

    fail_at_once(attempt)


@scene
def read_of_an_empty_pipe():
    reading, writing = os.pipe2(os.O_NONBLOCK)

    def attempt():
        with failing(errno.EAGAIN):
            os.read(reading, SIZE)
        copy_to_out(lambda: b"nothing")

    in_turn(lambda: os.write(writing, secret()), lambda: os.read(reading, SIZE), attempt)


@scene
def read_at_the_end_of_a_file():
    together(lambda: copy_to_out(lambda: os.pread(opened("secret"), SIZE, SIZE) + b"nothing"))


@scene
def printed_beside_a_reader_of_the_keyboard():
    master, slave = raw_terminal()
    os.write(master, b"typed")
    in_turn(lambda: os.write(slave, secret()), lambda: copy_to_out(lambda: os.read(slave, SIZE)))


@scene
def reused_terminal():
    def first():
        os.write(raw_terminal()[0], secret())

    def second():
        master, slave = raw_terminal()
        os.write(master, b"typed")
        copy_to_out(lambda: os.read(slave, SIZE))

    in_turn(first, second)


@scene
def another_sender_of_datagrams():
    server = unix_socket(socket.SOCK_DGRAM, "socket")

    def send(data):
        unix_socket(socket.SOCK_DGRAM).sendto(data, "socket")

    in_turn(lambda: send(b"harmless"), lambda: send(secret()), lambda: copy_to_out(lambda: server.recv(SIZE)))


@scene
def mapping_ended_by_exec():
    file, stored, replaced = opened("file"), Cue(), Path("replaced")
    os.ftruncate(file, SIZE)
    stored.inherit()

    def mapper():
        memory = mmap.mmap(file, SIZE)
        os.execv(
            "/bin/sh", ["sh", "-c", f": >{replaced}; head -c 8 <&{stored.counter} >/dev/null; echo >out", memory[:0]]
        )

    def writer():
        eventually(replaced.exists)
        os.pwrite(file, secret(), 0)
        stored.give()

    together(mapper, writer)
