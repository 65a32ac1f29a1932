// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Reports flows, and drops those that tell nothing new.
//
// Every node has a version, which each new flow into it raises. A flow repeats if its source still has the version
// that the flow's last report saw. All tables here are indexed by hash and never locked: nodes that share a version,
// or flows that evict each other, only cause extra reports.
#pragma once

#include "lib/turns.h"

const volatile __u64 delta_jiffies;

// The daemon raises this to have every flow and description sent afresh.
__u64 epoch;

enum { VERSIONS = 1 << 16, RUNS = 1 << 16, DESCRIPTIONS = 1 << 16, TENTATIVE_WRITES = 1 << 12, NAT_LAYERS = 3 };

// The top bits of a version count the calls, such as splice, that are writing into the node right now.
#define FILLING (1ULL << 48)

// The repeats of one flow. `stamp` binds the flow to its source's version in one word, which cannot tear.
struct run {
    __u64 stamp;
    __u64 reported; // jiffies
    __u64 first;
    __u64 count;
};

// A write that was reported as it began and has not returned.
struct tentative_write {
    __u32 thread;
    __u32 run;
    __u64 first;
};

static __u64 versions[VERSIONS];
static struct run runs[RUNS];
static __u64 descriptions[DESCRIPTIONS];
static struct tentative_write tentative_writes[TENTATIVE_WRITES];

// For one direction of a connection, its hash beyond this host's NAT.
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 32768);
    __type(key, __u64);
    __type(value, __u64);
} translations SEC(".maps");

bool translating;

enum endpoint_flag {
    ENDPOINT_LASTING_INFLOW = 1 << 0, // someone has it mapped for writing
    ENDPOINT_IP = 1 << 1,
    ENDPOINT_STREAM = FLAG_STREAM,
    ENDPOINT_SERVED = FLAG_SERVED,
};

// An object that a process reads or writes, with what reduction needs to know about it.
struct endpoint {
    struct object_key key;
    __u64 id;         // tells it from all others while it is in use
    __u64 read_slot;  // selects the version that a read depends on
    __u64 write_slot; // selects the version that a write raises: for a socket, the other end's inbox
    __u64 peer;       // the cookie of a Unix socket's other end
    __u32 flags;
    __u32 position; // as in a flow's record
};

// Neighbouring pids get separate cache lines.
static __always_inline __u64 process_version_slot(__u32 pid)
{
    return pid * 9ULL;
}

static __always_inline __u64 inode_version_slot(__u64 number)
{
    return mix(0, number);
}

// A slot is chosen by what every hook has at hand. Objects that share one only cause extra reports.
static __always_inline __u64 version_slot_of(const struct object_key *key)
{
    if (key->kind == KIND_PROCESS)
        return process_version_slot(key->generation);
    return key->kind == KIND_SOCKET ? hash_key(key) : inode_version_slot(key->number);
}

static __always_inline void set_endpoint(struct endpoint *endpoint, struct object_key key)
{
    __u64 version_slot = version_slot_of(&key);
    *endpoint =
        (struct endpoint){.key = key, .id = hash_key(&key), .read_slot = version_slot, .write_slot = version_slot};
}

static __always_inline __u64 *version_of(__u64 version_slot)
{
    return &versions[version_slot % VERSIONS];
}

static __always_inline __u64 raise_version(__u64 version_slot)
{
    return __sync_fetch_and_add(version_of(version_slot), 1);
}

static __always_inline bool is_described(__u64 fingerprint)
{
    return descriptions[fingerprint % DESCRIPTIONS] == fingerprint + epoch;
}

static __always_inline void mark_described(__u64 fingerprint)
{
    descriptions[fingerprint % DESCRIPTIONS] = fingerprint + epoch;
}

// Each datagram peer has a node of its own, so that a server's clients stay apart.
static __always_inline struct object_key unix_key(__u64 cookie, __u64 peer, bool datagram)
{
    return (struct object_key){.number = cookie, .scope = datagram ? peer : 0, .kind = KIND_SOCKET};
}

