// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Mappings, and one process reaching into another's memory.

#include "lib/descriptors.h"

// A shared mapping lasts until exec or exit. The daemon keeps the list, hands it down at fork, and ends the flows.
static __always_inline void report_mapping(struct task_struct *task, const struct object_key *object,
                                           struct inode *inode, unsigned long vm_flags)
{
    bool writable = (vm_flags & VM_SHARED) && (vm_flags & VM_WRITE);
    if (vm_flags & VM_SHARED || object->kind == KIND_MEMORY || inode->i_writecount.counter > 0)
        add_process_flags(task->tgid, PROCESS_LASTING_INFLOW);
    struct mapping_record record = {header_now(RECORD_MAPPING, OP_MAP), process_key(task), *object};
    record.header.flags = writable ? FLAG_WRITABLE : 0;
    raise_version(process_version_slot(task->tgid));
    if (writable)
        raise_version(version_slot_of(object));
    submit(&record, sizeof record, BULK);
}

// A private mapping counts as one read, or as a load if it can run. No level hides a shared one, since it may still be
// there when its process is escalated, and nothing would show a store into it then.
static __always_inline int mapped(struct file *file, unsigned long vm_flags, bool remapped)
{
    struct endpoint object;
    bool writable = (vm_flags & VM_SHARED) && (vm_flags & VM_WRITE);
    bool shared = vm_flags & VM_MAYSHARE;
    if (writable)
        observe_file_change(OP_WRITE, file);
    if (shared && !(vm_flags & VM_EXEC) && is_hidden_at(LEVEL_VITAL, writable, path_ref_of(&file->f_path)))
        return 0;
    if (!file_endpoint_at(&object, file, shared || vm_flags & VM_EXEC ? OP_LOAD : OP_READ, remapped))
        return 0;
    if (shared && watched())
        report_mapping(bpf_get_current_task_btf(), &object.key, file->f_inode, vm_flags);
    if (vm_flags & VM_EXEC)
        record_flow(&object, OP_LOAD);
    else if (!shared)
        record_flow(&object, OP_READ);
    return 0;
}

// Unlike lsm/mmap_file, this knows that the mapping was made, and sees shmat.
SEC("fexit/mmap_region")
int BPF_PROG(mmap_returns, struct file *file, unsigned long address, unsigned long length, unsigned long vm_flags)
{
    if (!file || is_error(returned(ctx)))
        return 0;
    // The load of a program says all that its other segments would.
    if (!(vm_flags & VM_EXEC) && BPF_CORE_READ_BITFIELD(bpf_get_current_task_btf(), in_execve))
        return 0;
    if (!(vm_flags & (VM_EXEC | VM_MAYSHARE)) &&
        is_duplicate_inode_flow(&(struct report){.op = OP_READ}, file->f_inode))
        return 0;
    return mapped(file, vm_flags, false);
}

// An anonymous shared mapping gets its file here.
SEC("fexit/shmem_zero_setup")
int BPF_PROG(anonymous_memory_shared, struct vm_area_struct *area)
{
    struct file *file = area->vm_file;
    return file && succeeded(ctx) ? mapped(file, area->vm_flags, false) : 0;
}

SEC("lsm/file_mprotect")
int BPF_PROG(protection_changes, struct vm_area_struct *area, unsigned long requested, unsigned long protection)
{
    unsigned long vm_flags = area->vm_flags;
    unsigned long gained = protection & ~vm_flags & (vm_flags & VM_SHARED ? PROT_WRITE | PROT_EXEC : PROT_EXEC);
    struct file *file = area->vm_file;
    if (gained && file && was_allowed(ctx))
        mapped(file, vm_flags | gained, true);
    return 0;
}

// What a process had mapped before we started. Each byte of output lets the daemon pause to empty the ring.
SEC("iter/task_vma")
int find_mappings(struct bpf_iter__task_vma *ctx)
{
    struct task_struct *task = ctx->task;
    struct vm_area_struct *area = ctx->vma;
    if (!task || !area || process_flags_of(task->tgid) & PROCESS_UNWATCHED)
        return 0;
    struct file *file = area->vm_file;
    unsigned long vm_flags = area->vm_flags;
    if (!file || !(vm_flags & (VM_MAYSHARE | VM_EXEC)) || !S_ISREG(file->f_inode->i_mode))
        return 0;

    struct node node = {};
    struct path_ref where = path_ref_of_mapped(file);
    find_node(&node, file->f_inode);
    __u64 fingerprint = name_fingerprint(&node, &where);
    if (!is_described(fingerprint))
        name_node(&node, &where, OP_NONE);

    if (vm_flags & VM_MAYSHARE) {
        report_mapping(task, &node.identity.key, file->f_inode, vm_flags);
    } else {
        struct flow_record load = {header_now(RECORD_FLOW, OP_LOAD), node.identity.key, process_key(task), 0, 1};
        load.header.thread = task->pid;
        load.first = load.header.time;
        submit(&load, sizeof load, BULK);
    }
    bpf_seq_write(ctx->meta->seq, &node.identity.mode, 1);
    return 0;
}

