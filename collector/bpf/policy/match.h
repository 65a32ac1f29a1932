// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Which rules speak of a file, or of an address.
#pragma once

#include "lib/inodes.h"
#include "policy/process_state.h"

enum { MATCHES = 1 << 13, MAX_PATH_DEPTH = 1 << 13, MARKED_NUMBERS = 1 << 16 };

// Raised when a file may have come under another mark, or a process under other rules. The daemon raises it twice a
// second too, which is when a moved mount is noticed.
__u64 match_epoch;

static __always_inline void forget_matches(void)
{
    __sync_fetch_and_add(&match_epoch, MATCH_EPOCH_STEP);
}

// Set for the inode number of each file that has ever had a mark, and so for a few others.
static __u8 marked_numbers[MARKED_NUMBERS];

static __always_inline __u8 *marked_number(__u64 number)
{
    return &marked_numbers[number % MARKED_NUMBERS];
}

static struct match {
    __u64 check, rules;
} matches[MATCHES];

// A question about a file or an address. `rules` goes in as those that are asked about, and comes back as those met.
struct query {
    __u64 rules;
    __u32 slot;
    __u32 deepest; // only those that the most specific mark or range names
};

struct search {
    struct mount *mount;
    struct dentry *dentry;
    __u64 undecided, matched;
    __u32 slot, deepest;
};

// A bind mount must not lead out from under a rule's folder, so the climb follows each file system to its own root, and
// only then goes on from where it is mounted.
static long visit_folder(__u32 step, struct search *search)
{
    struct dentry *dentry = search->dentry;
    struct mark *mark = find_mark(search->slot, key_of_inode(BPF_CORE_READ(dentry, d_inode)));
    if (mark) {
        search->matched |= search->undecided & mark->under & ~mark->except;
        search->undecided &= ~(mark->under | mark->except);
        if (search->deepest && search->matched)
            search->undecided = 0;
    }
    struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
    if (parent == dentry) {
        struct mount *mount = search->mount;
        struct mount *below = BPF_CORE_READ(mount, mnt_parent);
        parent = below == mount ? NULL : BPF_CORE_READ(mount, mnt_mountpoint);
        search->mount = below;
    }
    search->dentry = parent;
    return !parent || !search->undecided;
}

__noinline int search_folders(struct query *query, __u64 vfsmount, __u64 dentry)
{
    if (!query)
        return 0;
    const struct policy *policy = policy_in(query->slot);
    struct search search = {NULL, NULL, query->rules, unknown_zero, query->slot, query->deepest};
    // An overlay must not lead out from under a rule either, so the file in its layer is checked first.
    struct inode *inode = BPF_CORE_READ((struct dentry *)dentry, d_inode);
    if (BPF_CORE_READ(inode, i_sb, s_magic) == OVERLAYFS_SUPER_MAGIC) {
        struct layers layers = layers_of((__u64)inode);
        search.dentry = layers.upper ? layers.upper : layers.lower;
        bpf_loop(MAX_PATH_DEPTH, visit_folder, &search, 0);
    }
    search.mount = vfsmount ? (void *)(vfsmount - bpf_core_field_offset(struct mount, mnt)) : NULL;
    search.dentry = (void *)dentry;
    bpf_loop(MAX_PATH_DEPTH, visit_folder, &search, 0);
    // A path that is too deep to climb is presumed to match every rule but those that ignore.
    __u64 presumed = search.dentry ? ~policy->then[THEN_IGNORE] : policy->everywhere;
    query->rules = search.matched | (search.undecided & presumed);
    return 0;
}

// `id` tells the file from one that had its dentry before.
static __always_inline __u64 match_path_ref(struct query query, struct path_ref where, __u64 id)
{
    // The salt is mixed first, or a step of it could make up for a difference in the rules that are asked about.
    __u64 key = mix(mix(policy_in(query.slot)->salt, match_epoch), query.rules) + query.deepest;
    key = mix(mix(key + where.mount, where.dentry << 16), id);
    struct match *cached = &matches[key % MATCHES];
    struct match match = *(volatile struct match *)cached;
    if (match.check == mix(key, match.rules))
        return match.rules;
    search_folders(&query, where.mount, where.dentry);
    *cached = (struct match){mix(key, query.rules), query.rules};
    return query.rules;
}

static __always_inline __u64 id_of_inode(struct inode *inode)
{
    return inode ? inode->i_ino + ((__u64)inode->i_generation << 32) : 0;
}

static __always_inline __u64 probe_id_of(__u64 dentry)
{
    struct inode *inode = BPF_CORE_READ((struct dentry *)dentry, d_inode);
    return BPF_CORE_READ(inode, i_ino) + ((__u64)BPF_CORE_READ(inode, i_generation) << 32);
}

struct peer {
    union address address;
    __u64 port;
};

struct range_search {
    struct peer peer;
    __u64 undecided, matched, at_port;
    __u32 slot, deepest;
};

static long visit_port(__u32 index, struct range_search *search)
{
    const struct range *range = &policy_in(search->slot)->ranges[index % MAX_RANGES];
    if (range->port && range->port == search->peer.port)
        search->at_port |= range->within;
    return 0;
}

static long visit_network(__u32 index, struct range_search *search)
{
    const struct range *range = &policy_in(search->slot)->ranges[index % MAX_RANGES];
    const __u64 *halves = search->peer.address.halves;
    if (range->port || (halves[0] & range->mask.halves[0]) != range->address.halves[0] ||
        (halves[1] & range->mask.halves[1]) != range->address.halves[1])
        return 0;
    search->matched |= search->undecided & range->within & ~range->except;
    search->undecided &= ~(range->within | range->except);
    return search->deepest && search->matched;
}

__noinline int match_peer(struct query *query, const struct peer *peer)
{
    if (!query || !peer)
        return 0;
    const struct policy *policy = policy_in(query->slot);
    struct range_search search = {*peer, query->rules, unknown_zero, policy->any_port, query->slot, query->deepest};
    bpf_loop(policy->range_count, visit_port, &search, 0);
    search.undecided &= search.at_port;
    bpf_loop(policy->range_count, visit_network, &search, 0);
    query->rules = search.matched | (query->deepest && search.matched ? 0 : search.undecided & policy->everywhere);
    return 0;
}
