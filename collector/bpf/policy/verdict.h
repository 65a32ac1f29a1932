// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Acts on the rules that an operation has met, and reports what was decided.
//
// The kernel stops at the first security module or program that refuses, so none of ours can undo a refusal.
#pragma once

#include "policy/monitors.h"

enum { RECENT_DECISIONS = 1 << 12 };

static struct recent {
    __u64 fingerprint, jiffies;
} recent_decisions[RECENT_DECISIONS];

// This is apart so that its stack is free again by the time that the path is walked.
__noinline int probe_node_named(struct node *node, __u64 dentry)
{
    if (node)
        probe_node(node, BPF_CORE_READ((struct dentry *)dentry, d_inode));
    return 0;
}

__noinline int name_target(struct object_key *key, const struct path_ref *where)
{
    if (!key || !where || !where->dentry)
        return 0;
    struct node node = {};
    probe_node_named(&node, where->dentry);
    *key = node.identity.key;
    // A copy-up is still to be reported, by the first flow.
    __u64 fingerprint = name_fingerprint(&node, where) + (node.lower != 0);
    if (!is_described(fingerprint) && submit_file(&node.identity, where, OP_NONE, 0))
        mark_described(fingerprint);
    return 0;
}

__noinline int submit_decision(const struct policy_check *check, __u64 rule)
{
    if (!check)
        return 0;
    const struct rule *decider = &policy_of(check)->rules[index_of(rule)];
    struct decision_record record = {header_now(RECORD_DECISION, check->op),
                                     current_process(),
                                     check->target,
                                     check->peer.address,
                                     decider->span,
                                     check->value,
                                     check->peer.port,
                                     decider->outcome,
                                     check->about};
    __builtin_memcpy(record.rule, decider->name, RULE_NAME_SIZE);
    struct dentry *entry = (void *)check->new_entry;
    if (check->where.dentry && entry)
        bpf_probe_read_kernel_str(record.entry, sizeof record.entry, BPF_CORE_READ(entry, d_name.name));
    submit(&record, sizeof record, BULK);
    return 0;
}

__noinline int report_decisions(const struct policy_check *check)
{
    __u64 due = check ? check->query.rules : 0;
#pragma clang loop unroll(disable)
    for (int sent = 0; sent < OUTCOMES && due; sent++, due &= due - 1)
        submit_decision(check, first_of(due));
    return 0;
}

// Returns false if the same decision was already reported within Δ.
__noinline int is_fresh_decision(const struct policy_check *check, __u64 rule)
{
    if (!check)
        return false;
    __u64 fingerprint = flow_id(bpf_get_current_task_btf(), mix(check->query.slot, rule), check->op);
    fingerprint = mix(mix(fingerprint, check->where.dentry), check->target.number) + check->value;
    fingerprint = mix(fingerprint, hash_side(&check->peer.address, check->peer.port));
    if (check->where.dentry) {
        struct dentry *dentry = (void *)(check->new_entry ? check->new_entry : check->where.dentry);
        fingerprint = mix(fingerprint, BPF_CORE_READ(dentry, d_name.hash_len));
    }
    struct recent *recent = &recent_decisions[fingerprint % RECENT_DECISIONS];
    __u64 now = bpf_jiffies64();
    if (recent->fingerprint == fingerprint && now - recent->jiffies < delta_jiffies)
        return false;
    *recent = (struct recent){fingerprint, now};
    return true;
}

static __always_inline struct inherited_state *inherited_state_of(__u32 pid)
{
    struct inherited_state *inherited = bpf_map_lookup_elem(&inherited_states, &pid);
    if (inherited)
        return inherited;
    bpf_map_update_elem(&inherited_states, &pid, &(struct inherited_state){}, BPF_NOEXIST);
    inherited = bpf_map_lookup_elem(&inherited_states, &pid);
    if (!inherited)
        count_no_memory();
    return inherited;
}

// Returns whether the escalation began or was prolonged, which it is at most twice a second.
__noinline int escalate(__u32 pid, __u64 span)
{
    const __u64 least_gain = 500000000;
    struct inherited_state *inherited = inherited_state_of(pid);
    __u64 now = bpf_ktime_get_boot_ns();
    if (!inherited || now + span < inherited->escalated_until + least_gain)
        return false;
    // Files may have been renamed unseen.
    if (inherited->escalated_until < now)
        __sync_fetch_and_add(&epoch, 1);
    inherited->escalated_until = now + span;
    __sync_fetch_and_add(&escalations, 1);
    forget_matches();
    return true;
}

// Narrows the check's rules to those whose decision is to be reported. Returns the error number with which to refuse,
// or 0.
__noinline int decide(struct policy_check *check)
{
    if (!check)
        return 0;
    const struct policy *policy = policy_of(check);
    __u64 rules = check->query.rules;
    __u64 refusing = first_of(rules & policy->enforced);
    __u64 denying = refusing ? refusing : first_of(rules & policy->then[THEN_DENY]);
    __u64 alerting = first_of(rules & policy->then[THEN_ALERT]);
    __u64 recording = first_of(rules & policy->then[THEN_RECORD]);
    __u64 escalating = first_of(rules & policy->then[THEN_ESCALATE]);
    if (escalating && !escalate(bpf_get_current_task_btf()->tgid, policy->rules[index_of(escalating)].span))
        escalating = 0;
    __u64 due = escalating | refusing | (check->continuing ? 0 : denying);
    __u64 repeatable = (denying | alerting | recording) & ~due;
    if (repeatable && is_fresh_decision(check, repeatable))
        due |= repeatable;
    check->query.rules = due;
    return refusing ? (int)policy->rules[index_of(refusing)].error : 0;
}

// What a hook returns. The verifier must see that it is an error number, and loses track across a negation.
static __always_inline int hook_result(__u64 error)
{
    barrier_var(error);
    error &= MAX_ERRNO;
    long negated = 0;
    asm("%0 -= %1" : "+r"(negated) : "r"(error));
    return (int)negated;
}

static __always_inline int verdict(struct policy_check *check)
{
    if (for_monitors())
        return hook_result(notify_monitors(check));
    __u32 error = check->query.rules ? decide(check) : 0;
    if (check->query.rules) {
        name_target(&check->target, &check->where);
        report_decisions(check);
    }
    return hook_result(error);
}
