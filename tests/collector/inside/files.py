"""Names, attributes and mounts."""

import ctypes
import errno
import mmap
import os
from pathlib import Path

from stagecraft import (
    SECRET,
    checked,
    deliver,
    failing,
    in_turn,
    leak_in_turn,
    libc,
    scene,
    secret,
    sh,
    syscall,
    together,
)

AT_FDCWD, RENAME_EXCHANGE = -100, 2
OPEN_TREE, MOVE_MOUNT, OPEN_TREE_CLONE, MOVE_MOUNT_F_EMPTY_PATH = 428, 429, 1, 4


@scene
def rename_link_unlink():
    in_turn(
        lambda: Path("first").write_bytes(secret()),
        lambda: Path("first").rename("second"),
        lambda: os.link("second", "third"),
        lambda: Path("second").unlink(),
        lambda: deliver(Path("third").read_bytes()),
    )


@scene
def hostile_name():
    name = Path(os.fsdecode(b"line\nbreak\xff"))
    leak_in_turn(name.write_bytes, name.read_bytes)


@scene
def reused_inode():
    sh("modprobe loop; truncate -s 8M image; mkfs.ext4 -q image; mkdir disk; mount -o loop image disk")
    file = Path("disk/file")
    together(lambda: file.write_bytes(secret()))
    inode = file.stat().st_ino
    file.unlink()
    file.write_text("harmless")
    assert file.stat().st_ino == inode
    together(lambda: Path("out").write_bytes(file.read_bytes()))


@scene
def remounted_disk():
    """The same file system comes back on another device."""
    sh("truncate -s 8M image; mkfs.ext4 -q image; mkdir before after; mount -o loop image before")
    device = Path("before").stat().st_dev
    together(lambda: Path("before/file").write_bytes(secret()))
    sh("umount before; truncate -s 1M filler; losetup -f filler; mount -o loop image after")
    assert Path("after").stat().st_dev != device
    together(lambda: deliver(Path("after/file").read_bytes()))


@scene
def subvolumes():
    """Two files that are made in one transaction have the same inode number and generation."""
    sh("truncate -s 32M image; mkfs.btrfs -q --mixed image >/dev/null; mkdir disk; mount -o loop image disk")
    sh("btrfs -q subvolume create disk/one; btrfs -q subvolume create disk/two")
    one, two = Path("disk/one/file"), Path("disk/two/file")
    in_turn(lambda: one.write_bytes(secret()), lambda: two.write_text("harmless"))
    assert one.stat().st_ino == two.stat().st_ino
    together(lambda: Path("out").write_bytes(two.read_bytes()))


@scene
def mounts():
    """No hook tells the mount of a FIFO or an attribute, and this file system has a later one too."""
    sh("mkdir first later; mount -t tmpfs none first")
    tree = syscall(OPEN_TREE, AT_FDCWD, b"first", OPEN_TREE_CLONE)
    with failing(errno.EINVAL):
        syscall(MOVE_MOUNT, tree, b"", AT_FDCWD, b"secret", MOVE_MOUNT_F_EMPTY_PATH)
    syscall(MOVE_MOUNT, tree, b"", AT_FDCWD, b"later", MOVE_MOUNT_F_EMPTY_PATH)
    os.mkfifo("first/fifo")


@scene
def made_executable_through_an_overlay():
    sh("mkdir lower empty root; cp secret lower/code; mount -t overlay -o lowerdir=lower:empty none root")

    def process():
        libc.mmap.restype = ctypes.c_void_p
        address = libc.mmap(None, 1, mmap.PROT_READ, mmap.MAP_PRIVATE, os.open("root/code", os.O_RDONLY), None)
        checked(libc.mprotect(ctypes.c_void_p(address), 1, mmap.PROT_READ | mmap.PROT_EXEC))

    together(process)


@scene
def renames():
    for name in "folder/inner", "left/of_left", "right/of_right":
        Path(name).parent.mkdir()
        Path(name).write_text(name)
    Path("config").write_text("old")
    Path("config.new").write_text("new")
    inodes = [Path(name).stat().st_ino for name in ("config", "config.new")]
    Path("config.new").rename("config")
    Path("folder").rename("moved")
    checked(libc.renameat2(AT_FDCWD, b"left", AT_FDCWD, b"right", RENAME_EXCHANGE))
    return inodes


@scene
def refused_changes():
    Path("full").mkdir()
    Path("full/file").write_text("stays")
    Path("empty").mkdir()
    with failing(errno.ENOTEMPTY):
        Path("empty").rename("full")
    with failing(errno.ENOTEMPTY):
        Path("full").rmdir()

    def stranger():
        os.setuid(65534)
        file = Path("full/file")
        for attempt in file.unlink, lambda: file.chmod(0o777), lambda: file.rename("full/other"), Path("new").mkdir:
            with failing(errno.EACCES, errno.EPERM):
                attempt()

    together(stranger)


@scene
def attributes():
    file = Path("file")
    file.write_bytes(SECRET)
    os.chown(file, 33, 33)
    file.chmod(0o4755)
    os.setxattr(file, "trusted.note", b"x")
    os.removexattr(file, "trusted.note")
    os.truncate(file, 1)
    Path("link").symlink_to("file")
    sh("mkdir point; mount -t tmpfs scratch point")


@scene
def long_paths():
    made = {}
    for label, parts in {
        "255": ["a" * 239],
        "256": ["b" * 240],
        "longest name": ["c" * 255],
        "4095": ["d" * 254] * 15 + ["e" * 254],
        "200 levels": ["f"] * 200,
        "too long": ["g" * 254] * 20 + ["the end"],
    }.items():
        os.chdir("/srv/long_paths")
        for part in parts[:-1]:
            Path(part).mkdir()
            os.chdir(part)
        Path(parts[-1]).write_text(label)
        made[label] = "/".join(["/srv/long_paths", *parts])
    os.chdir("/")
    return made