static __always_inline bool flows_in(enum op op)
{
    return op == OP_READ || op == OP_RECEIVE || op == OP_LOAD || op == OP_ACCEPT;
}

static __always_inline __u64 flow_id(struct task_struct *task, __u64 id, enum op op)
{
    return mix(mix(id + op, task->start_boottime + epoch), (task->self_exec_id << 32) + task->pid);
}

struct report {
    __u64 name;
    __u64 version; // of the source
    __u64 since;   // when the call began, if the flow may lie anywhere within it
    __u8 op;
    bool tentative;
    bool repeats;
};

static __always_inline void raise_translations(__u64 version_slot)
{
    for (int layer = 0; layer < NAT_LAYERS; layer++) {
        __u64 *beyond = bpf_map_lookup_elem(&translations, &version_slot);
        if (!beyond)
            return;
        version_slot = *beyond;
        raise_version(version_slot);
    }
}

static __always_inline void raise_target(struct task_struct *task, const struct endpoint *endpoint)
{
    __u64 before = raise_version(endpoint->write_slot);
    if (endpoint->read_slot == endpoint->write_slot) {
        // A thread's own write does not make its next read new. Otherwise writes and reads in turn would never repeat.
        __u64 name = flow_id(task, endpoint->id, OP_READ);
        __sync_val_compare_and_swap(&runs[name % RUNS].stamp, name + before, name + before + 1);
    } else if (translating && endpoint->flags & ENDPOINT_IP) {
        raise_translations(endpoint->write_slot);
    }
}

static __always_inline bool submit_flow(struct flow_record *record, const struct endpoint *endpoint)
{
    if (!submit(record, sizeof *record, BULK))
        return false;
    if (!endpoint->peer || flows_in(record->header.op))
        return true;
    record->header.op = OP_TRANSFER;
    record->source = endpoint->key;
    record->target = unix_key(endpoint->peer, endpoint->key.number, endpoint->key.scope);
    return submit(record, sizeof *record, BULK);
}

// The source's version was read before the time, and the target's is raised after it, whether or not the ring has room.
__noinline int report_flow(const struct endpoint *endpoint, const struct report *report)
{
    struct task_struct *task = bpf_get_current_task_btf();
    if (!endpoint || !report || process_flags_of(task->tgid) & PROCESS_UNWATCHED)
        return 0;
    struct run *run = &runs[report->name % RUNS];
    bool inward = flows_in(report->op);
    struct flow_record record = {.header = header_now(RECORD_FLOW, report->op), .count = 1};
    record.first = report->since ? report->since : record.header.time;

    // A remote peer has no version, so each report of what it sent counts as new.
    bool continues = report->repeats && !(inward && endpoint->flags & ENDPOINT_IP);
    if (continues) {
        record.first = run->first;
        record.count = run->count + 1;
    }
    if (inward) {
        record.source = endpoint->key;
        record.target = process_key(task);
        if (!continues)
            raise_version(process_version_slot(task->tgid));
    } else {
        record.source = process_key(task);
        record.target = endpoint->key;
        if (!continues)
            raise_target(task, endpoint);
    }

    record.header.flags = endpoint->flags & (ENDPOINT_STREAM | ENDPOINT_SERVED);
    record.position = endpoint->position;
    if (report->tentative && !continues)
        record.header.flags |= FLAG_TENTATIVE;
    if (!submit_flow(&record, endpoint))
        return 0;
    *run = (struct run){report->name + report->version, bpf_jiffies64(), record.first, record.count};
    if (record.header.flags & FLAG_TENTATIVE)
        tentative_writes[record.header.thread % TENTATIVE_WRITES] =
            (struct tentative_write){record.header.thread, report->name % RUNS, record.first};
    return 0;
}

