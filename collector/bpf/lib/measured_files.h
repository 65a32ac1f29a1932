// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The list of files that have been hashed. A file leaves it as soon as someone could change it.
#pragma once

#include "lib/inodes.h"

enum { STAMPS = 1 << 14 };

struct measurement {
    __u64 began;      // tells this entry from one that takes its place
    __u64 attributes; // these reveal a change that no hook of ours saw, as on a network file system
    __u64 reported;   // one more than the epoch of its last report
    __u64 result;
    __u8 sha256[SHA256_SIZE];
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __type(key, struct object_key);
    __type(value, struct measurement);
} measurements SEC(".maps");

static __s64 measurement_count;

// Spares most files the look-up in the list. Files that share a slot only lose that saving.
static __u64 measured_stamps[STAMPS];

static __always_inline __u64 *stamp_slot(__u64 number)
{
    return &measured_stamps[inode_version_slot(number) % STAMPS];
}

static __always_inline void remove_measurement(const struct object_key *key)
{
    if (bpf_map_lookup_elem(&measurements, key) && bpf_map_delete_elem(&measurements, key) == 0)
        __sync_fetch_and_add(&measurement_count, -1);
    if (*stamp_slot(key->number))
        *stamp_slot(key->number) = 0;
}

// Called for an open for writing, and not for each write: stores into a shared mapping pass no hook.
static __always_inline void forget_measurement(struct inode *inode)
{
    struct node node = {};
    if (!S_ISREG(inode->i_mode))
        return;
    find_node(&node, inode);
    remove_measurement(&node.identity.key);
}
