// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Tells monitors when a process that they could see goes dark, returns, or exits while it is dark.

#include "policy/monitors.h"

enum visibility_step { BEFORE_CHANGE, AFTER_CHANGE, AT_FORK, AT_EXIT };

static __always_inline bool has_ids_of(const struct monitor *monitor)
{
    const struct cred *cred = bpf_get_current_task_btf()->real_cred;
    return cred->uid.val == monitor->uid && cred->euid.val == monitor->uid && cred->gid.val == monitor->gid &&
           cred->egid.val == monitor->gid;
}

__noinline int output_process_event(__u32 index, enum visibility visibility, __u32 status, __u32 rule)
{
    void *own_ring = bpf_map_lookup_elem(&monitor_rings, &index);
    __u64 ids = bpf_get_current_pid_tgid();
    struct monitor_record record = {.time = bpf_ktime_get_boot_ns(),
                                    .pid = ids >> 32,
                                    .thread = ids,
                                    .value = status,
                                    .op = visibility ? OP_NONE : OP_EXIT,
                                    .rule = rule,
                                    .visibility = visibility};
    return own_ring && bpf_ringbuf_output(own_ring, &record, sizeof record, 0) == 0 ? 0 : count_lost(index);
}

// `rules` are those whose `who` the process fits. `value` is a child's pid or an exit status.
__noinline int track_visibility(__u64 index, enum visibility_step step, __u64 rules, __u32 value)
{
    const struct policy *policy = policy_in(active_slot[OWNER_MONITORS] - 1);
    barrier_var(index);
    const struct monitor *monitor = &policy->monitors[index % MAX_MONITORS];
    if (!monitor->rules || monitor->sees_all)
        return 0;
    struct monitored_process key = {bpf_get_current_task_btf()->tgid, index};
    __u32 *dark = bpf_map_lookup_elem(&seen_processes, &key);
    bool visible = has_ids_of(monitor) && is_visible_to(monitor, index);
    __u64 told_of_exits = monitor->rules & policy->by_op[OP_EXIT] & policy->about[ABOUT_ANYTHING];

    if (step == AT_FORK)
        key.pid = value;
    if (visible && (step == AT_FORK ? dark != NULL : step == BEFORE_CHANGE && !dark && rules & monitor->rules))
        return bpf_map_update_elem(&seen_processes, &key, &(__u32){false}, BPF_ANY) == 0 ? 0 : count_lost(index);
    if (dark && step == AFTER_CHANGE && *dark == visible) {
        *dark = !visible;
        output_process_event(index, visible ? VISIBLE_AGAIN : GONE_DARK, 0, 0);
    }
    if (dark && step == AT_EXIT) {
        if (!visible && told_of_exits)
            output_process_event(index, VISIBILITY_UNCHANGED, value,
                                 index_of(first_of(told_of_exits)) - monitor->first_rule);
        bpf_map_delete_elem(&seen_processes, &key);
    }
    return 0;
}

static __always_inline int track_for_all_monitors(enum visibility_step step, __u32 value)
{
    __u32 slot = active_slot[OWNER_MONITORS] - 1;
    if (slot >= POLICY_SLOTS)
        return 0;
    __u64 rules = step == BEFORE_CHANGE ? current_process_policy(slot).rules : 0;
    if (step == BEFORE_CHANGE && !rules)
        return 0;
#pragma clang loop unroll(disable)
    for (__u32 index = 0; index < MAX_MONITORS; index++)
        track_visibility(index, step, rules, value);
    return 0;
}

SEC("fentry/begin_new_exec")
int BPF_PROG(rule_visibility_before_exec)
{
    return track_for_all_monitors(BEFORE_CHANGE, 0);
}

SEC("fentry/commit_creds")
int BPF_PROG(rule_visibility_before_credentials)
{
    return track_for_all_monitors(BEFORE_CHANGE, 0);
}

// Every exec comes this way too, after it has settled whether the process is dumpable.
SEC("fexit/commit_creds")
int BPF_PROG(rule_visibility_after_credentials)
{
    return track_for_all_monitors(AFTER_CHANGE, 0);
}

SEC("fentry/security_task_prctl")
int BPF_PROG(rule_visibility_before_prctl, int option)
{
    return option == PR_SET_DUMPABLE ? track_for_all_monitors(BEFORE_CHANGE, 0) : 0;
}

// A kernel has one of these two.
SEC("fexit/set_dumpable")
int BPF_PROG(rule_visibility_after_prctl)
{
    return track_for_all_monitors(AFTER_CHANGE, 0);
}

SEC("fexit/task_exec_state_set_dumpable")
int BPF_PROG(rule_visibility_after_newer_prctl)
{
    return track_for_all_monitors(AFTER_CHANGE, 0);
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(rule_visibility_at_fork, struct task_struct *parent, struct task_struct *child)
{
    return child->tgid == parent->tgid ? 0 : track_for_all_monitors(AT_FORK, child->tgid);
}

// This runs after the program that reports the exit of a visible process, which needs the process's entry.
SEC("fexit/acct_collect")
int BPF_PROG(rule_visibility_at_exit, long status, int last_thread)
{
    return last_thread ? track_for_all_monitors(AT_EXIT, status) : 0;
}
