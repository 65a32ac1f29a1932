// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Reports a change to a file that moves no data, unless the rules hide it.
#pragma once

#include "policy/filter.h"

static __always_inline bool is_hidden_change(struct path_ref where)
{
    return is_hidden_at(LEVEL_STANDARD, true, where);
}

static __always_inline int changed(struct inode *inode, struct path_ref where, enum op op)
{
    if (is_hidden_change(where))
        return 0;
    struct node node = {};
    find_node(&node, inode);
    return describe_node(&node, &where, op);
}
