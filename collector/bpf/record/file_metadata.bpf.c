// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Changes to a file's names and attributes, mounts, and refusals of these.
//
// The security_path_* functions know the mount, but the change can still be refused after them; the vfs_* functions
// know the outcome, but by their return the old name is gone. A per-thread note carries the path from the first to the
// second. An LSM program would not learn that another module has refused.

#include "lib/changes.h"
#include "lib/measured_files.h"
#include "lib/refusals.h"

struct name_note {
    struct path_ref where;
    struct file_identity victim; // loses a name: the file unlinked, or the one that a rename lands on
    __u32 flags;
    __u64 old_parent;
    bool leaves_hidden; // a rename is hidden only if it is at both ends
    __u8 old_length;
    char old_name[NAME_SIZE];
};

THREAD_NOTES(name_notes, struct name_note);

static __always_inline struct name_note *note_name(const struct path *parent, struct dentry *dentry,
                                                   struct inode *victim)
{
    struct name_note *note = watched() ? begin_note(&name_notes) : NULL;
    if (!note)
        return NULL;
    note->where = (struct path_ref){address_of(parent->mnt), address_of(dentry)};
    if (victim) {
        struct node node = {};
        find_node(&node, victim);
        note->victim = node.identity;
    }
    return note;
}

// The rules are asked now, while the name still leads to the file.
static __always_inline struct name_note *note_removal(const struct path *parent, struct dentry *dentry,
                                                      struct inode *victim)
{
    struct name_note *note = note_name(parent, dentry, victim);
    if (!note)
        return NULL;
    note->leaves_hidden = is_hidden_change(note->where);
    if (has_labels && !note->leaves_hidden && address_of(victim) == address_of(dentry->d_inode))
        report_label(&note->victim.key, note->where.dentry);
    return note;
}

// overlayfs repeats each call for its upper layer, with another dentry.
static __always_inline struct name_note *noted_name(struct dentry *dentry)
{
    struct name_note *note = find_note(&name_notes);
    return note && note->where.dentry == address_of(dentry) ? note : NULL;
}

static __always_inline int end_creation(void *ctx, struct dentry *dentry, enum op op)
{
    struct name_note *note = noted_name(dentry);
    if (!note)
        return 0;
    struct inode *inode = dentry->d_inode;
    if (inode && succeeded(ctx))
        changed(inode, note->where, op);
    note->where.dentry = 0;
    return report_refused_entry(op, (int)returned(ctx), note->where.mount, dentry);
}

static __always_inline int begin_creation(void *ctx, const struct path *parent, struct dentry *dentry, enum op op)
{
    int result = (int)returned(ctx);
    if (result)
        return report_refused_entry(op, result, address_of(parent->mnt), dentry);
    note_name(parent, dentry, NULL);
    return 0;
}

SEC("fexit/security_path_mkdir")
int BPF_PROG(mkdir_begins, const struct path *parent, struct dentry *dentry)
{
    return begin_creation(ctx, parent, dentry, OP_CREATE);
}

// Since Linux 6.15, vfs_mkdir returns an error pointer or the new folder's dentry, which may be another than it got.
const volatile bool mkdir_returns_dentry;

SEC("fexit/vfs_mkdir")
int BPF_PROG(mkdir_returns, void *idmap, struct inode *parent, struct dentry *dentry)
{
    if (!mkdir_returns_dentry)
        return end_creation(ctx, dentry, OP_CREATE);
    struct name_note *note = noted_name(dentry);
    if (!note)
        return 0;
    struct dentry *made = (void *)returned(ctx);
    struct path_ref where = {note->where.mount, (__u64)made};
    struct inode *inode = BPF_CORE_READ(made, d_inode);
    note->where.dentry = 0;
    if (is_error((long)made))
        return report_refused_entry(OP_CREATE, (int)(long)made, where.mount, dentry);
    if (!inode || is_hidden_change(where))
        return 0;
    struct node node = {};
    probe_node(&node, inode);
    return describe_node(&node, &where, OP_CREATE);
}

SEC("fexit/security_path_symlink")
int BPF_PROG(symlink_begins, const struct path *parent, struct dentry *dentry)
{
    return begin_creation(ctx, parent, dentry, OP_CREATE);
}

SEC("fexit/vfs_symlink")
int BPF_PROG(symlink_returns, void *idmap, struct inode *parent, struct dentry *dentry)
{
    return end_creation(ctx, dentry, OP_CREATE);
}

SEC("fexit/security_path_link")
int BPF_PROG(link_begins, struct dentry *existing, const struct path *parent, struct dentry *dentry)
{
    return begin_creation(ctx, parent, dentry, OP_LINK);
}

