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

struct deed {
    struct query query;
    struct place place; // of its target, if that is a file
    struct object_key target;
    union {
        struct peer peer;
        struct user_data data;
        __u64 new_entry; // the dentry that is to be made in the folder at `place`
    };
    __u32 value; // such as a mode, a signal or a protocol
    __u8 op, about;
    bool continuing; // it goes on through a descriptor, perhaps a million times
    bool past;       // it can no longer be refused
};

// False, and cheap, if no rule that decides about this kind of operation applies to the current process.
static __always_inline bool begin_twofold_deed(struct deed *deed, enum about about, enum about also, enum op op)
{
    __u32 slot = in_force[served_owner % OWNERS] - 1;
    if (slot >= POLICY_SLOTS)
        return false;
    const struct policy *policy = policy_in(slot);
    __u64 rules =
        (policy->about[about] | policy->about[also]) & (for_monitors() ? policy->by_op[op] : policy->deciding);
    if (!rules || !(rules &= own_standing(slot).rules))
        return false;
    // The compiler would clear it in halves of words.
    *deed = (struct deed){};
    barrier();
    deed->query.rules = rules;
    deed->query.slot = slot;
    deed->op = op;
    deed->about = about;
    return true;
}

static __always_inline bool begin_deed(struct deed *deed, enum about about, enum op op)
{
    return begin_twofold_deed(deed, about, about, op);
}

static __always_inline const struct policy *policy_of(const struct deed *deed)
{
    return policy_in(deed->query.slot);
}

// Leaves the rules whose paths cover the file.
static __always_inline bool aim_at(struct deed *deed, struct place place, struct inode *inode)
{
    deed->place = place;
    deed->query.rules = match_place(deed->query, place, id_of_inode(inode));
    return deed->query.rules;
}

static __always_inline bool aim_at_file(struct deed *deed, struct file *file)
{
    return aim_at(deed, place_of(&file->f_path), file->f_inode);
}