// The process whose memory a thread was last let into, and when.
struct access_note {
    struct endpoint process;
    __u64 since;
};

THREAD_NOTES(access_notes, struct access_note);

// The target may act on what is written before the call returns, so its version is raised at both ends of the call.
static __always_inline int begin_access(struct task_struct *target)
{
    struct access_note *note = target && watched() ? begin_note(&access_notes) : NULL;
    if (!note)
        return 0;
    set_endpoint(&note->process, probe_process_key(target));
    note->since = bpf_ktime_get_boot_ns();
    raise_version(note->process.write_slot);
    return 0;
}

static __always_inline int end_access(bool moved_data, bool writing)
{
    struct access_note *note = find_note(&access_notes);
    if (!note || !note->since)
        return 0;
    if (moved_data && note->process.key.generation != (__u32)bpf_get_current_task_btf()->tgid) {
        if (writing)
            record_flow_since(&note->process, OP_WRITE, false, note->since);
        else
            record_flow_since(&note->process, OP_READ, false, note->since);
    }
    note->since = 0;
    return 0;
}

// Harmless reads of /proc come this way too, but do not ask to attach.
SEC("lsm/ptrace_access_check")
int BPF_PROG(access_allowed, struct task_struct *target, unsigned int mode)
{
    if (mode & PTRACE_MODE_ATTACH)
        begin_access(target);
    return 0;
}

// The function that these four calls share has too many arguments for a trampoline on 6.1.
SEC("fexit/" SYSCALL("process_vm_readv"))
int BPF_PROG(process_vm_readv_returns)
{
    return end_access(returned(ctx) > 0, false);
}

SEC("fexit/" SYSCALL("process_vm_writev"))
int BPF_PROG(process_vm_writev_returns)
{
    return end_access(returned(ctx) > 0, true);
}

#ifdef SYSCALL_32
SEC("fexit/" SYSCALL_32("process_vm_readv"))
int BPF_PROG(process_vm_readv32_returns)
{
    return end_access(returned(ctx) > 0, false);
}

SEC("fexit/" SYSCALL_32("process_vm_writev"))
int BPF_PROG(process_vm_writev32_returns)
{
    return end_access(returned(ctx) > 0, true);
}
#endif

SEC("fentry/mem_rw")
int BPF_PROG(proc_mem_begins, struct file *file)
{
    return begin_access(BPF_CORE_READ((struct mm_struct *)file->private_data, owner));
}

SEC("fexit/mem_rw")
int BPF_PROG(proc_mem_returns, struct file *file, void *buffer, long count, void *offset, int writing)
{
    return end_access(returned(ctx) > 0, writing);
}

enum { PTRACE_PEEKTEXT = 1, PTRACE_PEEKDATA = 2, PTRACE_POKETEXT = 4, PTRACE_POKEDATA = 5 };

static __always_inline bool is_poke(int request)
{
    return request == PTRACE_POKETEXT || request == PTRACE_POKEDATA;
}

static __always_inline bool is_peek_or_poke(int request)
{
    return request == PTRACE_PEEKTEXT || request == PTRACE_PEEKDATA || is_poke(request);
}

// The function that does the copy is inlined on some kernels.
SEC("fentry/ptrace_request")
int BPF_PROG(ptrace_request_begins, struct task_struct *target, int request)
{
    return is_peek_or_poke(request) ? begin_access(target) : 0;
}

SEC("fexit/ptrace_request")
int BPF_PROG(ptrace_request_returns, struct task_struct *target, int request)
{
    return is_peek_or_poke(request) ? end_access(succeeded(ctx), is_poke(request)) : 0;
}

SEC("fentry/compat_ptrace_request")
int BPF_PROG(ptrace_request32_begins, struct task_struct *target, int request)
{
    return is_peek_or_poke(request) ? begin_access(target) : 0;
}

SEC("fexit/compat_ptrace_request")
int BPF_PROG(ptrace_request32_returns, struct task_struct *target, int request)
{
    return is_peek_or_poke(request) ? end_access(succeeded(ctx), is_poke(request)) : 0;
}
