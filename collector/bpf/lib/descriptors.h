// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Maps an open file to its node in the graph.
#pragma once

#include "policy/observed.h"

// Holds when each pseudo-terminal was created, by its slave's address, since its index and inode number are soon
// reused.
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, __u64);
    __type(value, __u64);
} terminal_creation_times SEC(".maps");

enum pty_side { NO_PTY, PTY_MASTER, PTY_SLAVE };

static __always_inline enum pty_side pty_side_of(struct tty_driver *driver)
{
    struct tty_driver___6_15 *with_enums = (void *)driver;
    if (bpf_core_field_exists(with_enums->type)) {
        if (BPF_CORE_READ(with_enums, type) != bpf_core_enum_value(enum tty_driver_type, TTY_DRIVER_TYPE_PTY))
            return NO_PTY;
        return BPF_CORE_READ(with_enums, subtype) == PTY_TYPE_MASTER ? PTY_MASTER : PTY_SLAVE;
    }
    if (BPF_CORE_READ(driver, type) != TTY_DRIVER_TYPE_PTY)
        return NO_PTY;
    return BPF_CORE_READ(driver, subtype) == PTY_TYPE_MASTER ? PTY_MASTER : PTY_SLAVE;
}

// A pseudo-terminal is two pipes, so that what a program prints does not seem to reach all that read the keyboard.
__noinline int terminal_endpoint(struct endpoint *endpoint, __u64 private_data, bool writing)
{
    struct tty_struct *tty = BPF_CORE_READ((struct tty_file_private *)private_data, tty);
    enum pty_side side = pty_side_of(BPF_CORE_READ(tty, driver));
    if (!endpoint || side == NO_PTY)
        return false;
    bool master = side == PTY_MASTER;
    __u64 slave = (__u64)(master ? BPF_CORE_READ(tty, link) : tty);
    __u64 *created = bpf_map_lookup_elem(&terminal_creation_times, &slave);
    __u64 number = created ? *created : mix(0, slave) >> 48;
    set_endpoint(endpoint, (struct object_key){number, BPF_CORE_READ(tty, index), master != writing, KIND_PIPE, 0});

    if (!is_described(endpoint->id) && watched()) {
        struct terminal_record record = {header_now(RECORD_TERMINAL, OP_NONE), endpoint->key};
        if (submit(&record, sizeof record, BULK))
            mark_described(endpoint->id);
    }
    return true;
}

// /dev/null, zero, full, random and urandom.
static __always_inline bool is_dataless_device(__u32 device)
{
    __u32 minor = device - (MEM_MAJOR << MINOR_BITS);
    return minor == 3 || minor == 5 || (minor >= 7 && minor <= 9);
}

static __always_inline bool may_be_terminal(__u32 device)
{
    __u32 major = device >> MINOR_BITS;
    return major == TTYAUX_MAJOR || major == PTY_SLAVE_MAJOR;
}

// Returns false for sockets, which have their own hooks, and for files with no data or no inode of their own (eventfd).
// It also returns false if the rules hide `op`. Rules never hide a load.
static __always_inline bool file_endpoint_at(struct endpoint *endpoint, struct file *file, enum op op, bool mapped)
{
    bool writing = op == OP_WRITE;
    struct inode *inode = file->f_inode;
    __u32 mode = inode->i_mode;
    if (S_ISCHR(mode)) {
        __u32 device = inode->i_rdev;
        if (is_dataless_device(device) || (op != OP_LOAD && is_hidden_file(file, writing)))
            return false;
        *endpoint = (struct endpoint){};
        if (may_be_terminal(device) && terminal_endpoint(endpoint, address_of(file->private_data), writing))
            return true;
    } else if ((!S_ISREG(mode) && !S_ISFIFO(mode) && !S_ISBLK(mode)) ||
               (op != OP_LOAD && is_hidden_file(file, writing))) {
        return false;
    }
    inode_endpoint(endpoint, inode, mapped ? path_ref_of_mapped(file) : path_ref_of(&file->f_path));
    return true;
}

static __always_inline bool file_endpoint(struct endpoint *endpoint, struct file *file, enum op op)
{
    if (op == OP_WRITE)
        observe_file_change(OP_WRITE, file);
    return file_endpoint_at(endpoint, file, op, false);
}

enum { HIDDEN_FLOWS = 1 << 14 };

// Stamps of the flows that the rules hid. They are asked again only once their answer may be another.
static __u64 hidden_flows[HIDDEN_FLOWS];

// Does what `file_endpoint` does, but first returns false, quickly, for a repeat of a flow that was reported or hidden.
static __always_inline bool new_flow_endpoint(struct endpoint *endpoint, struct file *file, enum op op)
{
    struct report report = {.op = op};
    if (is_duplicate_inode_flow(&report, file->f_inode))
        return false;
    __u64 stamp = 0;
    if (may_hide(LEVEL_FULL)) {
        stamp = report.name + match_epoch + address_of(file->f_path.mnt) + address_of(file->f_path.dentry);
        if (hidden_flows[stamp % HIDDEN_FLOWS] == stamp)
            return false;
    }
    if (file_endpoint(endpoint, file, op))
        return true;
    if (stamp)
        hidden_flows[stamp % HIDDEN_FLOWS] = stamp;
    return false;
}
