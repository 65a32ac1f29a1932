// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Rules about files. A program's name begins with its group, and the daemon loads only the groups that rules need.

#include "policy/verdict.h"

// What is mapped through an overlay is the layer's own file, so a mapping is never put down to overlayfs.
enum use { USE_ONCE, USE_CONTINUING, USE_MAPPED };

static __always_inline bool is_checked(struct file *file)
{
    return for_monitors() || has_path(file->f_inode);
}

static __always_inline int check_file(struct file *file, enum about about, enum op op, enum use use)
{
    struct policy_check check;
    if (!check_begin(&check, about, op) || !is_checked(file) || !match_file(&check, file) ||
        (use != USE_MAPPED && is_overlay_internal(file)))
        return 0;
    check.continuing = use != USE_ONCE;
    return verdict(&check);
}

static __always_inline int check_access(struct file *file, bool reading, bool writing, enum use use)
{
    int refused = writing ? check_file(file, ABOUT_WRITE, OP_WRITE, use) : 0;
    return refused || !reading ? refused : check_file(file, ABOUT_READ, OP_READ, use);
}

// A monitor is told once of an open or a mapping, whichever ways it goes.
static __always_inline int notify_access(struct file *file, bool reading, bool writing, enum op op)
{
    struct policy_check check;
    if (!check_begin2(&check, reading ? ABOUT_READ : ABOUT_WRITE, writing ? ABOUT_WRITE : ABOUT_READ, op) ||
        !match_file(&check, file) || is_overlay_internal(file))
        return 0;
    check.value = reading | writing << 1;
    return verdict(&check);
}

SEC("lsm/file_open")
int BPF_PROG(rule_file_opens, struct file *file)
{
    unsigned int flags = file->f_flags;
    unsigned int mode = file->f_mode;
    if (flags & OPENED_FOR_EXEC)
        return check_file(file, ABOUT_EXEC, for_monitors() ? OP_LOAD : OP_EXEC, USE_ONCE);
    if (for_monitors())
        return notify_access(file, mode & FMODE_READ, mode & FMODE_WRITE || flags & O_TRUNC, OP_OPEN);
    return check_access(file, mode & FMODE_READ, (mode & FMODE_WRITE || flags & O_TRUNC) && !(mode & FMODE_CREATED),
                        USE_ONCE);
}

// A descriptor can be inherited, passed, or older than the rule.
SEC("lsm/file_permission")
int BPF_PROG(rule_file_is_used, struct file *file, int wanted)
{
    if (!is_checked(file) || file->f_flags & OPENED_FOR_EXEC)
        return 0;
    return check_access(file, wanted & MAY_READ, wanted & MAY_WRITE, USE_CONTINUING);
}

static __always_inline int check_mapping(struct file *file, unsigned long protection, bool shared)
{
    if (is_null(file) || file->f_flags & OPENED_FOR_EXEC)
        return 0;
    int refused = protection & PROT_EXEC ? check_file(file, ABOUT_EXEC, OP_LOAD, USE_MAPPED) : 0;
    bool writing = shared && protection & PROT_WRITE;
    if (refused)
        return refused;
    return for_monitors() ? notify_access(file, true, writing, OP_MAP) : check_access(file, true, writing, USE_MAPPED);
}

SEC("lsm/mmap_file")
int BPF_PROG(rule_file_is_mapped, struct file *file)
{
    // The hook has the protection that was requested before the one that applies. security_mmap_file has only the
    // first.
    __u64 protection = 0;
    __u64 flags = 0;
    bpf_get_func_arg(ctx, without_lsm ? 1 : 2, &protection);
    bpf_get_func_arg(ctx, without_lsm ? 2 : 3, &flags);
    if (without_lsm && protection & PROT_READ && bpf_get_current_task_btf()->personality & READ_IMPLIES_EXEC)
        protection |= PROT_EXEC;
    return check_mapping(file, protection, flags & MAP_SHARED);
}

SEC("lsm/file_mprotect")
int BPF_PROG(rule_file_is_remapped, struct vm_area_struct *area, unsigned long requested, unsigned long protection)
{
    unsigned long gained = protection & ~area->vm_flags & (PROT_WRITE | PROT_EXEC);
    return gained ? check_mapping(area->vm_file, gained, area->vm_flags & VM_SHARED) : 0;
}

static __always_inline int check_change(struct path_ref where, struct inode *inode, enum op op,
                                        struct dentry *new_entry)
{
    struct policy_check check;
    if (!check_begin(&check, ABOUT_WRITE, op) || !match_path(&check, where, inode))
        return 0;
    check.new_entry = new_entry ? address_of(new_entry) : 0;
    return verdict(&check);
}

static __always_inline int check_path(const struct path *path, enum op op, struct dentry *new_entry)
{
    return check_change(path_ref_of(path), path->dentry->d_inode, op, new_entry);
}

static __always_inline struct path_ref path_ref_in(const struct path *folder, struct dentry *entry)
{
    return (struct path_ref){address_of(folder->mnt), address_of(entry)};
}

static __always_inline int check_entry(const struct path *folder, struct dentry *entry, enum op op)
{
    return check_change(path_ref_in(folder, entry), entry->d_inode, op, NULL);
}

SEC("lsm/path_mknod")
int BPF_PROG(rule_entry_mknod, const struct path *folder, struct dentry *entry)
{
    return check_path(folder, OP_CREATE, entry);
}

SEC("lsm/path_mkdir")
int BPF_PROG(rule_write_mkdir, const struct path *folder, struct dentry *entry)
{
    return check_path(folder, OP_CREATE, entry);
}

