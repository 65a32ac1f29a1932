// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Which rules a process is subject to, and whether it is escalated.
#pragma once

#include "lib/inodes.h"
#include "policy.h"

enum {
    PROCESS_POLICY_SLOTS = 1 << 12,
    MAX_INHERITING_PROCESSES = 1 << 15,
    GENERATIONS = 1024,
    CGROUP_STEPS = 1 << 20,
    CONTAINER_ID_DIGITS = 64
};

struct policy policies[POLICY_SLOTS];

// One more than the slot in force, or 0 for no rules. A program reads it once, and so sees one policy throughout.
volatile __u32 active_slot[OWNERS];

// Each escalation raises this, which invalidates every process's cached policy.
__u64 escalations;

// The daemon sets this to `escalations` once all of them have expired.
__u64 expired_escalations;

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, POLICY_SLOTS);
    __type(key, __u32);
    __array(
        values, struct {
            __uint(type, BPF_MAP_TYPE_HASH);
            __uint(map_flags, BPF_F_NO_PREALLOC);
            __uint(max_entries, 1);
            __uint(key_size, sizeof(struct mark_key));
            __uint(value_size, sizeof(struct mark));
        });
} marks SEC(".maps");

// Holds what each process has inherited, by pid. An orphan keeps its entry, so a double fork does not escape a rule.
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MAX_INHERITING_PROCESSES);
    __type(key, __u32);
    __type(value, struct inherited_state);
} inherited_states SEC(".maps");

// The cache takes no lock. `check` covers the other words, so a torn entry is only a miss.
struct process_policy {
    __u64 check;
    __u64 rules;
    __u64 escalated_until;
};

static struct process_policy process_policies[PROCESS_POLICY_SLOTS];

static __always_inline struct policy *policy_in(__u64 slot)
{
    barrier_var(slot);
    return &policies[slot % POLICY_SLOTS];
}

static __always_inline enum owner owner_of(__u32 slot)
{
    return slot / 2 % OWNERS;
}

static __always_inline struct mark *find_mark(__u32 slot, struct mark_key key)
{
    void *table = bpf_map_lookup_elem(&marks, &slot);
    return table ? bpf_map_lookup_elem(table, &key) : NULL;
}

static __always_inline struct mark_key key_of_inode(struct inode *inode)
{
    struct super_block *sb = BPF_CORE_READ(inode, i_sb);
    __u64 scope = (__u64)BPF_CORE_READ(sb, s_dev) << 32 | BPF_CORE_READ(inode, i_generation);
    return (struct mark_key){BPF_CORE_READ(inode, i_ino), scope + mix(0, subvolume_of(inode, sb, false))};
}

// What the rules say about the process's program and its pid, as a program or as an ancestor.
static __always_inline __u64 marks_of(__u32 slot, struct task_struct *task, bool as_ancestor)
{
    struct mark *mark = find_mark(slot, key_of_inode(BPF_CORE_READ(task, mm, exe_file, f_inode)));
    __u64 bits = 0;
    if (mark)
        bits = as_ancestor ? mark->ancestors : mark->programs;
    mark = find_mark(slot, (struct mark_key){BPF_CORE_READ(task, tgid), PID_SCOPE});
    if (mark)
        bits |= as_ancestor ? mark->ancestors : mark->programs;
    return bits;
}

struct ancestor_walk {
    struct task_struct *task;
    __u64 ancestors, escalated_until;
    __u32 slot;
    __u32 skipped; // the pid whose own marks do not count
};

static long visit_ancestor(__u32 step, struct ancestor_walk *walk)
{
    struct task_struct *task = walk->task;
    __u32 pid = BPF_CORE_READ(task, tgid);
    struct inherited_state *inherited = bpf_map_lookup_elem(&inherited_states, &pid);
    if (inherited) {
        walk->ancestors |= owner_of(walk->slot) ? inherited->ancestors[1] : inherited->ancestors[0];
        if (inherited->escalated_until > walk->escalated_until)
            walk->escalated_until = inherited->escalated_until;
    }
    if (pid != walk->skipped && policy_in(walk->slot)->ancestors)
        walk->ancestors |= marks_of(walk->slot, task, true);
    walk->task = BPF_CORE_READ(task, real_parent);
    return pid <= 1;
}

// Adds what the process `descendant` gets from `process` and all above it. The two may be the same.
__noinline int collect_inherited_state(struct inherited_state *inherited, __u32 slot, __u64 process, __u32 descendant)
{
    if (!inherited)
        return 0;
    struct ancestor_walk walk = {(void *)process, unknown_zero, inherited->escalated_until, slot, descendant};
    bpf_loop(GENERATIONS, visit_ancestor, &walk, 0);
    __u64 ancestors = walk.ancestors & policy_in(slot)->ancestors;
    if (owner_of(slot))
        inherited->ancestors[1] = ancestors;
    else
        inherited->ancestors[0] = ancestors;
    inherited->escalated_until = walk.escalated_until;
    return 0;
}

struct cgroup_scan {
    struct kernfs_node *node;
    const char *next;
    __u64 digits, id, recent, found;
};

