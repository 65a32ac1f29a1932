// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Reports opens, execs and changes that the kernel refused. Whoever can try can flood, so each user has an allowance.
#pragma once

#include "policy/observed.h"

#define NANOSECONDS 1000000000ULL

enum {
    REFUSAL_REPEAT_SECONDS = 60,
    REFUSALS_AT_ONCE = 256,
    REFUSALS_PER_SECOND = 4,
    RECENT_REFUSALS = 1 << 12,
    ALLOWANCES = 1 << 10,
};

// How many were beyond their user's allowance. The daemon reports them as hidden.
__u64 refusals_dropped;

static struct recent_refusal {
    __u64 fingerprint, time;
} recent_refusals[RECENT_REFUSALS];

// For each user, the time at which the allowance will be whole again.
static __u64 allowance_whole_at[ALLOWANCES];

static __always_inline bool is_refusal(int result)
{
    return result == -EACCES || result == -EPERM || result == -EROFS;
}

static __always_inline enum about about_refused(enum op op)
{
    if (op == OP_EXEC)
        return ABOUT_REFUSED_EXEC;
    return op == OP_READ ? ABOUT_REFUSED_READ : ABOUT_REFUSED_WRITE;
}

// overlayfs and the NFS server try things with borrowed credentials, and the caller's own result follows.
__noinline int note_refusal(enum op op, int result, __u64 mount, __u64 dentry, __u64 name)
{
    if (!dentry || !watched() || has_overridden_creds())
        return false;
    struct observation *seen = begin_observation(about_refused(op), op, (struct path_ref){mount, dentry});
    if (!seen)
        return false;
    seen->check.value = -result;
    seen->name = name;
    if (!mount)
        seen->check.where.mount = own_mount_of(dentry);
    return true;
}

// A program that lists processes is refused the same file of each, so in /proc the name stands for the file.
static __always_inline __u64 refusal_fingerprint(const struct observation *seen)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct dentry *dentry = (void *)seen->check.where.dentry;
    bool in_proc = BPF_CORE_READ(dentry, d_sb, s_magic) == PROC_SUPER_MAGIC;
    __u64 words[ACTION_TEXT_SIZE / sizeof(__u64)] = {};
    bpf_probe_read_kernel_str(words, sizeof words, in_proc ? BPF_CORE_READ(dentry, d_name.name) : (void *)seen->name);
    __u64 fingerprint = mix(task->group_leader->start_boottime, (task->self_exec_id << 32) + task->tgid);
    fingerprint = mix(fingerprint, (seen->check.value << 8) + seen->check.op);
    if (!in_proc)
        fingerprint = mix(fingerprint + (__u64)dentry, probe_id_of((__u64)dentry));
    for (__u64 i = 0; i < sizeof words / sizeof *words; i++)
        fingerprint = mix(fingerprint, words[i]);
    return fingerprint;
}

// Returns false for a repeat, and for a refusal that is beyond its user's allowance.
__noinline int admit_refusal(const struct observation *seen)
{
    const __u64 price = NANOSECONDS / REFUSALS_PER_SECOND;
    if (!seen)
        return false;
    __u64 now = bpf_ktime_get_boot_ns();
    __u64 fingerprint = refusal_fingerprint(seen);
    struct recent_refusal *recent = &recent_refusals[fingerprint % RECENT_REFUSALS];
    if (recent->fingerprint == fingerprint && now - recent->time < REFUSAL_REPEAT_SECONDS * NANOSECONDS)
        return false;
    __u64 *whole_at = &allowance_whole_at[mix(0, bpf_get_current_task_btf()->real_cred->uid.val) % ALLOWANCES];
    __u64 due = (*whole_at > now ? *whole_at : now) + price;
    if (due - now > REFUSALS_AT_ONCE * price) {
        __sync_fetch_and_add(&refusals_dropped, 1);
        return false;
    }
    *whole_at = due;
    *recent = (struct recent_refusal){fingerprint, now};
    return true;
}

__noinline int submit_refusal(const struct observation *seen)
{
    if (!seen)
        return 0;
    struct decision_record record = {header_now(RECORD_DECISION, seen->check.op),
                                     current_process(),
                                     seen->check.target,
                                     .value = seen->check.value,
                                     .outcome = OUTCOME_REFUSED,
                                     .about = seen->check.about};
    bpf_probe_read_kernel_str(record.entry, sizeof record.entry, (void *)seen->name);
    submit(&record, sizeof record, BULK);
    return 0;
}

// Does nothing unless `result` is a refusal. `where` may lack its mount. Rules see every refusal, whatever its rate.
static __always_inline int report_refusal(enum op op, int result, struct path_ref where, __u64 name)
{
    if (!is_refusal(result) || !note_refusal(op, result, where.mount, where.dentry, name))
        return 0;
    struct observation *seen = find_note(&observations);
    if (!seen)
        return 0;
    apply_observed_rules(&seen->check);
    if (is_hidden_at(LEVEL_VITAL, op != OP_READ && op != OP_EXEC, seen->check.where) || !admit_refusal(seen))
        return 0;
    name_target(&seen->check.target, &seen->check.where);
    return submit_refusal(seen);
}

// For a name that was to be made: the target is its folder.
static __always_inline int report_refused_entry(enum op op, int result, __u64 mount, struct dentry *entry)
{
    return report_refusal(op, result, (struct path_ref){mount, address_of(entry->d_parent)},
                          address_of(entry->d_name.name));
}
