// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Writes paths into records. bpf_d_path is not allowed in most of our hooks, and its "(deleted)" is ambiguous.
#pragma once

#include "lib/ring.h"

__u64 host_mount_namespace;

// The mount at the bottom of that namespace, and its root. Most paths end there.
__u64 host_bottom_mount, host_bottom_root;

// A mount and a dentry as plain addresses, which functions verified on their own can take.
struct path_ref {
    __u64 mount;
    __u64 dentry;
};

static __always_inline struct path_ref path_ref_of(const struct path *path)
{
    return (struct path_ref){address_of(path->mnt), address_of(path->dentry)};
}

// A mapping through an overlay holds the layer's file, whose own path lies on a mount that no process can see.
static __always_inline struct path_ref path_ref_of_mapped(struct file *file)
{
    if (bpf_core_field_exists(struct backing_file, user_path) && file->f_mode & FMODE_NOACCOUNT) {
        struct backing_file *backing = (void *)address_of(file);
        struct dentry *dentry = BPF_CORE_READ(backing, user_path.dentry);
        if (BPF_CORE_READ(dentry, d_sb, s_magic) == OVERLAYFS_SUPER_MAGIC)
            return (struct path_ref){(__u64)BPF_CORE_READ(backing, user_path.mnt), (__u64)dentry};
    }
    return path_ref_of(&file->f_path);
}

enum { MAX_MOUNTS = 1 << 17 };

static long step_to_older_mount(__u32 step, struct mount **mount)
{
    struct mount *newer = *mount;
    struct mount *older = BPF_CORE_READ(newer, mnt_next_for_sb);
    if (older)
        *mount = older;
    return !older;
}

// Returns the address of the oldest vfsmount of the dentry's file system. The list is newest first since Linux 6.18.
__noinline __u64 oldest_mount(__u64 dentry)
{
    struct super_block *sb = BPF_CORE_READ((struct dentry *)dentry, d_sb);
    struct mount *mount = NULL;
    if (bpf_core_field_exists(struct mount, mnt_instance)) {
        mount = (void *)BPF_CORE_READ(sb, s_mounts.next) - bpf_core_field_offset(struct mount, mnt_instance);
    } else {
        mount = BPF_CORE_READ((struct super_block___6_18 *)sb, s_mounts);
        bpf_loop(MAX_MOUNTS, step_to_older_mount, &mount, 0);
    }
    return (__u64)mount + bpf_core_field_offset(struct mount, mnt);
}

// Where a hook has no mount, the file is named through its file system's oldest mount.
static __always_inline struct path_ref path_ref_via_first_mount(struct dentry *dentry)
{
    return (struct path_ref){oldest_mount(address_of(dentry)), address_of(dentry)};
}

struct mount_search {
    struct mount *mount; // null after the last
    struct dentry *sought, *above;
    struct mnt_namespace *namespace;
    __u64 found;
};

static __always_inline struct mount *mount_in_list(struct super_block *sb, struct list_head *link)
{
    bool ended = (void *)link == (void *)sb + bpf_core_field_offset(struct super_block, s_mounts);
    return ended ? NULL : (void *)link - bpf_core_field_offset(struct mount, mnt_instance);
}

// Climbs one folder towards the root of the mount, or else goes on to the file system's next mount.
static long visit_mount(__u32 step, struct mount_search *search)
{
    struct mount *mount = search->mount;
    struct dentry *above = search->above;
    struct dentry *sought = search->sought;
    bool oldest_first = bpf_core_field_exists(struct mount, mnt_instance);
    if (BPF_CORE_READ(mount, mnt_ns) == search->namespace) {
        search->above = BPF_CORE_READ(above, d_parent);
        if (BPF_CORE_READ(mount, mnt.mnt_root) == above) {
            search->found = (__u64)mount + bpf_core_field_offset(struct mount, mnt);
            if (oldest_first)
                return 1;
        } else if (search->above != above) {
            return 0;
        }
    }
    search->above = sought;
    search->mount = oldest_first ? mount_in_list(BPF_CORE_READ(sought, d_sb), BPF_CORE_READ(mount, mnt_instance.next))
                                 : BPF_CORE_READ(mount, mnt_next_for_sb);
    return !search->mount;
}

