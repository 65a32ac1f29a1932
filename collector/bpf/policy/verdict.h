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

__noinline int name_target(struct object_key *key, const struct place *place)
{
    if (!key || !place || !place->dentry)
        return 0;
    struct dentry *dentry = (void *)place->dentry;
    struct inode *inode = BPF_CORE_READ(dentry, d_inode);
    struct super_block *sb = BPF_CORE_READ(inode, i_sb);
    struct node node = {};
    if (BPF_CORE_READ(sb, s_magic) == OVERLAYFS_SUPER_MAGIC)
        read_overlay_node(&node, (__u64)inode);
    else
        read_node(&node, inode, sb, false);
    *key = node.identity.key;
    // A copy-up is still to be reported, by the first flow.
    __u64 fingerprint = name_fingerprint(&node, place) + (node.lower != 0);
    if (!is_described(fingerprint) && submit_file(&node.identity, place, OP_NONE, 0))
        mark_described(fingerprint);
    return 0;
}

__noinline int submit_decision(const struct deed *deed, __u64 rule)
{
    if (!deed)
        return 0;
    const struct rule *decider = &policy_of(deed)->rules[index_of(rule)];
    struct decision_record record = {header_now(RECORD_DECISION, deed->op),
                                     current_process(),
                                     deed->target,
                                     deed->peer.address,
                                     decider->span,
                                     deed->value,
                                     deed->peer.port,
                                     decider->outcome,
                                     deed->about};
    __builtin_memcpy(record.rule, decider->name, RULE_NAME_SIZE);
    struct dentry *entry = (void *)deed->new_entry;
    if (deed->place.dentry && entry)
        bpf_probe_read_kernel_str(record.entry, sizeof record.entry, BPF_CORE_READ(entry, d_name.name));
    submit(&record, sizeof record, BULK);
    return 0;
}

__noinline int report_decisions(const struct deed *deed)
{
    __u64 due = deed ? deed->query.rules : 0;
#pragma clang loop unroll(disable)
    for (int sent = 0; sent < OUTCOMES && due; sent++, due &= due - 1)
        submit_decision(deed, first_of(due));
    return 0;
}

// Returns whether the same was not already decided within Δ.
__noinline int is_fresh_decision(const struct deed *deed, __u64 rule)
{
    if (!deed)
        return false;
    __u64 fingerprint = name_flow(bpf_get_current_task_btf(), mix(deed->query.slot, rule), deed->op);
    fingerprint = mix(mix(fingerprint, deed->place.dentry), deed->target.number) + deed->value;
    fingerprint = mix(fingerprint, hash_side(&deed->peer.address, deed->peer.port));
    if (deed->place.dentry) {
        struct dentry *dentry = (void *)(deed->new_entry ? deed->new_entry : deed->place.dentry);
        fingerprint = mix(fingerprint, BPF_CORE_READ(dentry, d_name.hash_len));
    }
    struct recent *recent = &recent_decisions[fingerprint % RECENT_DECISIONS];
    __u64 now = bpf_jiffies64();
    if (recent->fingerprint == fingerprint && now - recent->jiffies < delta_jiffies)
        return false;
    *recent = (struct recent){fingerprint, now};
    return true;
}

static __always_inline struct heritage *heritage_of(__u32 pid)
{
    struct heritage *heritage = bpf_map_lookup_elem(&heritages, &pid);
    if (heritage)
        return heritage;
    bpf_map_update_elem(&heritages, &pid, &(struct heritage){}, BPF_NOEXIST);
    heritage = bpf_map_lookup_elem(&heritages, &pid);
    if (!heritage)
        count_no_memory();
    return heritage;
}

// Returns whether this is news: an escalation is prolonged at most twice a second.
__noinline int escalate(__u32 pid, __u64 span)
{
    const __u64 least_gain = 500000000;
    struct heritage *heritage = heritage_of(pid);
    __u64 now = bpf_ktime_get_boot_ns();
    if (!heritage || now + span < heritage->escalated_until + least_gain)
        return false;
    // Files may have been renamed unseen.
    if (heritage->escalated_until < now)
        __sync_fetch_and_add(&epoch, 1);
    heritage->escalated_until = now + span;
    __sync_fetch_and_add(&escalations, 1);
    return true;
}

// Leaves the rules whose decision is to be reported. Returns the error number with which to refuse, or 0.
__noinline int decide(struct deed *deed)
{
    if (!deed)
        return 0;
    const struct policy *policy = policy_of(deed);
    __u64 rules = deed->query.rules;
    __u64 refusing = first_of(rules & policy->enforced);
    __u64 denying = refusing ? refusing : first_of(rules & policy->then[THEN_DENY]);
    __u64 alerting = first_of(rules & policy->then[THEN_ALERT]);
    __u64 recording = first_of(rules & policy->then[THEN_RECORD]);
    __u64 escalating = first_of(rules & policy->then[THEN_ESCALATE]);
    if (escalating && !escalate(bpf_get_current_task_btf()->tgid, policy->rules[index_of(escalating)].span))
        escalating = 0;
    __u64 due = escalating | refusing | (deed->continuing ? 0 : denying);
    __u64 repeatable = (denying | alerting | recording) & ~due;
    if (repeatable && is_fresh_decision(deed, repeatable))
        due |= repeatable;
    deed->query.rules = due;
    return refusing ? (int)policy->rules[index_of(refusing)].error : 0;
}

// What a hook returns. The verifier must see that it is an error number, and loses track across a negation.
static __always_inline int refusal(__u64 error)
{
    barrier_var(error);
    error &= MAX_ERRNO;
    long negated = 0;
    asm("%0 -= %1" : "+r"(negated) : "r"(error));
    return (int)negated;
}

static __always_inline int verdict(struct deed *deed)
{
    if (for_monitors())
        return refusal(tell_monitors(deed));
    __u32 error = deed->query.rules ? decide(deed) : 0;
    if (deed->query.rules) {
        name_target(&deed->target, &deed->place);
        report_decisions(deed);
    }
    return refusal(error);
}
