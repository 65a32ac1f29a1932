// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Hands events to users' monitors. Each has a ring of its own, so a slow one costs nobody else anything.
#pragma once

#include "policy/check.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, MAX_MONITORS);
    __type(key, __u32);
    __array(
        values, struct {
            __uint(type, BPF_MAP_TYPE_RINGBUF);
            __uint(max_entries, 4096);
        });
} monitor_rings SEC(".maps");

struct monitor_counters monitor_counters[MAX_MONITORS];

struct process_table {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MAX_MONITORED_PROCESSES);
    __type(key, struct monitored_process);
    __type(value, __u32);
};

// Holds whether a process is dark. It enters just before its rights first change while its monitor can see it.
struct process_table seen_processes SEC(".maps");

struct process_table paused_processes SEC(".maps");

static __always_inline bool is_dumpable(struct task_struct *task)
{
    if (bpf_core_field_exists(task->exec_state))
        return task->exec_state->dumpable == TASK_DUMPABLE_OWNER;
    struct mm_struct *memory = task->mm;
    if (bpf_core_field_exists(memory->flags))
        return (memory->flags & DUMPABLE_MASK) == TASK_DUMPABLE_OWNER;
    return (((struct mm_struct___6_18 *)memory)->flags.__mm_flags[0] & DUMPABLE_MASK) == TASK_DUMPABLE_OWNER;
}

// A user may see only what they could attach a debugger to. Capabilities within a user namespace are their own. As
// with a debugger, a process in a monitored tree does not escape by making itself undumpable once it has been seen.
// The real and effective ids are left to the caller, since they are part of each rule's `who`.
static __always_inline bool is_visible_to(const struct monitor *monitor, __u32 index)
{
    if (monitor->sees_all)
        return true;
    struct task_struct *task = bpf_get_current_task_btf();
    const struct cred *cred = task->real_cred;
    __u32 uid = monitor->uid;
    if (cred->suid.val != uid || cred->sgid.val != monitor->gid || (uid && permitted(cred) && !cred->user_ns->level))
        return false;
    return is_dumpable(task) || (monitor->follows_tree &&
                                 bpf_map_lookup_elem(&seen_processes, &(struct monitored_process){task->tgid, index}));
}

// Stops the current process as its system call returns. The daemon continues it once the monitor has caught up. The
// second entry is for a daemon that took the first before the signal was sent.
static __always_inline void pause_for(__u32 index, struct monitor_counters *counts)
{
    struct monitored_process key = {bpf_get_current_task_btf()->tgid, index};
    if (bpf_map_update_elem(&paused_processes, &key, &key.pid, BPF_ANY) != 0)
        return;
    bpf_send_signal(SIGSTOP);
    bpf_map_update_elem(&paused_processes, &key, &key.pid, BPF_NOEXIST);
    __sync_fetch_and_add(&counts->paused, 1);
}

static __always_inline void append_data(struct scratch *scratch, const struct policy_check *check, __u64 most)
{
    __u64 at = scratch->size;
    __u64 size = check->data.size < most ? check->data.size : most;
    barrier_var(at);
    barrier_var(size);
    if (at > SCRATCH_TEXT_LIMIT || size > MONITOR_DATA_LIMIT ||
        bpf_probe_read_user(&scratch->bytes[at], size, (void *)check->data.address))
        return;
    scratch->size = at + size;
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
    index = policy->rules[index % MAX_RULES].monitor;
    barrier_var(index);
    return index % MAX_MONITORS;
}

static __always_inline bool is_transfer(const struct policy_check *check)
{
    return check->op == OP_READ || check->op == OP_WRITE;
}

static __always_inline void fill_monitor_record(struct monitor_record *record, const struct policy_check *check,
                                                const struct monitor *monitor, __u32 rule)
{
    __u64 ids = bpf_get_current_pid_tgid();
    record->pid = ids >> 32;
    record->thread = ids;
    record->time = monitor->wants_time ? bpf_ktime_get_boot_ns() : 0;
    record->address = check->peer.address;
    record->path = (struct path_info){};
    record->value = check->value;
    record->port = check->peer.port;
    record->op = check->op;
    record->about = check->about;
    record->rule = rule - monitor->first_rule;
    record->moved = record->has_path = false;
    record->visibility = VISIBILITY_UNCHANGED;
}

