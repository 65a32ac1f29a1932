// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// What only monitors are told: forks, exits, and the bytes that a read or write moved. The rest comes from the rule
// programs, which are loaded a second time for them.

#include "policy/verdict.h"

static __always_inline int notify_process(enum op op, __u32 value)
{
    struct policy_check check;
    if (check_begin(&check, ABOUT_ANYTHING, op)) {
        check.value = value;
        check.past = true;
        notify_monitors(&check);
    }
    return 0;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(rule_monitor_fork, struct task_struct *parent, struct task_struct *child)
{
    return child->tgid == parent->tgid ? 0 : notify_process(OP_FORK, child->tgid);
}

// By the tracepoint the process has no memory, and so nothing says whether it was dumpable.
SEC("fentry/acct_collect")
int BPF_PROG(rule_monitor_exit, long status, int last_thread)
{
    return last_thread ? notify_process(OP_EXIT, status) : 0;
}

static __always_inline int begin_plain_call(void)
{
    __u32 thread = bpf_get_current_task_btf()->pid;
    *plain_call_of(thread) = thread;
    return 0;
}

// Of a vector, the data is what lies in its first part.
static __always_inline int end_plain_call(void *ctx, struct file *file, enum op op, bool vector)
{
    __u32 thread = bpf_get_current_task_btf()->pid;
    long moved = returned(ctx);
    struct policy_check check;
    if (*plain_call_of(thread) == thread)
        *plain_call_of(thread) = 0;
    if (moved < 0 || !check_begin(&check, op == OP_READ ? ABOUT_READ : ABOUT_WRITE, op) ||
        !(check.query.rules &= policy_of(&check)->with_data) || !match_file(&check, file))
        return 0;
    struct user_data data = {0, moved};
    bpf_get_func_arg(ctx, 1, &data.address);
    if (vector && bpf_probe_read_user(&data, sizeof data, (void *)data.address))
        data.size = 0;
    check.data = (struct user_data){data.address, data.size < (__u64)moved ? data.size : moved};
    check.value = moved;
    check.past = true;
    notify_monitors(&check);
    return 0;
}

SEC("fexit/vfs_read")
int BPF_PROG(rule_data_read_returns, struct file *file)
{
    return end_plain_call(ctx, file, OP_READ, false);
}

SEC("fexit/vfs_readv")
int BPF_PROG(rule_data_readv_returns, struct file *file)
{
    return end_plain_call(ctx, file, OP_READ, true);
}

SEC("fexit/vfs_write")
int BPF_PROG(rule_data_write_returns, struct file *file)
{
    return end_plain_call(ctx, file, OP_WRITE, false);
}

SEC("fexit/vfs_writev")
int BPF_PROG(rule_data_writev_returns, struct file *file)
{
    return end_plain_call(ctx, file, OP_WRITE, true);
}

SEC("fentry/vfs_read")
int BPF_PROG(rule_data_read_begins)
{
    return begin_plain_call();
}

SEC("fentry/vfs_readv")
int BPF_PROG(rule_data_readv_begins)
{
    return begin_plain_call();
}

SEC("fentry/vfs_write")
int BPF_PROG(rule_data_write_begins)
{
    return begin_plain_call();
}

SEC("fentry/vfs_writev")
int BPF_PROG(rule_data_writev_begins)
{
    return begin_plain_call();
}