SEC("fexit/vfs_link")
int BPF_PROG(link_returns, struct dentry *existing, void *idmap, struct inode *parent, struct dentry *dentry)
{
    return end_creation(ctx, dentry, OP_LINK);
}

// FIFOs, devices and sockets' addresses. lsm/path_mknod would have the mount, but taxes each open that creates.
SEC("fexit/vfs_mknod")
int BPF_PROG(mknod_returns, void *idmap, struct inode *parent, struct dentry *dentry)
{
    struct inode *inode = dentry->d_inode;
    int result = (int)returned(ctx);
    if (result)
        return report_refused_entry(OP_CREATE, result, 0, dentry);
    if (!inode || has_overridden_creds())
        return 0;
    struct path_ref where = path_ref_via_first_mount(dentry);
    observe_change(OP_CREATE, where.mount, dentry);
    return changed(inode, where, OP_CREATE);
}

static __always_inline int report_refused_change(enum op op, int result, __u64 mount, struct dentry *dentry)
{
    return report_refusal(op, result, (struct path_ref){mount, address_of(dentry)}, 0);
}

static __always_inline int end_removal(void *ctx, struct dentry *dentry)
{
    struct name_note *note = noted_name(dentry);
    if (!note)
        return 0;
    int result = (int)returned(ctx);
    if (!result && !note->leaves_hidden)
        submit_file(&note->victim, &note->where, OP_UNLINK, FLAG_GONE);
    note->where.dentry = 0;
    return result ? report_refused_change(OP_UNLINK, result, note->where.mount, dentry) : 0;
}

SEC("fexit/security_path_unlink")
int BPF_PROG(unlink_begins, const struct path *parent, struct dentry *dentry, int result)
{
    if (result)
        return report_refused_change(OP_UNLINK, result, address_of(parent->mnt), dentry);
    observe_change(OP_UNLINK, address_of(parent->mnt), dentry);
    note_removal(parent, dentry, dentry->d_inode);
    return 0;
}

SEC("fexit/vfs_unlink")
int BPF_PROG(unlink_returns, void *idmap, struct inode *parent, struct dentry *dentry)
{
    return end_removal(ctx, dentry);
}

SEC("fexit/security_path_rmdir")
int BPF_PROG(rmdir_begins, const struct path *parent, struct dentry *dentry, int result)
{
    if (result)
        return report_refused_change(OP_UNLINK, result, address_of(parent->mnt), dentry);
    note_removal(parent, dentry, dentry->d_inode);
    return 0;
}

SEC("fexit/vfs_rmdir")
int BPF_PROG(rmdir_returns, void *idmap, struct inode *parent, struct dentry *dentry)
{
    return end_removal(ctx, dentry);
}

SEC("fexit/security_path_rename")
int BPF_PROG(rename_begins, const struct path *old_parent, struct dentry *from, const struct path *new_parent,
             struct dentry *to, unsigned int flags)
{
    if (!succeeded(ctx))
        return report_refused_change(OP_RENAME, (int)returned(ctx), address_of(old_parent->mnt), from);
    struct inode *victim = to->d_inode;
    // Renaming one link of a file onto another succeeds and does nothing.
    struct name_note *note =
        address_of(victim) == address_of(from->d_inode) ? NULL : note_removal(old_parent, from, victim);
    if (!note)
        return 0;
    note->flags = (address_of(victim) ? FLAG_REPLACES : 0) | (flags & RENAME_EXCHANGE ? FLAG_EXCHANGE : 0);
    note->old_parent = (__u64)old_parent->dentry;
    note->old_length = from->d_name.len;
    bpf_probe_read_kernel(note->old_name, note->old_length, from->d_name.name);
    return 0;
}

static __always_inline void submit_rename(const struct name_note *note, const struct node *moved)
{
    struct record_header header = header_now(RECORD_RENAME, OP_RENAME);
    header.flags = note->flags;
    raise_version(version_slot_of(&moved->identity.key));
    if (note->flags & FLAG_REPLACES)
        raise_version(version_slot_of(&note->victim.key));
    struct scratch *scratch = begin_scratch(sizeof(struct rename_record));
    if (!scratch)
        return;
    struct rename_record *record = &scratch->rename;
    record->header = header;
    record->moved = moved->identity;
    record->replaced = note->victim;
    record->actor = current_process();
    append_component(scratch, note->old_name, note->old_length);
    record->from.size = note->old_length + 1;
    append_path(scratch, &record->from, note->where.mount, note->old_parent);
    append_path_ref(scratch, &record->to, note->where);
    submit_scratch(scratch, BULK);
}

