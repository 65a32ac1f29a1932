// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Reports SELinux's number for the label of a process or a file. The daemon has labels.bpf.c spell it out.
#pragma once

#include "lib/ring.h"

const volatile bool has_labels;

// Where that number lies in the memory that all security modules share. Both are 0 if that is unknown.
__u32 label_offset_in_cred, label_offset_in_inode;

// `holder` is the address of a process's credentials, or of a file's dentry.
__noinline int submit_label(const struct object_key *key, __u64 holder)
{
    if (!has_labels || !label_offset_in_cred || !key)
        return 0;
    bool process = key->kind == KIND_PROCESS;
    void *number = process ? BPF_CORE_READ((struct cred *)holder, security) + label_offset_in_cred
                           : BPF_CORE_READ((struct dentry *)holder, d_inode, i_security) + label_offset_in_inode;
    struct label_record record = {header_now(RECORD_LABEL, OP_NONE), *key};
    if (bpf_probe_read_kernel(&record.number, sizeof record.number, number) == 0)
        submit(&record, sizeof record, BULK);
    return 0;
}

static __always_inline void report_label(const struct object_key *key, __u64 holder)
{
    if (has_labels)
        submit_label(key, holder);
}
