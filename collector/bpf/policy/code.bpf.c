// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Rules that need a file's hash: only known code may run, and other files are measured too.

#include "lib/hashing.h"
#include "policy/verdict.h"

// A file that someone can still change, or that could not be hashed, is known to none.
static __noinline __u64 rules_that_know(struct file *file, __u32 slot)
{
    struct node node = {};
    find_node(&node, file->f_inode);
    struct measurement *listed = bpf_map_lookup_elem(&measurements, &node.identity.key);
    if (!listed || listed->result != MEASURED_CLEAN || listed->attributes != attributes_of(file->f_inode))
        return 0;
    struct mark *mark = find_mark(slot, *(struct mark_key *)listed->sha256);
    return mark ? mark->except : 0;
}

static __always_inline bool is_in_question(struct deed *deed, struct file *file, enum op op)
{
    return begin_deed(deed, ABOUT_UNKNOWN_CODE, op) && aim_at_file(deed, file);
}

static __always_inline int judge_code(struct file *file, enum op op, bool may_sleep)
{
    struct deed deed;
    struct inode *inode = file->f_inode;
    if (may_sleep && is_in_question(&deed, file, op) && S_ISREG(inode->i_mode)) {
        __u64 attributes = attributes_of(inode);
        measure_afresh(file, attributes, stamp_of(inode, inode->i_ino, attributes));
    }
    // Hashing can outlast a policy.
    if (!is_in_question(&deed, file, op))
        return 0;
    deed.query.rules &= ~rules_that_know(file, deed.query.slot);
    return verdict(&deed);
}

SEC("lsm.s/bprm_check_security")
int BPF_PROG(rule_code_runs, struct linux_binprm *exec)
{
    return judge_code(exec->file, OP_EXEC, true);
}

// Also a program that is handed to the loader by name.
SEC("lsm.s/mmap_file")
int BPF_PROG(rule_code_is_mapped, struct file *file, unsigned long requested, unsigned long protection)
{
    if (!(protection & PROT_EXEC) || !address_of(file))
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    if (BPF_CORE_READ_BITFIELD(task, in_execve) && address_of(task->mm->exe_file) == address_of(file))
        return 0;
    return judge_code(file, OP_LOAD, true);
}

// This hook cannot wait for a hash, so the file must have run before.
SEC("lsm/file_mprotect")
int BPF_PROG(rule_code_is_remapped, struct vm_area_struct *area, unsigned long requested, unsigned long protection)
{
    struct file *file = area->vm_file;
    return protection & ~area->vm_flags & PROT_EXEC && address_of(file) ? judge_code(file, OP_LOAD, false) : 0;
}

SEC("lsm.s/kernel_read_file")
int BPF_PROG(rule_code_is_module, struct file *file, int purpose)
{
    return purpose == READING_MODULE && address_of(file) ? judge_code(file, OP_MODULE, true) : 0;
}

// A module from memory has no file to hash.
SEC("lsm/kernel_load_data")
int BPF_PROG(rule_code_is_module_in_memory, int purpose)
{
    struct deed deed;
    if (purpose != READING_MODULE || !begin_deed(&deed, ABOUT_UNKNOWN_CODE, OP_MODULE))
        return 0;
    deed.target = current_process();
    return verdict(&deed);
}

// A file cannot be read from this hook, which comes before its file system has opened it. So the daemon is asked to.
SEC("lsm/file_open")
int BPF_PROG(rule_measure_opens, struct file *file)
{
    __u32 slot = in_force[OWNER_HOST] - 1;
    struct inode *inode = file->f_inode;
    if (slot >= POLICY_SLOTS || !(file->f_mode & FMODE_READ) || !S_ISREG(inode->i_mode))
        return 0;
    struct query query = {policy_in(slot)->then[THEN_MEASURE] & own_standing(slot).rules, slot};
    struct place place = place_of(&file->f_path);
    if (!query.rules || !match_place(query, place, id_of_inode(inode)) || is_overlay_at_work(file))
        return 0;
    __u64 stamp = stamp_of(inode, inode->i_ino, attributes_of(inode));
    __u64 request = mix(stamp, bpf_jiffies64() / delta_jiffies);
    if (*stamp_slot(inode->i_ino) == stamp || is_described(request))
        return 0;
    struct node node = {};
    find_node(&node, inode);
    if (submit_file(&node.identity, &place, OP_NONE, FLAG_MEASURE))
        mark_described(request);
    return 0;
}
