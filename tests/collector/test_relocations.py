"""Relocates the BPF object against each kernel's types, which finds a renamed field in seconds and with no boot.

These count as guest tests because they fetch the guest's kernels.
"""

import re
import subprocess
from pathlib import Path

import pytest

from tests.collector.guest import ROOT, make

pytestmark = pytest.mark.guest

BPFTOOL = next(Path("/usr/lib/linux-tools").glob("*/bpftool"), "/usr/sbin/bpftool")
ALTERNATIVES = [
    {"dentry.d_u", "dentry.d_alias"},
    {"inode.i_ctime", "inode.__i_ctime", "inode.i_ctime_sec", "inode.i_ctime_nsec"},
    {"kernfs_node.parent", "kernfs_node.__parent"},
    {"mm_struct.flags", "task_struct.exec_state"},
    {"mount.mnt_instance", "mount.mnt_next_for_sb"},
    {"super_block.s_mounts"},
    {"task_security_struct.sid", "cred_security_struct.sid"},
    {"tty_driver.type", "tty_driver.subtype"},
]
"""The programs test which field of each set the kernel has, and with which type. One of them must be there."""

OPTIONAL_TYPES = {"backing_file", "btrfs_inode", "btrfs_root", "task_exec_state"}


def relocated_fields(series, folder):
    """Yields each field that the programs read, and whether the kernel has it."""
    kernel = subprocess.check_output([ROOT / "tools/guest.d/fetch-kernel", series], text=True).strip()
    types = folder / "types"
    subprocess.run(["objcopy", "-O", "binary", "--only-section=.BTF", f"{kernel}/vmlinux", types], check=True)
    relocate = ["gen", "min_core_btf", types, folder / "unused", ROOT / "build/collector/collector.bpf.o"]
    log = subprocess.run([BPFTOOL, "--debug", *relocate], capture_output=True, text=True, check=True).stderr
    for attempt in re.split(r"relo #\d+: <", log):
        if field := re.match(r"byte_off> \[\d+\] \w+ (\w+?)(?:___\w+)?(\.\w+)", attempt):
            yield "".join(field.groups()), "no matching targets found" not in attempt


@pytest.mark.parametrize("series", ["6.1", "6.12", "6.18", "newest"])
def test_the_kernel_has_every_field_that_the_programs_read(series, tmp_path):
    make("build/collector/collector.bpf.o")
    fields = set(relocated_fields(series, tmp_path))
    present = {name for name, found in fields if found}
    missing = {name for name, found in fields if not found and name.partition(".")[0] not in OPTIONAL_TYPES}
    assert missing - set.union(*ALTERNATIVES) == set()
    assert [names for names in ALTERNATIVES if not names & present] == []
