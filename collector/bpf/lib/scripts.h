// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Has the daemon hash a script that an interpreter is given or a shell sources. To the kernel that is only an open.
//
// Names are compared by their last eight bytes, as one word. A false match only hashes one more file.
#pragma once

#include "lib/hashing.h"

enum { OPERAND_SLOTS = 1 << 10, ARGUMENTS_TO_SEARCH = 4, WORD_SIZE = 8 };

// The end of each interpreter's first argument that is no option, by pid.
static __u64 operand_endings[OPERAND_SLOTS];

#define WORD_OF(text) (*(const __u64 *)(const char[WORD_SIZE + 1]){text})
#define BITS_OF(text) (8 * (sizeof(text) - 1))
#define STARTS_WITH(word, text) ((word) << (64 - BITS_OF(text)) == WORD_OF(text) << (64 - BITS_OF(text)))
#define ENDS_WITH(word, text) ((word) >> (64 - BITS_OF(text)) == WORD_OF(text))

static __always_inline bool is_interpreter(struct file *program)
{
    __u64 name = 0;
    bpf_probe_read_kernel_str(&name, sizeof name, program->f_path.dentry->d_name.name);
    return name == WORD_OF("sh") || name == WORD_OF("ash") || name == WORD_OF("bash") || name == WORD_OF("dash") ||
           name == WORD_OF("ksh") || name == WORD_OF("zsh") || name == WORD_OF("node") || STARTS_WITH(name, "python") ||
           STARTS_WITH(name, "perl") || STARTS_WITH(name, "ruby") || STARTS_WITH(name, "php");
}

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
    if (hashing && is_interpreter(task->mm->exe_file)) {
        add_process_flags(pid, PROCESS_INTERPRETER);
        operand_endings[pid % OPERAND_SLOTS] = operand_ending(task->mm);
    }
    return 0;
}

static __always_inline bool is_script(struct dentry *dentry)
{
    __u64 length = dentry->d_name.len;
    __u64 ending = 0;
    bpf_probe_read_kernel(&ending, sizeof ending, (void *)address_of(dentry->d_name.name) + length - sizeof ending);
    __u64 unused_bits = length < WORD_SIZE ? 8 * (WORD_SIZE - length) : 0;
    __u64 operand = operand_endings[(__u32)bpf_get_current_task_btf()->tgid % OPERAND_SLOTS];
    ending = ending >> unused_bits << unused_bits;
    return ending >> unused_bits == operand >> unused_bits || ENDS_WITH(ending, ".sh") || ENDS_WITH(ending, ".bash") ||
           ENDS_WITH(ending, "shrc") || ENDS_WITH(ending, "profile");
}

// For a file that the current process has opened only to read it.
static __always_inline void hash_if_script(struct file *file)
{
    if (!(process_flags_of(bpf_get_current_task_btf()->tgid) & PROCESS_INTERPRETER) || !watched())
        return;
    struct inode *inode = file->f_inode;
    if (!S_ISREG(inode->i_mode) || file->f_flags & OPENED_FOR_EXEC || !is_script(file->f_path.dentry) ||
        is_overlay_internal(file))
        return;
    __u64 stamp = stamp_of(inode, inode->i_ino, attributes_of(inode));
    if (*stamp_slot(inode->i_ino) != stamp)
        request_hash(file, stamp);
}
