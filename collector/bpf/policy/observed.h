// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Rules that the recording programs apply themselves, to what has already happened. They can refuse nothing, and so
// need no hooks of their own: those about refusals and sign-ins, and alerts about changes to files.
#pragma once

#include "policy/verdict.h"

// The recording programs have no stack to spare for this.
struct observation {
    struct policy_check check;
    __u64 name; // a kernel string: what was asked for, if the target is only the folder on the way to it
};

THREAD_NOTES(observations, struct observation);

static __always_inline struct observation *begin_observation(enum about about, enum op op, struct path_ref where)
{
    struct observation *seen = begin_note(&observations);
    if (seen)
        *seen = (struct observation){.check = {.where = where, .op = op, .about = about}};
    return seen;
}

// Finds the rules that the observation meets, acts on them, and returns whether a decision is to be reported.
__noinline int decide_observed(struct policy_check *check)
{
    __u32 slot = active_slot[OWNER_HOST] - 1;
    if (!check || slot >= POLICY_SLOTS)
        return false;
    const struct policy *policy = policy_in(slot);
    __u64 about = check->about;
    barrier_var(about);
    check->query = (struct query){about < ABOUTS ? policy->about[about] & policy->observed : 0, slot};
    if (check->query.rules)
        check->query.rules &= current_process_policy(slot).rules;
    if (check->query.rules && check->where.dentry)
        check->query.rules = match_path_ref(check->query, check->where, probe_id_of(check->where.dentry));
    if (check->query.rules)
        decide(check);
    return check->query.rules != 0;
}

static __always_inline void apply_observed_rules(struct policy_check *check)
{
    if (decide_observed(check)) {
        name_target(&check->target, &check->where);
        report_decisions(check);
    }
}

// Set while some of these rules are about changes to files.
bool observing_changes;

enum { PLAIN_FOLDERS = 1 << 10, DENTRY_ALIGNMENT = 64 };

// Stamps of folders that no such rule covers. A file in one is covered only if it has a mark of its own.
static __u64 plain_folders[PLAIN_FOLDERS];

static __always_inline __u64 *plain_folder_slot(__u64 folder)
{
    return &plain_folders[folder / DENTRY_ALIGNMENT % PLAIN_FOLDERS];
}

// An overlay's folder says nothing about the layers in which its files lie.
__noinline int remember_if_plain(__u64 mount, __u64 folder, __u64 stamp)
{
    __u32 slot = active_slot[OWNER_HOST] - 1;
    if (slot >= POLICY_SLOTS || BPF_CORE_READ((struct dentry *)folder, d_sb, s_magic) == OVERLAYFS_SUPER_MAGIC)
        return 0;
    const struct policy *policy = policy_in(slot);
    struct query query = {policy->about[ABOUT_WRITE] & policy->observed, slot};
    if (!match_path_ref(query, (struct path_ref){mount, folder}, probe_id_of(folder)))
        *plain_folder_slot(folder) = stamp;
    return 0;
}

__noinline int note_change(enum op op, __u64 mount, __u64 dentry)
{
    struct observation *seen = begin_observation(ABOUT_WRITE, op, (struct path_ref){mount, dentry});
    if (seen && op == OP_CREATE) {
        seen->check.new_entry = dentry;
        seen->check.where.dentry = (__u64)BPF_CORE_READ((struct dentry *)dentry, d_parent);
    }
    return seen != NULL;
}

// Most changes end at the first test or the second.
static __always_inline void observe_change(enum op op, __u64 mount, struct dentry *dentry)
{
    if (!observing_changes)
        return;
    struct dentry *folder = dentry->d_parent;
    __u64 stamp = address_of(folder) + folder->d_name.hash + mount + match_epoch;
    if (*plain_folder_slot(address_of(folder)) != stamp)
        remember_if_plain(mount, address_of(folder), stamp);
    else if (op == OP_CREATE || !*marked_number(dentry->d_inode->i_ino))
        return;
    struct observation *seen = note_change(op, mount, address_of(dentry)) ? find_note(&observations) : NULL;
    if (seen)
        apply_observed_rules(&seen->check);
}

static __always_inline void observe_file_change(enum op op, struct file *file)
{
    if (observing_changes && has_path(file->f_inode))
        observe_change(op, address_of(file->f_path.mnt), file->f_path.dentry);
}