static __always_inline int count_lost(__u64 index)
{
    barrier_var(index);
    __sync_fetch_and_add(&monitor_counters[index % MAX_MONITORS].lost, 1);
    return 0;
}

// For an event with a path or data.
__noinline int output_long_event(const struct policy_check *check, __u32 rule)
{
    if (!check)
        return 0;
    __u32 index = monitor_index(policy_of(check), rule);
    const struct monitor *monitor = &policy_of(check)->monitors[index];
    void *own_ring = bpf_map_lookup_elem(&monitor_rings, &index);
    struct scratch *scratch = own_ring ? begin_scratch(sizeof(struct monitor_record)) : NULL;
    if (!scratch)
        return count_lost(index);
    struct monitor_record *record = &scratch->monitored;
    fill_monitor_record(record, check, monitor, rule);
    record->moved = is_transfer(check) && check->past;
    record->has_path = monitor->wants_path && check->where.dentry;
    if (record->has_path) {
        struct dentry *entry = record->moved ? NULL : (void *)check->new_entry;
        if (entry)
            append_component(scratch, BPF_CORE_READ(entry, d_name.name), BPF_CORE_READ(entry, d_name.len));
        record->path.size = scratch->size - sizeof *record;
        append_path(scratch, &record->path, check->where.mount, check->where.dentry);
    }
    if (record->moved)
        append_data(scratch, check, monitor->max_data);
    __u64 wake = wake_for(monitor, bpf_ringbuf_query(own_ring, BPF_RB_AVAIL_DATA), scratch->size);
    __u64 size = scratch->size;
    barrier_var(size);
    bool taken = size <= SCRATCH_LIMIT && bpf_ringbuf_output(own_ring, scratch->bytes, size, wake) == 0;
    __sync_lock_test_and_set(&scratch->claimed, 0);
    return taken ? 0 : count_lost(index);
}

enum { NOTIFIED = MAX_RULES, REFUSING };

// Deals with the monitor of the first rule that is left, and takes its rules away. An event with a path or data is left
// to the caller, who has the stack for it, by returning the rule. A monitor that refuses keeps the second half of its
// ring for what cannot be refused.
__noinline int notify_monitor(struct policy_check *check)
{
    if (!check)
        return NOTIFIED;
    const struct policy *policy = policy_of(check);
    __u32 rule = index_of(first_of(check->query.rules));
    __u32 index = monitor_index(policy, rule);
    const struct monitor *monitor = &policy->monitors[index];
    struct monitor_counters *counts = &monitor_counters[index];
    check->query.rules &= ~monitor->rules;
    void *own_ring = bpf_map_lookup_elem(&monitor_rings, &index);
    if (!own_ring || !is_visible_to(monitor, index))
        return NOTIFIED;

    __u64 used = bpf_ringbuf_query(own_ring, BPF_RB_AVAIL_DATA);
    if (monitor->refuses && !check->past && used > monitor->ring_size / 2) {
        __sync_fetch_and_add(&counts->refused, 1);
        return REFUSING;
    }
    if (monitor->pauses && used > monitor->ring_size / 2 && check->op != OP_EXIT)
        pause_for(index, counts);
    if (is_transfer(check) && (check->past || (policy->with_data & monitor->rules && is_in_plain_call())))
        return check->past ? (int)rule : NOTIFIED;
    if (monitor->wants_path && check->where.dentry)
        return (int)rule;
    struct monitor_record *record = bpf_ringbuf_reserve(own_ring, sizeof *record, 0);
    if (record) {
        fill_monitor_record(record, check, monitor, rule);
        bpf_ringbuf_submit(record, wake_for(monitor, used, sizeof *record));
    } else {
        count_lost(index);
    }
    return NOTIFIED;
}

static __always_inline __u32 notify_monitors(struct policy_check *check)
{
    __u32 refusing = 0;
#pragma clang loop unroll(disable)
    for (int notified = 0; notified < MAX_MONITORS && check->query.rules; notified++) {
        __u32 answer = notify_monitor(check);
        if (answer < NOTIFIED)
            output_long_event(check, answer);
        else
            refusing |= answer - NOTIFIED;
    }
    return refusing ? EAGAIN : 0;
}