// Fills in `report`, and returns whether the flow is a repeat that need not be reported yet.
static __always_inline bool is_duplicate(struct report *report, __u64 id, __u64 read_slot, bool is_new_inflow)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 pid = task->tgid;
    bool inward = flows_in(report->op);
    report->version = *(volatile __u64 *)version_of(inward ? read_slot : process_version_slot(pid));
    report->name = flow_id(task, id, report->op);
    struct run *run = &runs[report->name % RUNS];
    report->repeats = run->stamp == report->name + report->version && report->version < FILLING &&
                      !(inward ? is_new_inflow : process_flags_of(pid) & PROCESS_LASTING_INFLOW);
    if (!report->repeats || bpf_jiffies64() - run->reported >= delta_jiffies)
        return false;
    run->count++;
    return true;
}

enum following { UNFOLLOWED, IN_A_RUN, OUTSIDE_A_RUN };

// Without templates the verifier removes the calls to these, which are in loops.bpf.c. They are called one after
// another, since a hook's stack has no room for one on top of the other.
const volatile bool has_loops;
__noinline int loops_of_program(void);
__noinline int follow_loop(const struct endpoint *endpoint, enum op op);
__noinline int report_unreduced(const struct endpoint *endpoint, enum op op);
__noinline int report_deviation(void);

static __always_inline void record_flow_since(const struct endpoint *endpoint, enum op op, bool tentative, __u64 since)
{
    bool moves_data = op == OP_READ || op == OP_WRITE || op == OP_SEND || op == OP_RECEIVE;
    enum following following = has_loops && moves_data && !since ? follow_loop(endpoint, op) : UNFOLLOWED;
    if (following == IN_A_RUN)
        return;
    if (following == OUTSIDE_A_RUN) {
        report_unreduced(endpoint, op);
        report_deviation();
        return;
    }
    // A receive after a turn is a new request, however soon it follows the last.
    bool is_news = endpoint->flags & ENDPOINT_LASTING_INFLOW;
    if ((op == OP_SEND || op == OP_RECEIVE) && endpoint->flags & ENDPOINT_STREAM)
        is_news = take_turn(endpoint->id, op, endpoint->flags & ENDPOINT_SERVED);
    struct report report = {.since = since, .op = op, .tentative = tentative};
    if (!is_duplicate(&report, endpoint->id, endpoint->read_slot, is_news))
        report_flow(endpoint, &report);
}

// A flow that has happened. Reads are reported at return, so that a blocked reader follows its writer.
static __always_inline void record_flow(const struct endpoint *endpoint, enum op op)
{
    record_flow_since(endpoint, op, false, 0);
}

// A write is reported at entry, since a reader may have the data before the call returns, if it ever does.
static __always_inline void begin_tentative_write(const struct endpoint *endpoint, enum op op)
{
    record_flow_since(endpoint, op, true, 0);
}

static __always_inline void end_tentative_write(bool moved_data)
{
    __u32 thread = bpf_get_current_task_btf()->pid;
    struct tentative_write *pending = &tentative_writes[thread % TENTATIVE_WRITES];
    if (pending->thread != thread)
        return;
    pending->thread = 0;
    if (moved_data)
        return;
    runs[pending->run % RUNS].stamp = 0;
    struct record_header withdrawal = {.type = RECORD_WITHDRAWAL, .thread = thread, .time = pending->first};
    submit(&withdrawal, sizeof withdrawal, BULK);
}

// An edge from the current process that is no data flow, and so never repeats. `text` is a kernel string, or null.
__noinline int report_action(const struct endpoint *target, enum op op, __u64 text, __u64 value)
{
    if (!target)
        return 0;
    struct action_record action = {header_now(RECORD_ACTION, op), current_process(), target->key, {value, 0}, ""};
    if (text)
        bpf_probe_read_kernel_str(action.text, sizeof action.text, (void *)text);
    raise_version(target->write_slot);
    submit(&action, sizeof action, BULK);
    return 0;
}
