// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Hands events to users' monitors. Each has a ring of its own, so a slow one costs nobody else anything.
#pragma once

#include "policy/check.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, MOST_MONITORS);
    __type(key, __u32);
    __array(
        values, struct {
            __uint(type, BPF_MAP_TYPE_RINGBUF);
            __uint(max_entries, 4096);
        });
} monitor_rings SEC(".maps");

struct monitor_counters monitor_counters[MOST_MONITORS];

// A user may see only what they could attach a debugger to. Capabilities within a user namespace are their own.
// The real and effective ids are part of each rule's `who`.
static __always_inline bool is_visible_to(const struct monitor *monitor)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const struct cred *cred = task->real_cred;
    __u32 uid = monitor->uid;
    return cred->suid.val == uid && cred->sgid.val == monitor->gid &&
           (task->mm->flags & DUMPABLE_MASK) == DUMPABLE_BY_USER &&
           (!uid || !permitted(cred) || cred->user_ns->level > 0);
}

static __always_inline void append_data(struct draft *draft, const struct deed *deed, __u64 most)
{
    __u64 at = draft->size;
    __u64 size = deed->data.size < most ? deed->data.size : most;
    barrier_var(at);
    barrier_var(size);
    if (at > DRAFT_TEXT_LIMIT || size > MONITOR_DATA_LIMIT ||
        bpf_probe_read_user(&draft->bytes[at], size, (void *)deed->data.address))
        return;
    draft->size = at + size;
}

// The daemon looks at a buffered ring now and then, and is woken as each quarter of it fills.
static __always_inline __u64 wake_for(const struct monitor *monitor, __u64 used, __u64 size)
{
    if (monitor->immediate)
        return 0;
    return (used ^ (used + size + BPF_RINGBUF_HDR_SZ)) >= monitor->ring_size / 4 ? BPF_RB_FORCE_WAKEUP
                                                                                 : BPF_RB_NO_WAKEUP;
}

// Threads that are within a read or write whose end will be reported, with its data.
enum { PLAIN_CALLS = 1 << 12 };
static __u32 in_plain_call[PLAIN_CALLS];

static __always_inline __u32 *plain_call_of(__u32 thread)
{
    return &in_plain_call[thread % PLAIN_CALLS];
}

static __always_inline bool is_in_plain_call(void)
{
    __u32 thread = bpf_get_current_task_btf()->pid;
    return *plain_call_of(thread) == thread;
}

static __always_inline __u32 monitor_index(const struct policy *policy, __u32 rule)
{
    __u64 index = rule;
    barrier_var(index);
    index = policy->rules[index % MOST_RULES].monitor;
    barrier_var(index);
    return index % MOST_MONITORS;
}

static __always_inline bool is_transfer(const struct deed *deed)
{
    return deed->op == OP_READ || deed->op == OP_WRITE;
}

static __always_inline void fill_in(struct monitor_record *record, const struct deed *deed,
                                    const struct monitor *monitor, __u32 rule)
{
    __u64 ids = bpf_get_current_pid_tgid();
    record->pid = ids >> 32;
    record->thread = ids;
    record->time = monitor->wants_time ? bpf_ktime_get_boot_ns() : 0;
    record->address = deed->peer.address;
    record->path = (struct path_info){};
    record->value = deed->value;
    record->port = deed->peer.port;
    record->op = deed->op;
    record->about = deed->about;
    record->rule = rule - monitor->first_rule;
    record->moved = record->has_path = false;
}

static __always_inline int count_lost(__u64 index)
{
    barrier_var(index);
    __sync_fetch_and_add(&monitor_counters[index % MOST_MONITORS].lost, 1);
    return 0;
}

// For an event with a path or data.
__noinline int output_at_length(const struct deed *deed, __u32 rule)
{
    if (!deed)
        return 0;
    __u32 index = monitor_index(policy_of(deed), rule);
    const struct monitor *monitor = &policy_of(deed)->monitors[index];
    void *own_ring = bpf_map_lookup_elem(&monitor_rings, &index);
    struct draft *draft = own_ring ? begin_draft(sizeof(struct monitor_record)) : NULL;
    if (!draft)
        return count_lost(index);
    struct monitor_record *record = &draft->monitored;
    fill_in(record, deed, monitor, rule);
    record->moved = is_transfer(deed) && deed->past;
    record->has_path = monitor->wants_path && deed->place.dentry;
    if (record->has_path) {
        struct dentry *entry = record->moved ? NULL : (void *)deed->new_entry;
        if (entry)
            append_component(draft, BPF_CORE_READ(entry, d_name.name), BPF_CORE_READ(entry, d_name.len));
        record->path.size = draft->size - sizeof *record;
        append_path(draft, &record->path, deed->place.mount, deed->place.dentry);
    }
    if (record->moved)
        append_data(draft, deed, monitor->most_data);
    __u64 wake = wake_for(monitor, bpf_ringbuf_query(own_ring, BPF_RB_AVAIL_DATA), draft->size);
    __u64 size = draft->size;
    barrier_var(size);
    bool taken = size <= DRAFT_LIMIT && bpf_ringbuf_output(own_ring, draft->bytes, size, wake) == 0;
    __sync_lock_test_and_set(&draft->claimed, 0);
    return taken ? 0 : count_lost(index);
}

enum { TOLD = MOST_RULES, REFUSING };

// Deals with the monitor of the first rule that is left, and takes its rules away. An event with a path or data is left
// to the caller, who has the stack for it, by returning the rule. A monitor that refuses keeps the second half of its
// ring for what cannot be refused.
__noinline int tell_monitor(struct deed *deed)
{
    if (!deed)
        return TOLD;
    const struct policy *policy = policy_of(deed);
    __u32 rule = index_of(first_of(deed->query.rules));
    __u32 index = monitor_index(policy, rule);
    const struct monitor *monitor = &policy->monitors[index];
    struct monitor_counters *counts = &monitor_counters[index];
    deed->query.rules &= ~monitor->rules;
    void *own_ring = bpf_map_lookup_elem(&monitor_rings, &index);
    if (!own_ring || !is_visible_to(monitor))
        return TOLD;

    __u64 used = bpf_ringbuf_query(own_ring, BPF_RB_AVAIL_DATA);
    if (monitor->refuses && !deed->past && used > monitor->ring_size / 2) {
        __sync_fetch_and_add(&counts->refused, 1);
        return REFUSING;
    }
    if (is_transfer(deed) && (deed->past || (policy->with_data & monitor->rules && is_in_plain_call())))
        return deed->past ? (int)rule : TOLD;
    if (monitor->wants_path && deed->place.dentry)
        return (int)rule;
    struct monitor_record *record = bpf_ringbuf_reserve(own_ring, sizeof *record, 0);
    if (record) {
        fill_in(record, deed, monitor, rule);
        bpf_ringbuf_submit(record, wake_for(monitor, used, sizeof *record));
    } else {
        count_lost(index);
    }
    return TOLD;
}

static __always_inline __u32 tell_monitors(struct deed *deed)
{
    __u32 refusing = 0;
#pragma clang loop unroll(disable)
    for (int told = 0; told < MOST_MONITORS && deed->query.rules; told++) {
        __u32 answer = tell_monitor(deed);
        if (answer < TOLD)
            output_at_length(deed, answer);
        else
            refusing |= answer - TOLD;
    }
    return refusing ? EAGAIN : 0;
}
