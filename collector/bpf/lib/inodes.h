// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Maps an inode to its node. A node is described on first use and not on open, since a descriptor can be inherited,
// passed, or older than the collector.
#pragma once

#include "lib/labels.h"
#include "lib/paths.h"
#include "lib/reduction.h"

// An inode as the graph knows it. Under overlayfs that is the real one in a layer.
struct node {
    struct file_identity identity;
    __u64 inode;
    __u64 lower; // the inode that overlayfs copied this one up from
    __u64 mapped_writable;
};

// Hooks hand us typed pointers, which cost one instruction to follow; any other pointer needs a helper call.
#define FIELD(typed, pointer, field) ((typed) ? (pointer)->field : BPF_CORE_READ(pointer, field))

static __always_inline __u64 volume_id(struct super_block *sb, bool typed)
{
    __u64 halves[2];
    if (typed)
        return mix(((__u64 *)&sb->s_uuid)[0] * 3, ((__u64 *)&sb->s_uuid)[1]);
    bpf_core_read(halves, sizeof halves, &sb->s_uuid);
    return mix(halves[0] * 3, halves[1]);
}

// Each btrfs subvolume numbers its inodes afresh. Returns 0 for any other file system, and also if btrfs is a module
// that was not loaded when the collector started, since its types are then unknown.
static __always_inline __u64 subvolume_of(struct inode *inode, struct super_block *sb, bool typed)
{
    if (!bpf_core_type_exists(struct btrfs_inode) || FIELD(typed, sb, s_magic) != BTRFS_SUPER_MAGIC)
        return 0;
    struct btrfs_inode *outer = (void *)(address_of(inode) - bpf_core_field_offset(struct btrfs_inode, vfs_inode));
    return BPF_CORE_READ(outer, root, root_key.objectid);
}

static __always_inline void read_node(struct node *node, struct inode *inode, struct super_block *sb, bool typed)
{
    struct object_key *key = &node->identity.key;
    __u32 mode = FIELD(typed, inode, i_mode);
    *key = (struct object_key){FIELD(typed, inode, i_ino), 0, FIELD(typed, inode, i_generation), KIND_FILE, 0};
    node->identity.mode = mode;
    node->identity.owner = FIELD(typed, inode, i_uid.val);
    node->inode = address_of(inode);
    node->mapped_writable = FIELD(typed, inode, i_data.i_mmap_writable.counter) > 0;

    struct file_system_type *type = FIELD(typed, sb, s_type);
    if (FIELD(typed, type, fs_flags) & FS_REQUIRES_DEV) {
        // A device's number can change at the next boot; its file system's UUID does not.
        key->scope = volume_id(sb, typed);
        key->durable = key->scope != 0;
        if (key->durable) {
            key->scope += subvolume_of(inode, sb, typed);
            return;
        }
    }
    key->scope = FIELD(typed, sb, s_dev);
    if (FIELD(typed, sb, s_flags) & SB_KERNMOUNT) {
        key->kind = S_ISFIFO(mode) ? KIND_PIPE : KIND_MEMORY;
        // Pipes have no generation and their numbers wrap; a few bits of the address tell two such pipes apart.
        if (S_ISFIFO(mode))
            key->generation = mix(0, node->inode) >> 48;
    }
}

struct layers {
    struct dentry *upper, *lower;
};

// overlayfs is a module, whose types may be unknown when we load. Its inode is followed by the upper dentry, then by
// the first lower layer and dentry; since Linux 6.5, by a pointer to a list of those. Without its types that is told by
// `backing_file`, which came in the same release, but which a distribution may have backported alone.
static __always_inline struct layers layers_of(__u64 overlay_inode)
{
    void **after = (void *)(overlay_inode + bpf_core_type_size(struct inode));
    bool has_list = bpf_core_type_exists(struct ovl_inode) ? bpf_core_field_exists(struct ovl_inode, oe)
                                                           : bpf_core_type_exists(struct backing_file);
    void **layers = has_list ? pointer_at(after + 1) : after;
    return (struct layers){pointer_at(after), pointer_at(layers + 2)};
}

// Returns whether overlayfs opened this file in one of its layers. Such a file is not counted in the system's open
// files, or lies on a mount that is in no namespace.
static __always_inline bool is_overlay_internal(struct file *file)
{
    if (file->f_mode & FMODE_NOACCOUNT)
        return true;
    if (!has_overridden_creds() || file->f_inode->i_sb->s_flags & SB_KERNMOUNT)
        return false;
    struct mount *mount = (void *)(address_of(file->f_path.mnt) - bpf_core_field_offset(struct mount, mnt));
    return (long)BPF_CORE_READ(mount, mnt_ns) == -EINVAL;
}

__noinline int read_overlay_node(struct node *node, __u64 overlay_inode)
{
    if (!node)
        return 0;
    struct layers layers = layers_of(overlay_inode);
    struct dentry *upper = layers.upper;
    struct dentry *lower = layers.lower;
    struct dentry *real = upper ? upper : lower;
    struct inode *inode = BPF_CORE_READ(real, d_inode);
    read_node(node, inode, BPF_CORE_READ(inode, i_sb), false);
    node->lower = upper && lower && S_ISREG(node->identity.mode) ? (__u64)BPF_CORE_READ(lower, d_inode) : 0;
    return 0;
}

