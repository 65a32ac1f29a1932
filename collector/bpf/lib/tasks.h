// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// What is known about a process or a thread from one hook to the next.
#pragma once

#include "lib/ring.h"

enum process_flag {
    PROCESS_COLLECTOR = 1 << 0,
    PROCESS_MUTED = 1 << 1,
    PROCESS_LASTING_INFLOW = 1 << 2, // others can change its memory at any time
    PROCESS_INTERPRETER = 1 << 3,    // it runs a shell, Python or the like
    // The collector's own work is never recorded, or each record would cause another.
    PROCESS_UNWATCHED = PROCESS_COLLECTOR | PROCESS_MUTED,
};

enum {
    PROCESS_FLAG_BITS = 4,
    PROCESS_FLAG_MASK = (1 << PROCESS_FLAG_BITS) - 1,
    PIDS_PER_WORD = 32 / PROCESS_FLAG_BITS
};

// This has room for every possible pid, since a flag must never be evicted.
static __u32 process_flags[PID_MAX_LIMIT / PIDS_PER_WORD];

static __always_inline __u32 *process_flag_word(__u32 pid)
{
    return &process_flags[pid % PID_MAX_LIMIT / PIDS_PER_WORD];
}

static __always_inline __u32 process_flag_shift(__u32 pid)
{
    return pid % PIDS_PER_WORD * PROCESS_FLAG_BITS;
}

static __always_inline __u32 process_flags_of(__u32 pid)
{
    return *process_flag_word(pid) >> process_flag_shift(pid) & PROCESS_FLAG_MASK;
}

static __always_inline void add_process_flags(__u32 pid, __u32 added)
{
    __sync_fetch_and_or(process_flag_word(pid), added << process_flag_shift(pid));
}

static __always_inline void clear_process_flags(__u32 pid)
{
    __sync_fetch_and_and(process_flag_word(pid), ~((__u32)PROCESS_FLAG_MASK << process_flag_shift(pid)));
}

// The leader's start time survives an exec by another thread, which takes the leader's place.
static __always_inline struct object_key process_key(struct task_struct *task)
{
    return (struct object_key){task->group_leader->start_boottime, task->self_exec_id, task->tgid, KIND_PROCESS, 0};
}

static __always_inline struct object_key probe_process_key(struct task_struct *task)
{
    return (struct object_key){BPF_CORE_READ(task, group_leader, start_boottime), BPF_CORE_READ(task, self_exec_id),
                               BPF_CORE_READ(task, tgid), KIND_PROCESS, 0};
}

static __always_inline struct object_key current_process(void)
{
    return process_key(bpf_get_current_task_btf());
}

static __always_inline bool watched(void)
{
    return !(process_flags_of(bpf_get_current_task_btf()->tgid) & PROCESS_UNWATCHED);
}

// The capability set is two 32-bit words before Linux 6.3 and one 64-bit word since, with the same bytes.
static __always_inline __u64 permitted(const struct cred *cred)
{
    return *(__u64 *)((void *)cred + bpf_core_field_offset(cred->cap_permitted));
}

// overlayfs does its own work with the same functions, under the credentials of whoever mounted it.
static __always_inline bool has_overridden_creds(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    return task->cred != task->real_cred;
}

// Declares a map that keeps one `type` for each thread, for what the start of a call must tell its end.
#define THREAD_NOTES(name, value_type)                                                                                 \
    struct {                                                                                                           \
        __uint(type, BPF_MAP_TYPE_TASK_STORAGE);                                                                       \
        __uint(map_flags, BPF_F_NO_PREALLOC);                                                                          \
        __type(key, int);                                                                                              \
        __type(value, value_type);                                                                                     \
    } name SEC(".maps")

static __always_inline void *begin_note(void *notes)
{
    void *note = bpf_task_storage_get(notes, bpf_get_current_task_btf(), NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!note)
        count_no_memory();
    return note;
}

static __always_inline void *find_note(void *notes)
{
    return bpf_task_storage_get(notes, bpf_get_current_task_btf(), NULL, 0);
}