SEC("lsm/path_symlink")
int BPF_PROG(rule_write_symlink, const struct path *folder, struct dentry *entry)
{
    return check_path(folder, OP_CREATE, entry);
}

SEC("lsm/path_unlink")
int BPF_PROG(rule_entry_unlink, const struct path *folder, struct dentry *entry)
{
    return check_entry(folder, entry, OP_UNLINK);
}

SEC("lsm/path_rmdir")
int BPF_PROG(rule_write_rmdir, const struct path *folder, struct dentry *entry)
{
    return check_entry(folder, entry, OP_UNLINK);
}

SEC("lsm/path_truncate")
int BPF_PROG(rule_write_truncate, const struct path *path)
{
    return check_path(path, OP_TRUNCATE, NULL);
}

// Since Linux 6.2.
SEC("lsm/file_truncate")
int BPF_PROG(rule_write_ftruncate, struct file *file)
{
    return check_file(file, ABOUT_WRITE, OP_TRUNCATE, USE_ONCE);
}

SEC("lsm/path_chmod")
int BPF_PROG(rule_write_chmod, const struct path *path)
{
    return check_path(path, OP_CHMOD, NULL);
}

SEC("lsm/path_chown")
int BPF_PROG(rule_write_chown, const struct path *path)
{
    return check_path(path, OP_CHOWN, NULL);
}

SEC("lsm/inode_setxattr")
int BPF_PROG(rule_write_setxattr, void *idmap, struct dentry *dentry)
{
    return check_change(path_ref_via_first_mount(dentry), dentry->d_inode, OP_SETXATTR, NULL);
}

SEC("lsm/inode_removexattr")
int BPF_PROG(rule_write_removexattr, void *idmap, struct dentry *dentry)
{
    return check_change(path_ref_via_first_mount(dentry), dentry->d_inode, OP_SETXATTR, NULL);
}

// Since Linux 6.2.
SEC("lsm/inode_set_acl")
int BPF_PROG(rule_write_acl, void *idmap, struct dentry *dentry)
{
    return check_change(path_ref_via_first_mount(dentry), dentry->d_inode, OP_SETXATTR, NULL);
}

// A file that leaves a rule's folder, whoever takes it, gets a mark of its own. Returns an error number if there is no
// room for one that an enforced rule needs.
__noinline int carry_marks(__u64 mount, __u64 dentry, __u64 new_folder)
{
    __u32 slot = active_slot[served_owner % OWNERS] - 1;
    void *table = bpf_map_lookup_elem(&marks, &slot);
    const struct policy *policy = policy_in(slot);
    __u64 about_files = policy->about[ABOUT_READ] | policy->about[ABOUT_WRITE] | policy->about[ABOUT_EXEC];
    struct query left = {about_files & policy->deciding, slot};
    search_folders(&left, mount, dentry);
    if (!table || !left.rules)
        return 0;
    struct query entered = left;
    search_folders(&entered, mount, new_folder);
    __u64 carried = left.rules & ~entered.rules;
    if (!carried)
        return 0;
    struct mark_key key = key_of_inode(BPF_CORE_READ((struct dentry *)dentry, d_inode));
    bpf_map_update_elem(table, &key, &(struct mark){}, BPF_NOEXIST);
    struct mark *mark = bpf_map_lookup_elem(table, &key);
    if (!mark) {
        if (!for_monitors())
            count_no_memory();
        return carried & policy->enforced ? ENOSPC : 0;
    }
    __sync_fetch_and_or(&mark->under, carried);
    *marked_number(key.number) = true;
    forget_matches();
    return 0;
}

static __always_inline int carry_marks_to(struct dentry *moved, const struct path *new_folder)
{
    return hook_result(carry_marks(address_of(new_folder->mnt), address_of(moved), address_of(new_folder->dentry)));
}

SEC("lsm/path_link")
int BPF_PROG(rule_move_link, struct dentry *existing, const struct path *folder, struct dentry *entry)
{
    int refused = check_entry(folder, existing, OP_LINK);
    if (!refused)
        refused = check_path(folder, OP_LINK, entry);
    return refused ? refused : carry_marks_to(existing, folder);
}

SEC("lsm/path_rename")
int BPF_PROG(rule_move_rename, const struct path *old_folder, struct dentry *from, const struct path *new_folder,
             struct dentry *to, unsigned int flags)
{
    int refused = check_entry(old_folder, from, OP_RENAME);
    if (!refused)
        refused =
            address_of(to->d_inode) ? check_entry(new_folder, to, OP_RENAME) : check_path(new_folder, OP_RENAME, to);
    if (!refused && flags & RENAME_EXCHANGE)
        refused = carry_marks_to(to, old_folder);
    return refused ? refused : carry_marks_to(from, new_folder);
}

SEC("fexit/vfs_rename")
int BPF_PROG(rule_paths_change)
{
    forget_matches();
    return 0;
}

// The daemon runs this itself, to learn how the kernel knows a file that it has opened. stat cannot tell: it lacks
// the generation, and btrfs and overlayfs give it other devices.
struct mark_key identified[OWNERS];

SEC("raw_tp")
int rule_paths_identify(struct bpf_raw_tracepoint_args *ctx)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    struct file *file = pointer_at(BPF_CORE_READ(task, files, fdt, fd) + ctx->args[0]);
    struct mark_key key = key_of_inode(BPF_CORE_READ(file, f_inode));
    identified[served_owner % OWNERS] = key;
    *marked_number(key.number) = true;
    return 0;
}
