// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// An operation that a rule program has been called for, and the rules that it may yet meet.
#pragma once

#include "policy/filter.h"

// Whose policy the rule programs apply. They are loaded once for each owner.
const volatile __u32 served_owner;

static __always_inline bool for_monitors(void)
{
    return served_owner == OWNER_MONITORS;
}

// Laid out as an iovec.
struct user_data {
    __u64 address, size;
};

struct policy_check {
    struct query query;
    struct path_ref where; // of its target, if that is a file
    struct object_key target;
    union {
        struct peer peer;
        struct user_data data;
        __u64 new_entry; // the dentry that is to be made in the folder at `where`
    };
    __u32 value; // such as a mode, a signal or a protocol
    __u8 op, about;
    bool continuing; // it goes on through a descriptor, perhaps a million times
    bool past;       // it can no longer be refused
};

// Returns false, quickly, if no rule that decides about this kind of operation applies to the current process.
static __always_inline bool check_begin2(struct policy_check *check, enum about about, enum about also, enum op op)
{
    __u32 slot = active_slot[served_owner % OWNERS] - 1;
    if (slot >= POLICY_SLOTS)
        return false;
    const struct policy *policy = policy_in(slot);
    __u64 rules =
        (policy->about[about] | policy->about[also]) & (for_monitors() ? policy->by_op[op] : policy->deciding);
    if (!rules || !(rules &= current_process_policy(slot).rules))
        return false;
    // The compiler would clear it in halves of words.
    *check = (struct policy_check){};
    barrier();
    check->query.rules = rules;
    check->query.slot = slot;
    check->op = op;
    check->about = about;
    return true;
}

static __always_inline bool check_begin(struct policy_check *check, enum about about, enum op op)
{
    return check_begin2(check, about, about, op);
}

static __always_inline const struct policy *policy_of(const struct policy_check *check)
{
    return policy_in(check->query.slot);
}

// Narrows the check's rules to those whose paths cover the file, and returns whether any is left.
static __always_inline bool match_path(struct policy_check *check, struct path_ref where, struct inode *inode)
{
    check->where = where;
    check->query.rules = match_path_ref(check->query, where, id_of_inode(inode));
    return check->query.rules;
}

static __always_inline bool match_file(struct policy_check *check, struct file *file)
{
    return match_path(check, path_ref_of(&file->f_path), file->f_inode);
}
