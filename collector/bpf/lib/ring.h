// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The ring buffer to the daemon, its loss counters, and scratch buffers in which long records are built.
#pragma once

#include "lib/kernel.h"
#include "records.h"

const volatile __u64 ring_size;

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct counters);
} counters SEC(".maps");

enum priority { BULK, VITAL, URGENT };

static __always_inline struct counters *own_counters(void)
{
    __u32 only = 0;
    return bpf_map_lookup_elem(&counters, &only);
}

static __always_inline void count_no_memory(void)
{
    struct counters *counts = own_counters();
    if (counts) {
        __sync_fetch_and_add(&counts->produced, 1);
        __sync_fetch_and_add(&counts->lost_no_memory, 1);
    }
}

// The last quarter of the ring is kept for vital records, so that a flood of flows cannot hide an exec.
// A wake-up costs more than a record, so the daemon polls, and is woken only as each eighth of the ring fills,
// or for an urgent record.
static __always_inline bool submit(void *record, __u64 size, enum priority priority)
{
    struct counters *counts = own_counters();
    if (!counts)
        return false;
    __sync_fetch_and_add(&counts->produced, 1);

    __u64 used = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
    __u64 needed = used + size + BPF_RINGBUF_HDR_SZ;
    __u64 wake = priority == URGENT || (used ^ needed) >= ring_size / 8 ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
    if ((priority != BULK || needed <= ring_size / 4 * 3) && bpf_ringbuf_output(&ring, record, size, wake) == 0)
        return true;
    __sync_fetch_and_add(priority == VITAL ? &counts->lost_vital : &counts->lost_bulk, 1);
    return false;
}

static __always_inline struct record_header header_now(enum record_type type, enum op op)
{
    return (struct record_header){
        .type = type, .op = op, .thread = bpf_get_current_task_btf()->pid, .time = bpf_ktime_get_boot_ns()};
}

enum {
    NAME_SIZE = 256,
    SCRATCH_TEXT_LIMIT = sizeof(struct process_record) + (3 * (PATH_LIMIT + NAME_SIZE)),
    SCRATCH_LIMIT = SCRATCH_TEXT_LIMIT + ARGUMENTS_LIMIT,
};

// A record too long for the stack. A program can be preempted, so a buffer for each CPU would not be private.
struct scratch {
    __u32 claimed;
    __u32 size;
    union {
        struct record_header header;
        struct process_record process;
        struct file_record file;
        struct rename_record rename;
        struct monitor_record monitored;
        __u8 bytes[SCRATCH_LIMIT];
    };
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, __u32);
    __type(value, struct scratch);
} scratch_buffers SEC(".maps");

// Returns the index of a free scratch buffer, or -1 if all are in use.
__noinline int claim_scratch(void)
{
    __u32 own = bpf_get_smp_processor_id();
#pragma clang loop unroll(disable)
    for (__u32 tried = 0; tried <= SPARE_SCRATCH_BUFFERS; tried++) {
        __u32 index = own + tried;
        struct scratch *scratch = bpf_map_lookup_elem(&scratch_buffers, &index);
        if (scratch && __sync_val_compare_and_swap(&scratch->claimed, 0, 1) == 0)
            return (int)index;
    }
    count_no_memory();
    return -1;
}

static __always_inline struct scratch *begin_scratch(__u32 size)
{
    __u32 index = claim_scratch();
    struct scratch *scratch = bpf_map_lookup_elem(&scratch_buffers, &index);
    if (scratch)
        scratch->size = size;
    return scratch;
}

static __always_inline bool submit_scratch(struct scratch *scratch, enum priority priority)
{
    __u64 size = scratch->size;
    barrier_var(size);
    bool taken = size <= SCRATCH_LIMIT && submit(scratch->bytes, size, priority);
    __sync_lock_test_and_set(&scratch->claimed, 0);
    return taken;
}