static __always_inline void find_node(struct node *node, struct inode *inode)
{
    struct super_block *sb = inode->i_sb;
    node->lower = 0;
    if (sb->s_magic == OVERLAYFS_SUPER_MAGIC) {
        *node = (struct node){};
        read_overlay_node(node, address_of(inode));
    } else {
        read_node(node, inode, sb, true);
    }
}

// Does what `find_node` does, for an inode that the verifier knows only as a number.
static __always_inline void probe_node(struct node *node, struct inode *inode)
{
    struct super_block *sb = BPF_CORE_READ(inode, i_sb);
    if (BPF_CORE_READ(sb, s_magic) == OVERLAYFS_SUPER_MAGIC)
        read_overlay_node(node, (__u64)inode);
    else
        read_node(node, inode, sb, false);
}

// Reports the file's name. With an `op`, the record also says that the current process did that to the file.
__noinline int submit_file(const struct file_identity *file, const struct path_ref *where, enum op op, __u32 flags)
{
    if (!file || !where)
        return false;
    struct record_header header = header_now(RECORD_FILE, op);
    header.flags = flags;
    if (op != OP_NONE)
        raise_version(version_slot_of(&file->key));
    if (has_labels && op != OP_UNLINK)
        report_label(&file->key, where->dentry);
    struct scratch *scratch = begin_scratch(sizeof(struct file_record));
    if (!scratch)
        return false;
    scratch->file.header = header;
    scratch->file.file = *file;
    scratch->file.actor = current_process();
    append_path_ref(scratch, &scratch->file.path, *where);
    return submit_scratch(scratch, flags & FLAG_HASH ? URGENT : BULK);
}

// The copy is made when the file is opened, inside overlayfs; we notice it on the copy's first use.
__noinline int report_copy_up(const struct node *upper, struct file_identity *original)
{
    if (!upper || !original)
        return 0;
    struct inode *inode = (void *)upper->lower;
    struct node lower = {};
    read_node(&lower, inode, BPF_CORE_READ(inode, i_sb), false);
    *original = lower.identity;

    struct flow_record copy = {header_now(RECORD_FLOW, OP_COPY_UP), original->key, upper->identity.key, 0, 1};
    copy.first = copy.header.time;
    raise_version(version_slot_of(&copy.target));
    submit(&copy, sizeof copy, BULK);
    return 0;
}

// An inode's address is used again, but not with the same number and generation.
static __always_inline __u64 inode_id(__u64 address, __u64 number, __u64 generation)
{
    return inode_version_slot(number) + address + (generation << 32);
}

static __always_inline __u64 node_id(const struct node *node)
{
    const struct object_key *key = &node->identity.key;
    return inode_id(node->inode, key->number, key->kind == KIND_PIPE ? 0 : key->generation);
}

// Each name that a file is used by gets a description of its own.
static __always_inline __u64 name_fingerprint(const struct node *node, const struct path_ref *where)
{
    return mix(mix(node_id(node), where->mount), where->dentry);
}

__noinline int name_node(struct node *node, const struct path_ref *where, enum op op)
{
    if (!node || !where)
        return 0;
    __u64 fingerprint = name_fingerprint(node, where);
    if (node->lower && !is_described(fingerprint)) {
        struct file_identity original = {};
        report_copy_up(node, &original);
        submit_file(&original, where, OP_NONE, FLAG_GONE);
    }

    struct dentry *dentry = (void *)where->dentry;
    bool unlinked = (op == OP_NONE || op == OP_CHMOD) && !BPF_CORE_READ(dentry, d_hash.pprev) &&
                    BPF_CORE_READ(dentry, d_parent) != dentry;
    if (submit_file(&node->identity, where, op, unlinked ? FLAG_GONE : 0))
        mark_described(fingerprint);
    return 0;
}

static __always_inline int describe_node(struct node *node, const struct path_ref *where, enum op op)
{
    return watched() ? name_node(node, where, op) : 0;
}

static __always_inline void inode_endpoint(struct endpoint *endpoint, struct inode *inode, struct path_ref where)
{
    struct node node;
    find_node(&node, inode);
    __u64 version_slot = inode_version_slot(node.identity.key.number);
    __u32 flags = node.mapped_writable ? ENDPOINT_LASTING_INFLOW : 0;
    *endpoint = (struct endpoint){node.identity.key, node_id(&node), version_slot, version_slot, 0, flags};
    if (endpoint->key.kind != KIND_PIPE && !is_described(name_fingerprint(&node, &where)))
        describe_node(&node, &where, OP_NONE);
}

// Most reads and writes are repeats, and end here without their node being worked out.
// An inode that stands for another node, as those of overlayfs and terminals do, never matches.
static __always_inline bool is_duplicate_inode_flow(struct report *report, struct inode *inode)
{
    __u64 number = inode->i_ino;
    __u64 id = inode_id(address_of(inode), number, inode->i_generation);
    if (has_loops && loops_of_program()) {
        report->name = flow_id(bpf_get_current_task_btf(), id, report->op);
        return false;
    }
    return is_duplicate(report, id, inode_version_slot(number),
                        flows_in(report->op) && inode->i_data.i_mmap_writable.counter > 0);
}

static __always_inline void path_endpoint(struct endpoint *endpoint, const struct path *path)
{
    inode_endpoint(endpoint, path->dentry->d_inode, path_ref_of(path));
}