// Returns the address of the oldest vfsmount that shows the dentry to the current process, or else of the oldest.
__noinline __u64 own_mount_of(__u64 dentry)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct super_block *sb = BPF_CORE_READ((struct dentry *)dentry, d_sb);
    struct mount_search search = {NULL, (void *)dentry, (void *)dentry, BPF_CORE_READ(task, nsproxy, mnt_ns),
                                  unknown_zero};
    if (bpf_core_field_exists(struct mount, mnt_instance))
        search.mount = mount_in_list(sb, BPF_CORE_READ(sb, s_mounts.next));
    else
        search.mount = BPF_CORE_READ((struct super_block___6_18 *)sb, s_mounts);
    bpf_loop(MAX_MOUNTS, visit_mount, &search, 0);
    return search.found ? search.found : oldest_mount(dentry);
}

// Returns the address of the dentry under which the inode was last looked up anew, or 0 if it has none.
static __always_inline __u64 first_name_of(struct inode *inode)
{
    __u64 link = address_of(inode->i_dentry.first);
    if (!link)
        return 0;
    if (bpf_core_field_exists(struct dentry, d_u))
        return link - bpf_core_field_offset(struct dentry, d_u.d_alias);
    return link - bpf_core_field_offset(struct dentry___7_1, d_alias);
}

static __always_inline bool append_component(struct scratch *scratch, const void *name, __u8 length)
{
    __u64 at = scratch->size;
    barrier_var(at);
    if (at > SCRATCH_TEXT_LIMIT)
        return false;
    scratch->bytes[at] = length;
    bpf_probe_read_kernel(&scratch->bytes[at + 1], length, name);
    scratch->size = at + 1 + length;
    return true;
}

// Each helper call costs as much as the rest of a step, so fields that lie side by side are fetched together.
#define FOLLOWS(type, first, second) (bpf_core_field_offset(type, second) == bpf_core_field_offset(type, first) + 8)

struct mount_fields {
    struct mount *below;
    struct dentry *point, *root;
};

static __always_inline void read_mount(struct mount_fields *fields, struct mount *mount)
{
    if (FOLLOWS(struct mount, mnt_parent, mnt_mountpoint) && FOLLOWS(struct mount, mnt_mountpoint, mnt.mnt_root))
        bpf_core_read(fields, sizeof *fields, &mount->mnt_parent);
    else
        *fields = (struct mount_fields){BPF_CORE_READ(mount, mnt_parent), BPF_CORE_READ(mount, mnt_mountpoint),
                                        BPF_CORE_READ(mount, mnt.mnt_root)};
}

struct dentry_fields {
    struct dentry *parent;
    __u32 hash, length;
    const unsigned char *name;
};

static __always_inline void read_dentry(struct dentry_fields *fields, struct dentry *dentry)
{
    if (FOLLOWS(struct dentry, d_parent, d_name))
        bpf_core_read(fields, sizeof *fields, &dentry->d_parent);
    else
        *fields = (struct dentry_fields){BPF_CORE_READ(dentry, d_parent), 0, BPF_CORE_READ(dentry, d_name.len),
                                         BPF_CORE_READ(dentry, d_name.name)};
}

struct walk {
    struct scratch *scratch;
    struct mount *mount; // null once the bottom of the host's is reached
    struct mount_fields mounted;
    struct dentry *dentry;
    __u32 limit;
    __u32 flags;
};

static long walk_path_step(__u32 step, struct walk *walk)
{
    if (walk->dentry == walk->mounted.root) {
        if (walk->mounted.below == walk->mount) {
            walk->flags = 0;
            return 1;
        }
        if ((__u64)walk->mounted.below == host_bottom_mount && (__u64)walk->mounted.point == host_bottom_root) {
            walk->mount = NULL;
            walk->flags = 0;
            return 1;
        }
        walk->dentry = walk->mounted.point;
        walk->mount = walk->mounted.below;
        read_mount(&walk->mounted, walk->mount);
        return 0;
    }

    struct dentry_fields dentry;
    read_dentry(&dentry, walk->dentry);
    __u8 length = dentry.length;
    bool top = dentry.parent == walk->dentry;
    if ((top && step > 0) || walk->scratch->size + length >= walk->limit ||
        !append_component(walk->scratch, dentry.name, length))
        return 1;
    if (top)
        walk->flags = PATH_UNROOTED;
    walk->dentry = dentry.parent;
    return top;
}

