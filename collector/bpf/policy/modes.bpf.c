// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Rules about modes: every way to give a file one, and running a program that has one.

#include "policy/verdict.h"

// An access control list's last entry is always the one for others, and sets those bits of the mode.
struct acl_entry {
    __u16 tag, permissions;
    __u32 id;
};

static __always_inline __u32 others_in(const void *end_of_list)
{
    struct acl_entry last = {};
    bpf_probe_read_kernel(&last, sizeof last, end_of_list - sizeof last);
    return last.permissions & S_IRWXO;
}

static __always_inline __u32 others_in_acl(struct posix_acl *acl)
{
    return others_in((void *)acl + bpf_core_field_offset(struct posix_acl, a_entries) +
                     (BPF_CORE_READ(acl, a_count) * sizeof(struct acl_entry)));
}

static __always_inline int check_mode(struct path_ref where, __u32 mode, enum op op, struct dentry *new_entry)
{
    struct policy_check check;
    if (!(mode & (S_ISUID | S_ISGID | S_IWOTH)) || !check_begin(&check, ABOUT_SET_MODE, op))
        return 0;
    const __u64 *by_mode = policy_of(&check)->by_mode;
    check.query.rules &= (mode & S_ISUID ? by_mode[MODE_SETUID] : 0) | (mode & S_ISGID ? by_mode[MODE_SETGID] : 0) |
                         (mode & S_IWOTH ? by_mode[MODE_WORLD_WRITABLE] : 0);
    check.where = where;
    check.new_entry = new_entry ? address_of(new_entry) : 0;
    check.value = mode & ~S_IFMT;
    return verdict(&check);
}

SEC("lsm/path_chmod")
int BPF_PROG(rule_mode_chmod, const struct path *path, unsigned short mode)
{
    return check_mode(path_ref_of(path), mode, OP_CHMOD, NULL);
}

// On a file system with ACLs these hooks come before the umask is applied, and a folder's default ACL replaces it.
// The kernel keeps an odd number in place of an ACL that it has not yet read.
static __always_inline int check_creation(const struct path *folder, struct dentry *entry, __u32 mode)
{
    struct posix_acl *acl = BPF_CORE_READ(folder, dentry, d_inode, i_default_acl);
    if (acl && !((__u64)acl & 1))
        mode &= ~S_IRWXO | others_in_acl(acl);
    else
        mode &= ~bpf_get_current_task_btf()->fs->umask;
    return check_mode(path_ref_of(folder), mode, OP_CREATE, entry);
}

// Also called for an open that creates.
SEC("lsm/path_mknod")
int BPF_PROG(rule_mode_mknod, const struct path *folder, struct dentry *entry, unsigned short mode)
{
    return check_creation(folder, entry, mode);
}

SEC("lsm/path_mkdir")
int BPF_PROG(rule_mode_mkdir, const struct path *folder, struct dentry *entry, unsigned short mode)
{
    return check_creation(folder, entry, mode & ~(S_ISUID | S_ISGID));
}

// O_TMPFILE passes no hook before the file exists. It has no name yet, so a refusal leaves nothing behind.
SEC("lsm/file_open")
int BPF_PROG(rule_mode_tmpfile, struct file *file)
{
    if (!(file->f_flags & OPENED_UNNAMED) || is_overlay_internal(file))
        return 0;
    return check_mode(path_ref_of(&file->f_path), file->f_inode->i_mode, OP_CREATE, NULL);
}

// A default ACL counts too, since it would make later files writable.
static __always_inline int check_acl(struct dentry *dentry, __u32 others)
{
    return check_mode(path_ref_via_first_mount(dentry),
                      (BPF_CORE_READ(dentry, d_inode, i_mode) & (S_IRWXU | S_IRWXG)) | others, OP_SETXATTR, NULL);
}

// Until Linux 6.2 an ACL is an attribute like any other.
SEC("lsm/inode_setxattr")
int BPF_PROG(rule_mode_xattr, void *idmap, struct dentry *dentry, const char *name, void *unreadable, __u64 size)
{
    char start[sizeof "system.posix_acl"] = "";
    bpf_probe_read_kernel_str(start, sizeof start, (void *)address_of(name));
    if (size < sizeof(struct acl_entry) || bpf_strncmp(start, sizeof start, "system.posix_acl") != 0)
        return 0;
    // The verifier refuses a plain read of an argument that is a `const void *`.
    __u64 value = 0;
    bpf_get_func_arg(ctx, 3, &value);
    return check_acl(dentry, others_in((void *)(value + size)));
}

SEC("lsm/inode_set_acl")
int BPF_PROG(rule_mode_acl, void *idmap, struct dentry *dentry, const char *name, struct posix_acl *acl)
{
    return address_of(acl) ? check_acl(dentry, others_in_acl((void *)address_of(acl))) : 0;
}

// Runs for a script, and again for each interpreter.
SEC("lsm/bprm_check_security")
int BPF_PROG(rule_setuid_exec, struct linux_binprm *exec)
{
    struct file *file = exec->file;
    __u32 mode = file->f_inode->i_mode;
    struct policy_check check;
    if (!(mode & S_ISUID || (mode & S_ISGID && mode & S_IXGRP)) || !check_begin(&check, ABOUT_EXEC_SETUID, OP_EXEC) ||
        !match_file(&check, file))
        return 0;
    check.value = mode & ~S_IFMT;
    return verdict(&check);
}
