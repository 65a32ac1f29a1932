// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Hashes a file, once for each version of it. A sleepable LSM program can have the kernel do that; others ask the
// daemon.
#pragma once

#include "lib/measured_files.h"

const volatile bool hashing;
const volatile __u64 max_measured_size;
const volatile __u32 max_measurements;

enum { HASH_ALGO_SHA256 = 4, NANOSECOND_BITS = 30 };

// clang-format off
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct inode___6_1 { __s64 i_size; struct timespec64 i_ctime; };
struct inode___6_6 { struct timespec64 __i_ctime; };
struct inode___6_11 { __s64 i_ctime_sec; __u32 i_ctime_nsec; };
#pragma clang attribute pop
// clang-format on

static bool list_was_full;

// Set if this kernel has no IMA, or once its IMA turns out to use another hash than SHA-256.
bool daemon_hashes;

static __always_inline __u64 size_of(struct inode *inode)
{
    return ((struct inode___6_1 *)inode)->i_size;
}

static __always_inline __u64 time_word(__u64 seconds, __u64 nanoseconds)
{
    return seconds << NANOSECOND_BITS | (nanoseconds % (1 << NANOSECOND_BITS));
}

static __always_inline __u64 change_time(struct inode *inode)
{
    struct inode___6_1 *old = (void *)inode;
    struct inode___6_6 *renamed = (void *)inode;
    struct inode___6_11 *split = (void *)inode;
    if (bpf_core_field_exists(old->i_ctime))
        return time_word(old->i_ctime.tv_sec, old->i_ctime.tv_nsec);
    if (bpf_core_field_exists(renamed->__i_ctime))
        return time_word(renamed->__i_ctime.tv_sec, renamed->__i_ctime.tv_nsec);
    return time_word(split->i_ctime_sec, split->i_ctime_nsec);
}

static __always_inline bool has_writer(const struct node *node, struct file *file)
{
    struct inode *real = (void *)node->inode;
    return file->f_mode & FMODE_WRITE || BPF_CORE_READ(real, i_writecount.counter) > 0;
}

// The entry is added before the file is read, so that a writer who opens the file during hashing invalidates it.
static __always_inline void find_or_add_measurement(struct measurement *found, const struct object_key *key,
                                                    __u64 attributes)
{
    struct measurement *listed = bpf_map_lookup_elem(&measurements, key);
    if (listed && listed->attributes != attributes)
        remove_measurement(key);
    *found = (struct measurement){.began = bpf_ktime_get_boot_ns(), .attributes = attributes};
    if (!bpf_map_lookup_elem(&measurements, key) && bpf_map_update_elem(&measurements, key, found, BPF_NOEXIST) == 0)
        __sync_fetch_and_add(&measurement_count, 1);
    else if ((listed = bpf_map_lookup_elem(&measurements, key)))
        *found = *listed;
}

static __always_inline bool is_still_cached(const struct measurement *measurement, const struct object_key *key)
{
    struct measurement *listed = bpf_map_lookup_elem(&measurements, key);
    return listed && listed->began == measurement->began;
}

static __always_inline enum measured hash(struct measurement *measurement, const struct node *node, struct file *file)
{
    if (size_of(file->f_inode) > max_measured_size)
        return MEASURED_TOO_LARGE;
    bool had_writer = has_writer(node, file);
    long algorithm = bpf_ima_file_hash(file, measurement->sha256, SHA256_SIZE);
    if (algorithm >= 0 && algorithm != HASH_ALGO_SHA256)
        daemon_hashes = true;
    if (algorithm != HASH_ALGO_SHA256)
        return MEASURED_FAILED;
    bool steady = !had_writer && !has_writer(node, file) && is_still_cached(measurement, &node->identity.key);
    return steady ? MEASURED_CLEAN : MEASURED_OPEN_FOR_WRITING;
}

static __always_inline bool report_measurement(const struct measurement *measurement, const struct object_key *key)
{
    struct measurement_record record = {header_now(RECORD_MEASUREMENT, OP_NONE), *key, measurement->result};
    __builtin_memcpy(record.sha256, measurement->sha256, SHA256_SIZE);
    record.list_full = !list_was_full && measurement_count >= max_measurements;
    if (!submit(&record, sizeof record, BULK))
        return false;
    if (record.list_full)
        list_was_full = true;
    return true;
}

static __noinline void measure_file(struct file *file, __u64 attributes, __u64 stamp)
{
    struct node node = {};
    struct measurement measurement;
    const struct object_key *key = &node.identity.key;
    find_node(&node, file->f_inode);
    find_or_add_measurement(&measurement, key, attributes);
    if (measurement.result == MEASURED_NOT_YET)
        measurement.result = hash(&measurement, &node, file);
    if (measurement.reported != epoch + 1) {
        bool reported = report_measurement(&measurement, key);
        // A memfd is open for writing from its creation, and no hook says when that ends, so its hash is not cached.
        bool lasts = measurement.result == MEASURED_TOO_LARGE ||
                     (measurement.result == MEASURED_CLEAN && key->kind == KIND_FILE);
        if (!lasts && key->kind != KIND_FILE)
            remove_measurement(key);
        if (!lasts || !is_still_cached(&measurement, key))
            return;
        measurement.reported = reported ? epoch + 1 : 0;
        bpf_map_update_elem(&measurements, key, &measurement, BPF_EXIST);
        if (!reported)
            return;
    }
    // An overlay's inode stays the same when the file behind it is copied up, so it gets no stamp.
    if (node.inode != address_of(file->f_inode))
        return;
    __sync_lock_test_and_set(stamp_slot(key->number), stamp);
    if (!is_still_cached(&measurement, key))
        *stamp_slot(key->number) = 0;
}

static __always_inline __u64 attributes_of(struct inode *inode)
{
    return mix(size_of(inode) << NANOSECOND_BITS, change_time(inode));
}

static __always_inline __u64 stamp_of(struct inode *inode, __u64 number, __u64 attributes)
{
    return inode_id(address_of(inode), number, inode->i_generation) + attributes + epoch;
}

// Asks the daemon to hash the file, which it can do only after the code has started to run.
static __always_inline void request_hash(struct file *file, __u64 stamp)
{
    if (is_described(mix(stamp, FLAG_HASH)))
        return;
    struct node node = {};
    struct path_ref where = path_ref_of(&file->f_path);
    find_node(&node, file->f_inode);
    // A file on an overlay has no stamp, though the kernel may have hashed it.
    struct measurement *listed = bpf_map_lookup_elem(&measurements, &node.identity.key);
    if (listed && listed->result == MEASURED_CLEAN && listed->attributes == attributes_of(file->f_inode))
        return;
    if (submit_file(&node.identity, &where, OP_NONE, FLAG_HASH))
        mark_described(mix(stamp, FLAG_HASH));
}