// Appends the path up to the root of its mount namespace. `info->size` counts components already appended.
__noinline int append_path(struct scratch *scratch, struct path_info *info, __u64 vfsmount, __u64 dentry)
{
    if (!scratch || !info)
        return 0;
    struct mount *mount = (void *)(vfsmount - bpf_core_field_offset(struct mount, mnt));
    __u32 start = scratch->size - info->size;
    struct walk walk = {scratch, mount, {}, (void *)dentry, start + PATH_LIMIT, PATH_CUT};
    read_mount(&walk.mounted, mount);
    bpf_loop(PATH_LIMIT, walk_path_step, &walk, 0);

    struct mnt_namespace *namespace = walk.mount ? BPF_CORE_READ(mount, mnt_ns) : (void *)host_mount_namespace;
    __u32 number = (__u64) namespace == host_mount_namespace ? 0 : BPF_CORE_READ(namespace, ns.inum);
    *info = (struct path_info){scratch->size - start, walk.flags, number};
    return 0;
}

static __always_inline void append_path_ref(struct scratch *scratch, struct path_info *info, struct path_ref where)
{
    info->size = 0;
    append_path(scratch, info, where.mount, where.dentry);
}

struct cgroup_walk {
    struct scratch *scratch;
    struct kernfs_node *node;
    __u32 limit;
};

static __always_inline struct kernfs_node *parent_group(struct kernfs_node *node)
{
    return bpf_core_field_exists(node->parent) ? BPF_CORE_READ(node, parent)
                                               : BPF_CORE_READ((struct kernfs_node___6_15 *)node, __parent);
}

static long walk_cgroup_step(__u32 step, struct cgroup_walk *walk)
{
    struct kernfs_node *node = walk->node;
    struct kernfs_node *parent = parent_group(node);
    struct scratch *scratch = walk->scratch;
    __u64 at = scratch->size;
    barrier_var(at);
    if (!parent || at > SCRATCH_TEXT_LIMIT || at + NAME_SIZE > walk->limit)
        return 1;
    long size = bpf_probe_read_kernel_str(&scratch->bytes[at + 1], NAME_SIZE, BPF_CORE_READ(node, name));
    if (size <= 0)
        return 1;
    scratch->bytes[at] = size - 1;
    scratch->size = at + size;
    walk->node = parent;
    return 0;
}

enum { CACHED_CGROUPS = 1 << 8, CGROUP_WORDS = 32 };

// A group cannot be renamed or moved, so its path is kept by its id. The cache takes no lock. `check` covers the id and
// the other words, so a torn entry is only a miss.
static struct cached_cgroup {
    __u64 check, size;
    __u64 words[CGROUP_WORDS];
} cached_cgroups[CACHED_CGROUPS];

// Returns the check of what it has copied.
static __always_inline __u64 copy_cgroup_path(__u64 *to, const volatile __u64 *from, __u64 size, __u64 id)
{
    __u64 check = mix(id, size << 32);
    for (__u64 index = 0; index < CGROUP_WORDS && index * sizeof *to < size; index++) {
        __u64 word = from[index];
        to[index] = word;
        check = mix(check, word);
    }
    return check;
}

__noinline int append_cgroup_path(struct scratch *scratch, __u64 node, __u64 id)
{
    if (!scratch)
        return 0;
    __u64 start = scratch->size;
    barrier_var(start);
    if (start > SCRATCH_TEXT_LIMIT)
        return 0;
    struct cached_cgroup *cached = &cached_cgroups[id % CACHED_CGROUPS];
    __u64 *path = (__u64 *)&scratch->bytes[start];
    __u64 size = *(volatile __u64 *)&cached->size;
    if (copy_cgroup_path(path, cached->words, size, id) == cached->check) {
        scratch->size = start + size;
        return 0;
    }
    struct cgroup_walk walk = {scratch, (void *)node, start + PATH_LIMIT};
    bpf_loop(PATH_LIMIT, walk_cgroup_step, &walk, 0);
    size = scratch->size - start;
    if (size <= sizeof cached->words) {
        cached->size = size;
        cached->check = copy_cgroup_path(cached->words, path, size, id);
    }
    return 0;
}

// Read here, and not from cgroupfs later, because a short-lived container's group is gone by then.
static __always_inline void append_cgroup(struct scratch *scratch, struct path_info *info, struct task_struct *task)
{
    __u32 start = scratch->size;
    struct kernfs_node *node = task->cgroups->dfl_cgrp->kn;
    append_cgroup_path(scratch, address_of(node), node->id);
    *info = (struct path_info){.size = scratch->size - start};
}
