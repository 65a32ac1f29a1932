// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Tells a script that an interpreter is given or a shell sources. To the kernel that is only an open.
//
// Names are compared by their last eight bytes.
#pragma once

#include "lib/hashing.h"
#include "lib/programs.h"

enum { OPERAND_SLOTS = 1 << 12, ARGUMENTS_TO_SEARCH = 4 };

// The end of each interpreter's first argument that is no option, by pid.
static __u64 operand_endings[OPERAND_SLOTS];

// Returns 0 if an option such as -c says that the code is on the command line.
static __always_inline __u64 operand_ending(struct mm_struct *memory)
{
    char argument[NAME_SIZE];
    __u64 at = memory->arg_start;
    for (int index = 0; index < ARGUMENTS_TO_SEARCH && at < memory->arg_end; index++) {
        long size = bpf_probe_read_user_str(argument, sizeof argument, (void *)at);
        if (size <= 0)
            return 0;
        at += size;
        __u64 ending = 0;
        bpf_probe_read_user(&ending, sizeof ending, (void *)(at - 1 - sizeof ending));
        if (index && argument[0] != '-')
            return ending;
        if (index && ENDS_WITH(ending, "c"))
            return 0;
    }
    return 0;
}

__noinline int note_interpreter(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 pid = task->tgid;
    if (is_interpreter(name_word_of(task->mm->exe_file))) {
        add_process_flags(pid, PROCESS_INTERPRETER);
        operand_endings[pid % OPERAND_SLOTS] = operand_ending(task->mm);
    }
    return 0;
}

// A name of under eight bytes must be all of the operand's last component.
static __always_inline bool is_operand(__u64 ending, __u64 unused_bits)
{
    __u64 operand = operand_endings[(__u32)bpf_get_current_task_btf()->tgid % OPERAND_SLOTS];
    char before = unused_bits ? (char)(operand >> (unused_bits - 8)) : '/';
    return ending >> unused_bits == operand >> unused_bits && (before == '/' || !before);
}

static __always_inline bool has_script_name(struct dentry *dentry)
{
    __u64 length = dentry->d_name.len;
    __u64 ending = 0;
    bpf_probe_read_kernel(&ending, sizeof ending, (void *)address_of(dentry->d_name.name) + length - sizeof ending);
    __u64 unused_bits = length < WORD_SIZE ? 8 * (WORD_SIZE - length) : 0;
    ending = ending >> unused_bits << unused_bits;
    if (is_operand(ending, unused_bits))
        return true;
    return (ENDS_WITH(ending, ".sh") || ENDS_WITH(ending, ".bash") || ENDS_WITH(ending, "shrc") ||
            ENDS_WITH(ending, "profile")) &&
           is_shell(name_word_of(bpf_get_current_task_btf()->mm->exe_file));
}

// For a file that the current process has opened only to read it.
static __always_inline bool is_script(struct file *file)
{
    __u32 pid = bpf_get_current_task_btf()->tgid;
    // Most opens end at the first test, which spares them picking out the process's own flags.
    return *(volatile __u32 *)process_flag_word(pid) && process_flags_of(pid) & PROCESS_INTERPRETER &&
           S_ISREG(file->f_inode->i_mode) && !(file->f_flags & OPENED_FOR_EXEC) &&
           has_script_name(file->f_path.dentry) && !is_overlay_internal(file);
}

static __always_inline void hash_if_script(struct file *file)
{
    if (!hashing || !is_script(file) || !watched())
        return;
    struct inode *inode = file->f_inode;
    __u64 stamp = stamp_of(inode, inode->i_ino, attributes_of(inode));
    if (*stamp_slot(inode->i_ino) != stamp)
        request_hash(file, stamp);
}
