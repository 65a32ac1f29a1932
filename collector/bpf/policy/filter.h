// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Whether the level and the rules let a flow be recorded. What they hide is counted.
#pragma once

#include "policy/match.h"

// How many levels the CPU budget has taken away.
__u32 levels_lowered;

// From how many levels, counted from the top, the rules or the budget can hide anything.
__u32 levels_filtered;

static __always_inline bool may_hide(enum level needed)
{
    return levels_filtered >= LEVELS - needed;
}

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 2); // one for each of the host's slots
    __type(key, __u32);
    __type(value, struct hidden);
} hidden SEC(".maps");

// Finds the `record` and `ignore` rules of the current process. False if nothing is to be hidden from it.
static __always_inline bool filter_begin(struct query *query)
{
    __u32 slot = active_slot[OWNER_HOST] - 1;
    if (slot >= POLICY_SLOTS || !watched())
        return false;
    const struct policy *policy = policy_in(slot);
    __u64 selecting = policy->then[THEN_RECORD] | policy->then[THEN_IGNORE];
    *query = (struct query){0, slot, true};
    if (!selecting && escalations == expired_escalations)
        return true;
    struct process_policy applied = current_process_policy(slot);
    query->rules = applied.rules & selecting;
    return !applied.escalated_until || applied.escalated_until < bpf_ktime_get_boot_ns();
}

// `matched` are the rules whose `what` the flow meets.
static __always_inline bool filter_hides(const struct query *query, __u64 matched, enum level needed)
{
    const struct policy *policy = policy_in(query->slot);
    __u64 rule = first_of(matched ? matched : query->rules & policy->about[ABOUT_ANYTHING]);
    __u64 cause = HIDDEN_BY_BUDGET;
    if (rule & policy->then[THEN_IGNORE])
        cause = index_of(rule);
    else if (!rule && needed > policy->level)
        cause = HIDDEN_BY_LEVEL;
    else if (needed + levels_lowered <= LEVEL_FULL)
        return false;
    __u32 slot = query->slot;
    struct hidden *counted = bpf_map_lookup_elem(&hidden, &slot);
    if (counted)
        __sync_fetch_and_add(&counted->counts[cause], 1);
    return true;
}

// With no dentry, only rules without a `what` apply.
__noinline int hides_file(enum level needed, bool writing, __u64 mount, __u64 dentry)
{
    struct query query;
    if (!filter_begin(&query))
        return false;
    const struct policy *policy = policy_in(query.slot);
    __u64 matched = query.rules & (writing ? policy->about[ABOUT_WRITE] : policy->about[ABOUT_READ]);
    // Where all of a process is recorded and nothing is ignored, the path cannot matter.
    if (matched && dentry && (policy->then[THEN_IGNORE] || !(query.rules & policy->about[ABOUT_ANYTHING])))
        matched = match_path_ref((struct query){matched, query.slot, true}, (struct path_ref){mount, dentry},
                                 probe_id_of(dentry));
    return filter_hides(&query, dentry ? matched : 0, needed);
}

static __always_inline union address ipv4_address(__be32 address)
{
    return (union address){.words = {0, 0, bpf_htonl(0xffff), address}};
}

static __always_inline void read_peer(struct peer *peer, struct sock *sk)
{
    if (BPF_CORE_READ(sk, __sk_common.skc_family) == AF_INET)
        peer->address = ipv4_address(BPF_CORE_READ(sk, __sk_common.skc_daddr));
    else
        bpf_core_read(&peer->address, sizeof peer->address, &sk->__sk_common.skc_v6_daddr);
    peer->port = bpf_ntohs(BPF_CORE_READ(sk, __sk_common.skc_dport));
}

// The peer is the tuple's or, with none, the socket's.
__noinline int hides_peer(enum level needed, const struct tuple *tuple, __u64 sk)
{
    struct query query;
    if (!filter_begin(&query))
        return false;
    struct query met = {query.rules & policy_in(query.slot)->about[ABOUT_CONNECT], query.slot, true};
    if (met.rules) {
        struct peer peer = {};
        if (tuple)
            peer = (struct peer){tuple->remote, tuple->remote_port};
        else
            read_peer(&peer, (void *)sk);
        match_peer(&met, &peer);
    }
    return filter_hides(&query, met.rules, needed);
}

// Without rules, each of these is one test.
static __always_inline bool is_hidden_at(enum level needed, bool writing, struct path_ref where)
{
    return may_hide(needed) && hides_file(needed, writing, where.mount, where.dentry);
}

// For what has neither a path nor an address.
static __always_inline bool is_hidden(enum level needed)
{
    return may_hide(needed) && hides_file(needed, false, 0, 0);
}

static __always_inline bool is_hidden_socket(enum level needed, struct sock *sk)
{
    if (!may_hide(needed))
        return false;
    unsigned short family = sk->__sk_common.skc_family;
    return family == AF_INET || family == AF_INET6 ? hides_peer(needed, NULL, address_of(sk)) : is_hidden(needed);
}

// A pipe has a dentry, but lies under no folder.
static __always_inline bool has_path(struct inode *inode)
{
    return S_ISREG(inode->i_mode) || !(inode->i_sb->s_flags & SB_KERNMOUNT);
}

static __always_inline bool is_hidden_file(struct file *file, bool writing)
{
    if (!may_hide(LEVEL_FULL))
        return false;
    struct inode *inode = file->f_inode;
    bool stored = S_ISREG(inode->i_mode) || S_ISBLK(inode->i_mode);
    enum level needed = writing && stored ? LEVEL_STANDARD : LEVEL_FULL;
    if (!may_hide(needed))
        return false;
    struct path_ref where = has_path(inode) ? path_ref_of(&file->f_path) : (struct path_ref){};
    return hides_file(needed, writing, where.mount, where.dentry);
}
