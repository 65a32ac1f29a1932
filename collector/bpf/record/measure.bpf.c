// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Hashes code before it runs, once for each version of a file. The process waits, so these programs may sleep.

#include "lib/hashing.h"

static __always_inline void measure(struct file *file, bool may_sleep)
{
    struct inode *inode = file->f_inode;
    __u64 number = inode->i_ino;
    __u64 attributes = attributes_of(inode);
    __u64 stamp = stamp_of(inode, number, attributes);
    if (*stamp_slot(number) == stamp || !S_ISREG(inode->i_mode) ||
        process_flags_of(bpf_get_current_task_btf()->tgid) & PROCESS_MUTED)
        return;
    if (may_sleep && !daemon_hashes)
        measure_file(file, attributes, stamp);
    if (!may_sleep || daemon_hashes)
        request_hash(file, stamp);
}

// Runs for a script, and again for each interpreter.
SEC("lsm.s/bprm_check_security")
int BPF_PROG(measure_program, struct linux_binprm *exec)
{
    measure(exec->file, true);
    return 0;
}

// The loader and libraries. Any process can thus have a file measured, by mapping it as code; the daemon does.
SEC("lsm.s/mmap_file")
int BPF_PROG(measure_mapping, struct file *file, unsigned long requested, unsigned long protection)
{
    if (!(protection & PROT_EXEC) || is_null(file))
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    if (address_of(task->mm->exe_file) == address_of(file))
        return 0;
    measure(file, true);
    if (process_flags_of(task->tgid) & PROCESS_COLLECTOR) {
        struct node node = {};
        struct path_ref where = path_ref_of(&file->f_path);
        find_node(&node, file->f_inode);
        if (!is_described(name_fingerprint(&node, &where)))
            name_node(&node, &where, OP_NONE);
    }
    return 0;
}

// Modules and firmware.
SEC("lsm.s/kernel_read_file")
int BPF_PROG(measure_module, struct file *file)
{
    if (!is_null(file))
        measure(file, true);
    return 0;
}

// Only an LSM program can have the kernel hash a file. These stand in for the three above where there can be none.
SEC("fentry/security_bprm_check")
int BPF_PROG(request_program_hash, struct linux_binprm *exec)
{
    measure(exec->file, false);
    return 0;
}

SEC("fentry/security_mmap_file")
int BPF_PROG(request_mapping_hash, struct file *file, unsigned long protection)
{
    if (protection & PROT_EXEC && !is_null(file))
        measure(file, false);
    return 0;
}

SEC("fentry/security_kernel_read_file")
int BPF_PROG(request_module_hash, struct file *file)
{
    if (!is_null(file))
        measure(file, false);
    return 0;
}