// One byte of a name at a time, from the process's own group outwards. The outermost id wins, since a container may
// name the groups below its own as it likes.
static long scan_cgroup(__u32 step, struct cgroup_scan *scan)
{
    const __u64 conmon = 0x636f6e6d6f6e; // it watches a container from a group that is named after it
    char letter = 0;
    bpf_probe_read_kernel(&letter, 1, scan->next++);
    scan->recent = scan->recent << 8 | (__u8)letter;
    if ((letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'f')) {
        if (scan->digits++ < CONTAINER_DIGITS)
            scan->id = scan->id << 4 | (letter <= '9' ? letter - '0' : letter - 'a' + 10);
        return 0;
    }
    if (scan->digits == CONTAINER_ID_DIGITS)
        scan->found = IN_CONTAINER | scan->id;
    scan->digits = scan->id = unknown_zero;
    if (letter && scan->recent << 16 != conmon << 16)
        return 0;
    struct kernfs_node *parent = parent_group(scan->node);
    scan->node = parent;
    scan->next = BPF_CORE_READ(parent, name);
    return !parent;
}

__noinline __u64 find_container(__u64 task)
{
    struct kernfs_node *node = BPF_CORE_READ((struct task_struct *)task, cgroups, dfl_cgrp, kn);
    __u64 zero = unknown_zero;
    struct cgroup_scan scan = {node, BPF_CORE_READ(node, name), zero, zero, zero, zero};
    bpf_loop(CGROUP_STEPS, scan_cgroup, &scan, 0);
    return scan.found;
}

struct evaluation {
    __u64 facts[FACTS];
    __u64 rules;
    __u32 slot, at;
};

static long run_test(__u32 step, struct evaluation *evaluation)
{
    const struct test *test = &policy_in(evaluation->slot)->tests[evaluation->at % MAX_TESTS];
    evaluation->rules |= test->grants;
    evaluation->at = (evaluation->facts[test->fact % FACTS] & test->mask) == test->value ? test->pass : test->fail;
    return evaluation->at == 0;
}

// `applied->rules` goes in as the first test. The user is the process's own, and not one that overlayfs or io_uring has
// borrowed.
__noinline int run_tests(struct process_policy *applied, __u32 slot, __u64 process, __u64 ancestors, __u64 container)
{
    if (!applied)
        return 0;
    struct task_struct *task = (void *)process;
    const struct cred *cred = BPF_CORE_READ(task, real_cred);
    struct evaluation evaluation = {
        {[FACT_ANCESTORS] = ancestors, [FACT_CONTAINER] = container}, unknown_zero, slot, applied->rules};
    bpf_core_read(&evaluation.facts[FACT_UID], sizeof(__u32), &cred->uid.val);
    bpf_core_read(&evaluation.facts[FACT_EUID], sizeof(__u32), &cred->euid.val);
    bpf_core_read(&evaluation.facts[FACT_GID], sizeof(__u32), &cred->gid.val);
    bpf_core_read(&evaluation.facts[FACT_EGID], sizeof(__u32), &cred->egid.val);
    bpf_core_read(&evaluation.facts[FACT_PID], sizeof(__u32), &task->tgid);
    if (policy_in(slot)->facts & 1 << FACT_PROGRAMS)
        evaluation.facts[FACT_PROGRAMS] = marks_of(slot, task, false);
    bpf_loop(MAX_TESTS, run_test, &evaluation, 0);
    applied->rules = evaluation.rules;
    return 0;
}

// Runs the chain of tests that begins at `first_test` for any process.
__noinline int evaluate_who(struct process_policy *applied, __u32 slot, __u64 process, __u32 first_test)
{
    struct inherited_state inherited = {};
    if (!applied)
        return 0;
    if (policy_in(slot)->ancestors || escalations != expired_escalations)
        collect_inherited_state(&inherited, slot, process, BPF_CORE_READ((struct task_struct *)process, tgid));
    *applied = (struct process_policy){.rules = first_test, .escalated_until = inherited.escalated_until};
    __u64 ancestors = inherited.ancestors[0] | inherited.ancestors[1];
    __u64 container = policy_in(slot)->facts & 1 << FACT_CONTAINER ? find_container(process) : 0;
    return run_tests(applied, slot, process, ancestors, container);
}

static __always_inline __u64 process_policy_checksum(__u64 key, const struct process_policy *applied)
{
    return mix(key, applied->rules) + applied->escalated_until;
}

static __always_inline struct process_policy current_process_policy(__u32 slot)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const struct policy *policy = policy_in(slot);
    const struct cred *cred = task->real_cred;
    __u32 thread = task->pid;
    __u64 key = mix(policy->salt + escalations, task->start_boottime + (task->self_exec_id << 48));
    key = mix(key + thread, (__u64)cred->euid.val << 32 | cred->uid.val);
    key = mix(key, (__u64)cred->egid.val << 32 | cred->gid.val);
    if (policy->facts & 1 << FACT_CONTAINER)
        key = mix(key, task->cgroups->dfl_cgrp->kn->id);

    __u64 index = (thread * OWNERS) + owner_of(slot);
    barrier_var(index);
    struct process_policy *cached = &process_policies[index % PROCESS_POLICY_SLOTS];
    struct process_policy applied = *(volatile struct process_policy *)cached;
    if (applied.check != process_policy_checksum(key, &applied)) {
        applied = (struct process_policy){};
        if (!(task->flags & PF_KTHREAD || process_flags_of(task->tgid) & PROCESS_COLLECTOR))
            evaluate_who(&applied, slot, address_of(task), policy->first_test);
        applied.check = process_policy_checksum(key, &applied);
        *cached = applied;
    }
    return applied;
}

static __always_inline __u64 first_of(__u64 rules)
{
    return rules & -rules;
}

static __always_inline __u64 index_of(__u64 rule)
{
    __u64 index = __builtin_popcountll(rule - 1);
    barrier_var(index);
    return index % MAX_RULES;
}
