// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Rules about files. A program's name begins with its group, and the daemon loads only the groups that rules need.

#include "policy/verdict.h"

// What is mapped through an overlay is the layer's own file, so a mapping is never put down to overlayfs.
enum use { USE_ONCE, USE_CONTINUING, USE_MAPPED };

static __always_inline bool is_judged(struct file *file)
{
    return for_monitors() || has_path(file->f_inode);
}

static __always_inline int judge_file(struct file *file, enum about about, enum op op, enum use use)
{
    struct deed deed;
    if (!begin_deed(&deed, about, op) || !is_judged(file) || !aim_at_file(&deed, file) ||
        (use != USE_MAPPED && is_overlay_at_work(file)))
        return 0;
    deed.continuing = use != USE_ONCE;
    return verdict(&deed);
}

static __always_inline int judge_access(struct file *file, bool reading, bool writing, enum use use)
{
    int refused = writing ? judge_file(file, ABOUT_WRITE, OP_WRITE, use) : 0;
    return refused || !reading ? refused : judge_file(file, ABOUT_READ, OP_READ, use);
}

// A monitor is told once of an open or a mapping, whichever ways it goes.
static __always_inline int tell_of_access(struct file *file, bool reading, bool writing, enum op op)
{
    struct deed deed;
    if (!begin_twofold_deed(&deed, reading ? ABOUT_READ : ABOUT_WRITE, writing ? ABOUT_WRITE : ABOUT_READ, op) ||
        !aim_at_file(&deed, file) || is_overlay_at_work(file))
        return 0;
    deed.value = reading | writing << 1;
    return verdict(&deed);
}

SEC("lsm/file_open")
int BPF_PROG(rule_file_opens, struct file *file)
{
    unsigned int flags = file->f_flags;
    unsigned int mode = file->f_mode;
    if (flags & OPENED_FOR_EXEC)
        return judge_file(file, ABOUT_EXEC, for_monitors() ? OP_LOAD : OP_EXEC, USE_ONCE);
    if (for_monitors())
        return tell_of_access(file, mode & FMODE_READ, mode & FMODE_WRITE || flags & O_TRUNC, OP_OPEN);
    return judge_access(file, mode & FMODE_READ, (mode & FMODE_WRITE || flags & O_TRUNC) && !(mode & FMODE_CREATED),
                        USE_ONCE);
}

// A descriptor can be inherited, passed, or older than the rule.
SEC("lsm/file_permission")
int BPF_PROG(rule_file_is_used, struct file *file, int wanted)
{
    if (!is_judged(file) || file->f_flags & OPENED_FOR_EXEC)
        return 0;
    return judge_access(file, wanted & MAY_READ, wanted & MAY_WRITE, USE_CONTINUING);
}

static __always_inline int judge_mapping(struct file *file, unsigned long protection, bool shared)
{
    if (!address_of(file) || file->f_flags & OPENED_FOR_EXEC)
        return 0;
    int refused = protection & PROT_EXEC ? judge_file(file, ABOUT_EXEC, OP_LOAD, USE_MAPPED) : 0;
    bool writing = shared && protection & PROT_WRITE;
    if (refused)
        return refused;
    return for_monitors() ? tell_of_access(file, true, writing, OP_MAP) : judge_access(file, true, writing, USE_MAPPED);
}

SEC("lsm/mmap_file")
int BPF_PROG(rule_file_is_mapped, struct file *file, unsigned long requested, unsigned long protection,
             unsigned long flags)
{
    return judge_mapping(file, protection, flags & MAP_SHARED);
}

SEC("lsm/file_mprotect")
int BPF_PROG(rule_file_is_remapped, struct vm_area_struct *area, unsigned long requested, unsigned long protection)
{
    unsigned long gained = protection & ~area->vm_flags & (PROT_WRITE | PROT_EXEC);
    return gained ? judge_mapping(area->vm_file, gained, area->vm_flags & VM_SHARED) : 0;
}

static __always_inline int judge_change(struct place place, struct inode *inode, enum op op, struct dentry *new_entry)
{
    struct deed deed;
    if (!begin_deed(&deed, ABOUT_WRITE, op) || !aim_at(&deed, place, inode))
        return 0;
    deed.new_entry = new_entry ? address_of(new_entry) : 0;
    return verdict(&deed);
}

static __always_inline int judge_path(const struct path *path, enum op op, struct dentry *new_entry)
{
    return judge_change(place_of(path), path->dentry->d_inode, op, new_entry);
}

static __always_inline struct place place_in(const struct path *folder, struct dentry *entry)
{
    return (struct place){address_of(folder->mnt), address_of(entry)};
}

