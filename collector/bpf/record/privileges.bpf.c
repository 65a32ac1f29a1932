// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Control over other processes, changes of identity, code put into the kernel, and the clock.

#include "policy/filter.h"

static __always_inline int acted_on(struct task_struct *target, enum op op, __u64 value)
{
    struct endpoint process;
    set_endpoint(&process, process_key(target));
    return report_action(&process, op, 0, value);
}

// `on_behalf` is set when the kernel sends for
// someone.
SEC("lsm/task_kill")
int BPF_PROG(signal_allowed, struct task_struct *target, void *info, int signal, const struct cred *on_behalf)
{
    int pid = bpf_get_current_task_btf()->tgid;
    bool own = target->tgid == pid;
    if (process_flags_of(pid) & PROCESS_COLLECTOR && own && signal == 0) {
        // The collector tests with this that its programs really run.
        struct record_header echo = header_now(RECORD_ECHO, OP_NONE);
        submit(&echo, sizeof echo, VITAL);
    } else if (signal != 0 && !own && !address_of(on_behalf) && watched() && was_allowed(ctx)) {
        acted_on(target, OP_SIGNAL, signal);
    }
    return 0;
}

SEC("fexit/ptrace_attach")
int BPF_PROG(ptrace_attached, struct task_struct *target)
{
    return succeeded(ctx) ? acted_on(target, OP_PTRACE, 0) : 0;
}

// Reports something that a process does to itself. Nothing flows, so no version is raised.
static __always_inline void report_own_action(enum op op, const char *text, __u64 first, __u64 second)
{
    struct object_key self = current_process();
    struct action_record action = {header_now(RECORD_ACTION, op), self, self, {first, second}, ""};
    if (text)
        bpf_probe_read_kernel_str(action.text, sizeof action.text, text);
    submit(&action, sizeof action, op == OP_MODULE || op == OP_BPF ? VITAL : BULK);
}

static __always_inline __u64 user_ids(const struct cred *cred)
{
    return (__u64)cred->euid.val << 32 | cred->uid.val;
}

static __always_inline __u64 group_ids(const struct cred *cred)
{
    return (__u64)cred->egid.val << 32 | cred->gid.val;
}

// Every way to other credentials ends here: the set*id calls, capset, a setuid program, a new user namespace.
SEC("fentry/commit_creds")
int BPF_PROG(credentials_change, const struct cred *new)
{
    const struct cred *old = bpf_get_current_task_btf()->real_cred;
    if (user_ids(new) != user_ids(old) || group_ids(new) != group_ids(old)) {
        report_own_action(OP_SETUID, NULL, user_ids(new), group_ids(new));
        if (may_hide(LEVEL_FULL))
            forget_matches();
    }
    if (permitted(new) != permitted(old))
        report_own_action(OP_CAPABILITIES, NULL, permitted(new), 0);
    if (new->user_ns != old->user_ns)
        report_own_action(OP_NAMESPACE, NULL, 1 << NAMESPACE_USER, 0);
    if (has_labels && watched() && !BPF_CORE_READ_BITFIELD(bpf_get_current_task_btf(), in_execve)) {
        struct object_key self = current_process();
        report_label(&self, address_of(new));
    }
    return 0;
}

static __always_inline void report_namespaces(const struct nsproxy *old, const struct nsproxy *new)
{
    __u64 changed = (old->mnt_ns != new->mnt_ns) << NAMESPACE_MOUNT | (old->net_ns != new->net_ns) << NAMESPACE_NET |
                    (old->pid_ns_for_children != new->pid_ns_for_children) << NAMESPACE_PID |
                    (old->ipc_ns != new->ipc_ns) << NAMESPACE_IPC | (old->uts_ns != new->uts_ns) << NAMESPACE_UTS |
                    (old->cgroup_ns != new->cgroup_ns) << NAMESPACE_CGROUP;
    if (changed)
        report_own_action(OP_NAMESPACE, NULL, changed, 0);
}

// unshare and setns; an exit passes no new set.
SEC("fentry/switch_task_namespaces")
int BPF_PROG(namespaces_change, struct task_struct *task, struct nsproxy *new)
{
    if (new)
        report_namespaces(task->nsproxy, new);
    return 0;
}

// A clone into new namespaces is charged to the parent, who chose them.
SEC("tp_btf/sched_process_fork")
int BPF_PROG(namespaces_cloned, struct task_struct *parent, struct task_struct *child)
{
    if (parent->nsproxy != child->nsproxy)
        report_namespaces(parent->nsproxy, child->nsproxy);
    return 0;
}

// The kernel reads a module, or firmware, from a file that the process names.
SEC("lsm/kernel_post_read_file")
int BPF_PROG(kernel_read_file, struct file *file)
{
    if (!was_allowed(ctx))
        return 0;
    struct endpoint endpoint;
    path_endpoint(&endpoint, &file->f_path);
    record_flow(&endpoint, OP_LOAD);
    return 0;
}

SEC("fexit/do_init_module")
int BPF_PROG(module_started, struct module *module)
{
    if (succeeded(ctx))
        report_own_action(OP_MODULE, module->name, 0, 0);
    return 0;
}

// Called once the verifier has accepted a program; the LSM hooks come before it.
SEC("fentry/perf_event_bpf_event")
int BPF_PROG(bpf_loaded, struct bpf_prog *program, int event)
{
    if (event == PERF_BPF_EVENT_PROG_LOAD && watched())
        report_own_action(OP_BPF, program->aux->name, 0, 0);
    return 0;
}

SEC("fexit/do_settimeofday64")
int BPF_PROG(clock_set, const struct timespec64 *time)
{
    if (succeeded(ctx))
        report_own_action(OP_CLOCK, NULL, time->tv_sec, 0);
    return 0;
}

// Slewing the clock is routine, and only a step is reported. By now the request holds the new time.
SEC("fexit/do_adjtimex")
int BPF_PROG(clock_adjusted, struct __kernel_timex *request)
{
    if ((int)returned(ctx) >= 0 && request->modes & ADJ_SETOFFSET)
        report_own_action(OP_CLOCK, NULL, request->time.tv_sec, 0);
    return 0;
}
