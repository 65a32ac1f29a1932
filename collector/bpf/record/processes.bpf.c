// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The life of a process. Tracepoints serve here: task_alloc comes before the child has a pid, and the bprm hooks
// before an exec can no longer fail.

#include "lib/scripts.h"

// This is encoded as paths in records are.
const volatile __u8 muted_cgroup[MUTED_CGROUP_LIMIT];
const volatile __u32 muted_cgroup_size;

// The scratch buffer must end with the cgroup's path, whose topmost component comes last.
__noinline int lies_in_muted_cgroup(const struct scratch *scratch)
{
    if (!scratch || !muted_cgroup_size || scratch->process.cgroup.size < muted_cgroup_size)
        return false;
    __u64 start = scratch->size - muted_cgroup_size;
    barrier_var(start);
    if (start > SCRATCH_TEXT_LIMIT)
        return false;
    for (__u32 i = 0; i < MUTED_CGROUP_LIMIT && i < muted_cgroup_size; i++)
        if (scratch->bytes[start + i] != muted_cgroup[i])
            return false;
    return true;
}

static __always_inline void read_credentials(struct credentials *credentials, struct task_struct *task)
{
    const struct cred *cred = task->real_cred;
    *credentials = (struct credentials){cred->uid.val, cred->euid.val, cred->gid.val, cred->egid.val, -1, -1};
    if (bpf_core_field_exists(task->loginuid)) {
        credentials->login_uid = task->loginuid.val;
        credentials->session = task->sessionid;
    }
}

static __always_inline __u32 innermost_pid(struct task_struct *task)
{
    struct pid *pid = task->group_leader->thread_pid;
    if (pid->level == 0)
        return task->tgid;
    struct upid *innermost = (void *)BPF_CORE_READ(task, group_leader, thread_pid) +
                             bpf_core_field_offset(struct pid, numbers) +
                             ((__u64)pid->level * bpf_core_type_size(struct upid));
    return BPF_CORE_READ(innermost, nr);
}

static __always_inline void append_arguments(struct scratch *scratch, struct mm_struct *memory)
{
    __u64 at = scratch->size;
    __u64 size = memory->arg_end - memory->arg_start;
    if (size > ARGUMENTS_LIMIT) {
        size = ARGUMENTS_LIMIT;
        scratch->header.flags |= FLAG_CUT;
    }
    barrier_var(at);
    barrier_var(size);
    if (at > SCRATCH_TEXT_LIMIT || size > ARGUMENTS_LIMIT ||
        bpf_probe_read_user(&scratch->bytes[at], size, (void *)memory->arg_start)) {
        scratch->header.flags |= FLAG_CUT;
        return;
    }
    scratch->process.arguments_size = size;
    scratch->size = at + size;
}