SEC("fexit/vfs_rename")
int BPF_PROG(rename_returns, struct renamedata *rename)
{
    struct dentry *dentry = rename->old_dentry;
    struct name_note *note = noted_name(dentry);
    if (!note)
        return 0;
    if (succeeded(ctx) && !(note->leaves_hidden && is_hidden_change(note->where))) {
        struct node moved = {};
        find_node(&moved, dentry->d_inode);
        if (moved.lower)
            describe_node(&moved, &note->where, OP_NONE);
        report_label(&moved.identity.key, address_of(dentry));
        submit_rename(note, &moved);
    }
    note->where.dentry = 0;
    return report_refused_change(OP_RENAME, (int)returned(ctx), note->where.mount, dentry);
}

// Serves ftruncate and open(O_TRUNC); truncate(2) comes through here too, but without a mount.
SEC("fexit/do_truncate")
int BPF_PROG(file_truncated, void *idmap, struct dentry *dentry, long length, unsigned int times, struct file *file)
{
    return file && succeeded(ctx) ? changed(file->f_inode, path_ref_of(&file->f_path), OP_TRUNCATE) : 0;
}

static __always_inline int attribute_changed(void *ctx, const struct path *path, enum op op)
{
    int result = (int)returned(ctx);
    return result ? report_refusal(op, result, path_ref_of(path), 0)
                  : changed(path->dentry->d_inode, path_ref_of(path), op);
}

SEC("fexit/vfs_truncate")
int BPF_PROG(path_truncated, const struct path *path)
{
    forget_measurement(path->dentry->d_inode);
    return attribute_changed(ctx, path, OP_TRUNCATE);
}

SEC("fexit/chmod_common")
int BPF_PROG(mode_changed, const struct path *path)
{
    return attribute_changed(ctx, path, OP_CHMOD);
}

SEC("fexit/chown_common")
int BPF_PROG(owner_changed, const struct path *path)
{
    return attribute_changed(ctx, path, OP_CHOWN);
}

static __always_inline int xattr_changed(void *ctx, struct dentry *dentry, const char *name, bool removed)
{
    if (!succeeded(ctx))
        return report_refused_change(OP_SETXATTR, (int)returned(ctx), 0, dentry);
    if (!watched() || has_overridden_creds())
        return 0;
    struct path_ref where = path_ref_via_first_mount(dentry);
    if (is_hidden_change(where))
        return 0;
    struct endpoint file;
    inode_endpoint(&file, dentry->d_inode, where);
    report_label(&file.key, address_of(dentry));
    return report_action(&file, OP_SETXATTR, address_of(name), removed);
}

SEC("fexit/vfs_setxattr")
int BPF_PROG(xattr_set, void *idmap, struct dentry *dentry, const char *name)
{
    return xattr_changed(ctx, dentry, name, false);
}

SEC("fexit/vfs_removexattr")
int BPF_PROG(xattr_removed, void *idmap, struct dentry *dentry, const char *name)
{
    return xattr_changed(ctx, dentry, name, true);
}

// Since Linux 6.2, an ACL does not pass the two functions above.
SEC("fexit/vfs_set_acl")
int BPF_PROG(acl_set, void *idmap, struct dentry *dentry, const char *name)
{
    return xattr_changed(ctx, dentry, name, false);
}

SEC("fexit/vfs_remove_acl")
int BPF_PROG(acl_removed, void *idmap, struct dentry *dentry, const char *name)
{
    return xattr_changed(ctx, dentry, name, true);
}

// The edge leads to the mount point, and says what was mounted if the caller did.
SEC("fexit/path_mount")
int BPF_PROG(mount_returns, const char *source, struct path *point)
{
    if (!succeeded(ctx))
        return report_refusal(OP_MOUNT, (int)returned(ctx), path_ref_of(point), 0);
    if (!watched())
        return 0;
    struct endpoint folder;
    path_endpoint(&folder, point);
    return report_action(&folder, OP_MOUNT, address_of(source), 0);
}

// Newer kernels have no function that knows both the mount point of a move_mount(2) and its outcome.
THREAD_NOTES(mount_points, struct endpoint);

SEC("lsm/move_mount")
int BPF_PROG(move_mount_begins, const struct path *from, const struct path *point)
{
    struct endpoint *folder = watched() ? begin_note(&mount_points) : NULL;
    if (folder)
        path_endpoint(folder, point);
    return 0;
}

static __always_inline int end_move_mount(void *ctx)
{
    struct endpoint *folder = succeeded(ctx) && watched() ? find_note(&mount_points) : NULL;
    return folder ? report_action(folder, OP_MOUNT, 0, 0) : 0;
}

SEC("fexit/" SYSCALL("move_mount"))
int BPF_PROG(move_mount_returns)
{
    return end_move_mount(ctx);
}

#ifdef SYSCALL_32
SEC("fexit/" SYSCALL_32("move_mount"))
int BPF_PROG(move_mount32_returns)
{
    return end_move_mount(ctx);
}
#endif
