// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Rules that need a file's hash: only known code may run, and other files are measured too.

#include "lib/scripts.h"
#include "policy/verdict.h"

// A file that someone can still change, or that could not be hashed, is known to none.
static __noinline __u64 rules_allowing_hash(struct file *file, __u32 slot)
{
    struct node node = {};
    find_node(&node, file->f_inode);
    struct measurement *listed = bpf_map_lookup_elem(&measurements, &node.identity.key);
    if (!listed || listed->result != MEASURED_CLEAN || listed->attributes != attributes_of(file->f_inode))
        return 0;
    struct mark *mark = find_mark(slot, *(struct mark_key *)listed->sha256);
    return mark ? mark->except : 0;
}

static __always_inline bool code_check_begin(struct policy_check *check, struct file *file, enum op op)
{
    return check_begin(check, ABOUT_UNKNOWN_CODE, op) && match_file(check, file);
}

static __always_inline int check_code(struct file *file, enum op op, bool may_sleep)
{
    struct policy_check check;
    struct inode *inode = file->f_inode;
    if (may_sleep && code_check_begin(&check, file, op) && S_ISREG(inode->i_mode)) {
        __u64 attributes = attributes_of(inode);
        measure_file(file, attributes, stamp_of(inode, inode->i_ino, attributes));
    }
    // Hashing can outlast a policy.
    if (!code_check_begin(&check, file, op))
        return 0;
    check.query.rules &= ~rules_allowing_hash(file, check.query.slot);
    return verdict(&check);
}

SEC("lsm.s/bprm_check_security")
int BPF_PROG(rule_code_runs, struct linux_binprm *exec)
{
    return check_code(exec->file, OP_EXEC, true);
}

// Also a program that is handed to the loader by name.
SEC("lsm.s/mmap_file")
int BPF_PROG(rule_code_is_mapped, struct file *file, unsigned long requested, unsigned long protection)
{
    if (!(protection & PROT_EXEC) || is_null(file))
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    if (BPF_CORE_READ_BITFIELD(task, in_execve) && address_of(task->mm->exe_file) == address_of(file))
        return 0;
    return check_code(file, OP_LOAD, true);
}

// This hook cannot wait for a hash, so the file must have run before.
SEC("lsm/file_mprotect")
int BPF_PROG(rule_code_is_remapped, struct vm_area_struct *area, unsigned long requested, unsigned long protection)
{
    struct file *file = area->vm_file;
    return protection & ~area->vm_flags & PROT_EXEC && !is_null(file) ? check_code(file, OP_LOAD, false) : 0;
}

enum kernel_read_file_id { READING_MODULE_COMPRESSED };

// Newer kernels give a compressed module a purpose of its own.
static __always_inline bool is_for_module(int purpose)
{
    return purpose == READING_MODULE ||
           (bpf_core_enum_value_exists(enum kernel_read_file_id, READING_MODULE_COMPRESSED) &&
            purpose == (int)bpf_core_enum_value(enum kernel_read_file_id, READING_MODULE_COMPRESSED));
}

SEC("lsm.s/kernel_read_file")
int BPF_PROG(rule_code_is_module, struct file *file, int purpose)
{
    return is_for_module(purpose) && !is_null(file) ? check_code(file, OP_MODULE, true) : 0;
}

// A module from memory has no file to hash.
SEC("lsm/kernel_load_data")
int BPF_PROG(rule_code_is_module_in_memory, int purpose)
{
    struct policy_check check;
    if (purpose != READING_MODULE || !check_begin(&check, ABOUT_UNKNOWN_CODE, OP_MODULE))
        return 0;
    check.target = current_process();
    return verdict(&check);
}

// The daemon has the kernel hash the file, which a hook that comes before its file system has opened it cannot do.
static __noinline void request_measurement(struct file *file)
{
    struct inode *inode = file->f_inode;
    __u64 stamp = stamp_of(inode, inode->i_ino, attributes_of(inode));
    __u64 request = mix(stamp, bpf_jiffies64() / delta_jiffies);
    if (*stamp_slot(inode->i_ino) == stamp || is_described(request))
        return;
    struct node node = {};
    struct path_ref where = path_ref_of(&file->f_path);
    find_node(&node, inode);
    if (submit_file(&node.identity, &where, OP_NONE, FLAG_MEASURE))
        mark_described(request);
}

static __always_inline bool is_opened_as_script(struct file *file)
{
    return (file->f_mode & (FMODE_READ | FMODE_WRITE)) == FMODE_READ && is_script(file);
}

// Since Linux 6.9.
SEC("lsm.s/file_post_open")
int BPF_PROG(rule_code_is_script, struct file *file)
{
    return is_opened_as_script(file) ? check_code(file, OP_LOAD, true) : 0;
}

static __noinline bool is_measured(struct file *file)
{
    struct node node = {};
    find_node(&node, file->f_inode);
    struct measurement *listed = bpf_map_lookup_elem(&measurements, &node.identity.key);
    return listed && listed->result != MEASURED_NOT_YET && listed->attributes == attributes_of(file->f_inode);
}

// On older kernels no hook can wait for a script's hash. A script is judged once the hash is there.
SEC("lsm/file_open")
int BPF_PROG(rule_code_is_script_again, struct file *file)
{
    struct policy_check check;
    if (!is_opened_as_script(file) || !code_check_begin(&check, file, OP_LOAD))
        return 0;
    if (!is_measured(file)) {
        request_measurement(file);
        return 0;
    }
    check.query.rules &= ~rules_allowing_hash(file, check.query.slot);
    return verdict(&check);
}

SEC("lsm/file_open")
int BPF_PROG(rule_measure_opens, struct file *file)
{
    __u32 slot = active_slot[OWNER_HOST] - 1;
    struct inode *inode = file->f_inode;
    if (slot >= POLICY_SLOTS || !(file->f_mode & FMODE_READ) || !S_ISREG(inode->i_mode))
        return 0;
    struct query query = {policy_in(slot)->then[THEN_MEASURE] & current_process_policy(slot).rules, slot};
    struct path_ref where = path_ref_of(&file->f_path);
    if (query.rules && match_path_ref(query, where, id_of_inode(inode)) && !is_overlay_internal(file))
        request_measurement(file);
    return 0;
}
