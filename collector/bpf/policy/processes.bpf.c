// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Rules about signals and about processes as such, and what a process inherits.

#include "policy/verdict.h"

static __always_inline bool is_collector(struct task_struct *task)
{
    return traits_of(task->tgid) & TRAIT_COLLECTOR;
}

static __always_inline __u64 rules_against(const struct deed *deed, __u64 signal)
{
    __u64 index = signal - 1;
    barrier_var(index);
    return index < SIGNALS ? policy_of(deed)->by_signal[index] : 0;
}

static __always_inline int judge_signal(struct deed *deed, struct task_struct *target, __u64 rules)
{
    deed->query.rules &= is_collector(target) ? rules : rules & policy_of(deed)->any_target;
    deed->target = process_key(target);
    return verdict(deed);
}

// The service manager can always stop the collector, or no rule against that could ever be mended.
SEC("lsm/task_kill")
int BPF_PROG(rule_signal_sent, struct task_struct *target, void *info, int signal, const struct cred *on_behalf)
{
    int pid = bpf_get_current_task_btf()->tgid;
    struct deed deed;
    if (target->tgid == pid || address_of(on_behalf) || (pid == 1 && is_collector(target)) ||
        !begin_deed(&deed, ABOUT_SIGNAL, OP_SIGNAL))
        return 0;
    deed.value = signal;
    return judge_signal(&deed, target, rules_against(&deed, signal));
}

// F_SETOWN and F_SETSIG have the kernel send any signal when a descriptor becomes ready. Who asked for it is no longer
// known then, so every rule applies, and the process that happens to run is named.
SEC("lsm/file_send_sigiotask")
int BPF_PROG(rule_signal_for_io, struct task_struct *target, void *owner, int signal)
{
    __u32 slot = in_force[served_owner % OWNERS] - 1;
    if (slot >= POLICY_SLOTS || for_monitors() || !is_collector(target))
        return 0;
    struct deed deed = {.query = {policy_in(slot)->then[THEN_DENY], slot}, .op = OP_SIGNAL, .about = ABOUT_SIGNAL};
    deed.value = signal ? signal : SIGIO;
    return judge_signal(&deed, target, rules_against(&deed, deed.value));
}

// A debugger can stop the collector, or end it, with no signal.
SEC("lsm/ptrace_access_check")
int BPF_PROG(rule_signal_by_debugger, struct task_struct *target, unsigned int mode)
{
    struct deed deed;
    if (!(mode & PTRACE_MODE_ATTACH) || !is_collector(target) || !begin_deed(&deed, ABOUT_SIGNAL, OP_PTRACE))
        return 0;
    return judge_signal(&deed, target, rules_against(&deed, SIGSTOP) | rules_against(&deed, SIGKILL));
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(rule_process_starts, struct task_struct *task)
{
    struct deed deed;
    if (begin_deed(&deed, ABOUT_ANYTHING, OP_EXEC)) {
        deed.target = process_key(task);
        deed.past = true;
        if (for_monitors())
            deed.place = place_of(&task->mm->exe_file->f_path);
        verdict(&deed);
    }
    return 0;
}

// Writes down what `heir` gets from `process` and those above it, so that it stays when they are gone.
__noinline int settle_heritage(__u64 process, __u32 heir)
{
    struct heritage found = {};
    for (int owner = 0; owner < OWNERS; owner++) {
        __u32 slot = in_force[owner] - 1;
        if (slot < POLICY_SLOTS)
            gather_heritage(&found, slot, process, heir);
    }
    bool escalated = found.escalated_until > bpf_ktime_get_boot_ns();
    struct heritage *kept = found.ancestors[0] || found.ancestors[1] || escalated
                                ? heritage_of(heir)
                                : bpf_map_lookup_elem(&heritages, &heir);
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
int BPF_PROG(rule_heritage_passes, struct task_struct *caller, struct task_struct *child)
{
    __u32 pid = child->tgid;
    if (pid != (__u32)caller->tgid) {
        bpf_map_delete_elem(&heritages, &pid);
        settle_heritage(address_of(caller), pid);
    }
    return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(rule_heritage_ends, struct task_struct *task)
{
    __u32 pid = task->tgid;
    if (task->signal->live.counter == 0)
        bpf_map_delete_elem(&heritages, &pid);
    return 0;
}

// For processes that are older than a rule or an escalation.
SEC("iter/task")
int rule_heritage_settles(struct bpf_iter__task *ctx)
{
    struct task_struct *task = ctx->task;
    if (task && task->pid == task->tgid && !(task->flags & PF_KTHREAD) && task->signal->live.counter)
        settle_heritage(address_of(task), task->tgid);
    return 0;
}

// The daemon runs this itself, for an escalation that comes from outside.
SEC("raw_tp")
int rule_heritage_escalates(struct bpf_raw_tracepoint_args *ctx)
{
    return escalate(ctx->args[0], ctx->args[1]);
}