static __always_inline void report_process(struct task_struct *task, enum op op, struct object_key parent)
{
    struct scratch *scratch = begin_scratch(sizeof(struct process_record));
    if (!scratch)
        return;
    struct process_record *record = &scratch->process;
    record->header = header_now(RECORD_PROCESS, op);
    record->process = process_key(task);
    record->parent = parent;
    record->ppid = task->real_parent->tgid;
    record->ns_pid = innermost_pid(task);
    record->exe = (struct path_info){};
    record->arguments_size = 0;
    read_credentials(&record->credentials, task);
    for (__u64 word = 0; word < sizeof record->comm / sizeof word; word++)
        ((__u64 *)record->comm)[word] = ((__u64 *)task->comm)[word];

    append_path_ref(scratch, &record->cwd, path_ref_of(&task->fs->pwd));
    append_cgroup(scratch, &record->cgroup, task);
    if (lies_in_muted_cgroup(scratch))
        add_process_flags(task->tgid, PROCESS_MUTED);
    if (op != OP_FORK)
        append_path_ref(scratch, &record->exe, path_ref_of(&task->mm->exe_file->f_path));
    if (op == OP_EXEC)
        append_arguments(scratch, task->mm);
    submit_scratch(scratch, VITAL);
    if (has_labels) {
        struct object_key key = process_key(task);
        report_label(&key, address_of(task->real_cred));
    }
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(forked, struct task_struct *parent, struct task_struct *child)
{
    __u32 pid = child->tgid;
    if (pid == (__u32)parent->tgid) {
        report_wake(child, true);
        return 0;
    }
    clear_process_flags(pid);
    if (child->flags & PF_KTHREAD)
        return 0;
    add_process_flags(pid, process_flags_of(parent->tgid) & ~PROCESS_UNWATCHED);
    report_process(child, OP_FORK, process_key(parent));
    return 0;
}

// Condition variables, semaphores and the queues of thread pools all wake their waiters here.
SEC("fentry/futex_wake_mark")
int BPF_PROG(thread_woken, void *wake_queue, struct futex_q *waiter)
{
    struct task_struct *woken = waiter->task;
    if (woken)
        report_wake(woken, false);
    return 0;
}

enum { SCRIPT_DEPTH = 4 };

// By the time that an exec has succeeded, the kernel knows only the last interpreter.
struct script_note {
    __u64 count;
    struct endpoint scripts[SCRIPT_DEPTH];
};

THREAD_NOTES(script_notes, struct script_note);

static __always_inline bool is_interpreted(struct linux_binprm *exec)
{
    return exec->interp != exec->filename;
}

SEC("lsm/bprm_check_security")
int BPF_PROG(program_checked, struct linux_binprm *exec)
{
    const __u32 elf_magic = bpf_htonl(0x7f454c46);
    bool binary = *(__u32 *)exec->buf == elf_magic;
    struct script_note *note = binary ? find_note(&script_notes) : begin_note(&script_notes);
    if (!note)
        return 0;
    __u64 count = is_interpreted(exec) ? note->count : 0;
    barrier_var(count);
    if (!binary && count < SCRIPT_DEPTH)
        path_endpoint(&note->scripts[count++], &exec->file->f_path);
    note->count = count;
    return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(executed, struct task_struct *task, int old_pid, struct linux_binprm *exec)
{
    struct object_key previous = process_key(task);
    previous.scope--;
    clear_process_flags(task->tgid);
    report_process(task, OP_EXEC, previous);
    note_interpreter();

    struct script_note *note = is_interpreted(exec) ? find_note(&script_notes) : NULL;
    for (__u64 level = 0; note && level < SCRIPT_DEPTH && level < note->count; level++)
        record_flow(&note->scripts[level], OP_LOAD);
    return 0;
}

// Fires for each thread, and the leader may go first. If two last threads both get here, the daemon ignores the second.
SEC("tp_btf/sched_process_exit")
int BPF_PROG(exited, struct task_struct *task)
{
    struct signal_struct *group = task->signal;
    if (group->live.counter != 0 || task->flags & PF_KTHREAD)
        return 0;
    struct exit_record record = {header_now(RECORD_EXIT, OP_NONE), process_key(task), group->group_exit_code};
    submit(&record, sizeof record, VITAL);
    return 0;
}

// Each byte of output lets the daemon pause to empty the ring.
SEC("iter/task")
int find_processes(struct bpf_iter__task *ctx)
{
    struct task_struct *task = ctx->task;
    if (!task || task->flags & PF_KTHREAD || !task->mm)
        return 0;
    // A thread other than the leader reports the process only if its leader has exited.
    if (task->pid != task->tgid && task->group_leader->mm)
        return 0;
    report_process(task, OP_NONE, process_key(task->real_parent));
    char progress = 0;
    bpf_seq_write(ctx->meta->seq, &progress, sizeof progress);
    return 0;
}

enum { ANCESTORS = 64 };

// The daemon runs this once, itself. In a container it knows neither its host pid nor the host's mount namespace.
SEC("raw_tp")
int register_collector(void *ctx)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    add_process_flags(BPF_CORE_READ(task, tgid), PROCESS_COLLECTOR);
    for (int generation = 0; generation < ANCESTORS && BPF_CORE_READ(task, tgid) != 1; generation++)
        task = BPF_CORE_READ(task, real_parent);
    struct mnt_namespace *namespace = BPF_CORE_READ(task, nsproxy, mnt_ns);
    host_mount_namespace = (__u64) namespace;
    host_bottom_mount = (__u64)BPF_CORE_READ(namespace, root);
    host_bottom_root = (__u64)BPF_CORE_READ(namespace, root, mnt.mnt_root);
    return 0;
}
