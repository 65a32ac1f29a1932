// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Rules about signals and about processes as such, and what a process inherits.

#include "policy/verdict.h"

static __always_inline bool is_collector(struct task_struct *task)
{
    return process_flags_of(task->tgid) & PROCESS_COLLECTOR;
}

static __always_inline __u64 rules_against(const struct policy_check *check, __u64 signal)
{
    __u64 index = signal - 1;
    barrier_var(index);
    return index < SIGNALS ? policy_of(check)->by_signal[index] : 0;
}

// A rule for signals to any process covers no other way to stop one, unless that is the collector.
static __always_inline int check_signal(struct policy_check *check, struct task_struct *target, __u64 rules,
                                        bool direct)
{
    const struct policy *policy = policy_of(check);
    struct process_policy named = {};
    check->query.rules &= rules;
    if (check->query.rules & policy->by_target)
        evaluate_who(&named, check->query.slot, address_of(target), policy->first_target_test);
    check->query.rules &=
        named.rules | (is_collector(target) ? ~policy->by_target : 0) | (direct ? policy->any_target : 0);
    check->target = process_key(target);
    return verdict(check);
}

// The service manager can always stop the collector, or no rule against that could ever be mended.
SEC("lsm/task_kill")
int BPF_PROG(rule_signal_sent, struct task_struct *target, void *info, int signal, const struct cred *on_behalf)
{
    int pid = bpf_get_current_task_btf()->tgid;
    struct policy_check check;
    if (target->tgid == pid || address_of(on_behalf) || (pid == 1 && is_collector(target)) ||
        !check_begin(&check, ABOUT_SIGNAL, OP_SIGNAL))
        return 0;
    check.value = signal;
    return check_signal(&check, target, rules_against(&check, signal), true);
}

// F_SETOWN and F_SETSIG have the kernel send any signal when a descriptor becomes ready. Who asked for it is no longer
// known then, so every rule applies, and the process that happens to run is named.
SEC("lsm/file_send_sigiotask")
int BPF_PROG(rule_signal_for_io, struct task_struct *target, void *owner, int signal)
{
    __u32 slot = active_slot[served_owner % OWNERS] - 1;
    if (slot >= POLICY_SLOTS || for_monitors())
        return 0;
    struct policy_check check = {
        .query = {policy_in(slot)->then[THEN_DENY], slot}, .op = OP_SIGNAL, .about = ABOUT_SIGNAL};
    check.value = signal ? signal : SIGIO;
    return check_signal(&check, target, rules_against(&check, check.value), false);
}

// A debugger can stop a process, or end it, with no signal.
SEC("lsm/ptrace_access_check")
int BPF_PROG(rule_signal_by_debugger, struct task_struct *target, unsigned int mode)
{
    struct policy_check check;
    if (!(mode & PTRACE_MODE_ATTACH) || !check_begin(&check, ABOUT_SIGNAL, OP_PTRACE))
        return 0;
    return check_signal(&check, target, rules_against(&check, SIGSTOP) | rules_against(&check, SIGKILL), false);
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(rule_process_starts, struct task_struct *task)
{
    struct policy_check check;
    if (check_begin(&check, ABOUT_ANYTHING, OP_EXEC)) {
        check.target = process_key(task);
        check.past = true;
        if (for_monitors())
            check.where = path_ref_of(&task->mm->exe_file->f_path);
        verdict(&check);
    }
    return 0;
}

// Writes down what `descendant` gets from `process` and those above it, so that it stays when they are gone.
__noinline int store_inherited_state(__u64 process, __u32 descendant)
{
    struct inherited_state found = {};
    for (int owner = 0; owner < OWNERS; owner++) {
        __u32 slot = active_slot[owner] - 1;
        if (slot < POLICY_SLOTS)
            collect_inherited_state(&found, slot, process, descendant);
    }
    bool escalated = found.escalated_until > bpf_ktime_get_boot_ns();
    struct inherited_state *kept = found.ancestors[0] || found.ancestors[1] || escalated
                                       ? inherited_state_of(descendant)
                                       : bpf_map_lookup_elem(&inherited_states, &descendant);
    if (!kept)
        return 0;
    kept->ancestors[0] = found.ancestors[0];
    kept->ancestors[1] = found.ancestors[1];
    if (found.escalated_until > kept->escalated_until)
        kept->escalated_until = found.escalated_until;
    return 0;
}

// From the caller, who is not the parent under CLONE_PARENT.
SEC("tp_btf/sched_process_fork")
int BPF_PROG(rule_inherit_on_fork, struct task_struct *caller, struct task_struct *child)
{
    __u32 pid = child->tgid;
    if (pid != (__u32)caller->tgid) {
        bpf_map_delete_elem(&inherited_states, &pid);
        store_inherited_state(address_of(caller), pid);
    }
    return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(rule_inherit_on_exit, struct task_struct *task)
{
    __u32 pid = task->tgid;
    if (task->signal->live.counter == 0)
        bpf_map_delete_elem(&inherited_states, &pid);
    return 0;
}

// For processes that are older than a rule or an escalation.
SEC("iter/task")
int rule_inherit_existing(struct bpf_iter__task *ctx)
{
    struct task_struct *task = ctx->task;
    if (task && task->pid == task->tgid && !(task->flags & PF_KTHREAD) && task->signal->live.counter)
        store_inherited_state(address_of(task), task->tgid);
    return 0;
}

// The daemon runs this itself, for an escalation that comes from outside.
SEC("raw_tp")
int rule_inherit_escalate(struct bpf_raw_tracepoint_args *ctx)
{
    return escalate(ctx->args[0], ctx->args[1]);
}