static __always_inline int judge_entry(const struct path *folder, struct dentry *entry, enum op op)
{
    return judge_change(place_in(folder, entry), entry->d_inode, op, NULL);
}

SEC("lsm/path_mknod")
int BPF_PROG(rule_write_mknod, const struct path *folder, struct dentry *entry)
{
    return judge_path(folder, OP_CREATE, entry);
}

SEC("lsm/path_mkdir")
int BPF_PROG(rule_write_mkdir, const struct path *folder, struct dentry *entry)
{
    return judge_path(folder, OP_CREATE, entry);
}

SEC("lsm/path_symlink")
int BPF_PROG(rule_write_symlink, const struct path *folder, struct dentry *entry)
{
    return judge_path(folder, OP_CREATE, entry);
}

SEC("lsm/path_unlink")
int BPF_PROG(rule_write_unlink, const struct path *folder, struct dentry *entry)
{
    return judge_entry(folder, entry, OP_UNLINK);
}

SEC("lsm/path_rmdir")
int BPF_PROG(rule_write_rmdir, const struct path *folder, struct dentry *entry)
{
    return judge_entry(folder, entry, OP_UNLINK);
}

SEC("lsm/path_truncate")
int BPF_PROG(rule_write_truncate, const struct path *path)
{
    return judge_path(path, OP_TRUNCATE, NULL);
}

// Since Linux 6.2.
SEC("lsm/file_truncate")
int BPF_PROG(rule_write_ftruncate, struct file *file)
{
    return judge_file(file, ABOUT_WRITE, OP_TRUNCATE, USE_ONCE);
}

SEC("lsm/path_chmod")
int BPF_PROG(rule_write_chmod, const struct path *path)
{
    return judge_path(path, OP_CHMOD, NULL);
}

SEC("lsm/path_chown")
int BPF_PROG(rule_write_chown, const struct path *path)
{
    return judge_path(path, OP_CHOWN, NULL);
}

SEC("lsm/inode_setxattr")
int BPF_PROG(rule_write_setxattr, void *idmap, struct dentry *dentry)
{
    return judge_change(first_place_of(dentry), dentry->d_inode, OP_SETXATTR, NULL);
}

SEC("lsm/inode_removexattr")
int BPF_PROG(rule_write_removexattr, void *idmap, struct dentry *dentry)
{
    return judge_change(first_place_of(dentry), dentry->d_inode, OP_SETXATTR, NULL);
}

// Since Linux 6.2.
SEC("lsm/inode_set_acl")
int BPF_PROG(rule_write_acl, void *idmap, struct dentry *dentry)
{
    return judge_change(first_place_of(dentry), dentry->d_inode, OP_SETXATTR, NULL);
}

// A file that leaves a rule's folder, whoever takes it, gets a mark of its own. Returns an error number if there is no
// room for one that an enforced rule needs.
__noinline int carry_marks(__u64 mount, __u64 dentry, __u64 new_folder)
{
    __u32 slot = in_force[served_owner % OWNERS] - 1;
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
    __sync_fetch_and_add(&moves, 1);
    return 0;
}

static __always_inline int carry(struct dentry *moved, const struct path *new_folder)
{
    return refusal(carry_marks(address_of(new_folder->mnt), address_of(moved), address_of(new_folder->dentry)));
}

SEC("lsm/path_link")
int BPF_PROG(rule_file_is_linked, struct dentry *existing, const struct path *folder, struct dentry *entry)
{
    int refused = judge_entry(folder, existing, OP_LINK);
    if (!refused)
        refused = judge_path(folder, OP_LINK, entry);
    return refused ? refused : carry(existing, folder);
}

SEC("lsm/path_rename")
int BPF_PROG(rule_file_is_renamed, const struct path *old_folder, struct dentry *from, const struct path *new_folder,
             struct dentry *to, unsigned int flags)
{
    int refused = judge_entry(old_folder, from, OP_RENAME);
    if (!refused)
        refused =
            address_of(to->d_inode) ? judge_entry(new_folder, to, OP_RENAME) : judge_path(new_folder, OP_RENAME, to);
    if (!refused && flags & RENAME_EXCHANGE)
        refused = carry(to, old_folder);
    return refused ? refused : carry(from, new_folder);
}

SEC("fexit/vfs_rename")
int BPF_PROG(rule_paths_change)
{
    __sync_fetch_and_add(&moves, 1);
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
    identified[served_owner % OWNERS] = key_of_inode(BPF_CORE_READ(file, f_inode));
    return 0;
}
