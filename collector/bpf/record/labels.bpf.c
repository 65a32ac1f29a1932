// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Spells out SELinux labels from the loaded policy's tables. The daemon runs these programs itself.
//
// No system call turns a label's number into its text, and a process or a file may be gone before it can be asked.

#include "lib/labels.h"

// clang-format off
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct lsm_blob_sizes { int lbs_cred, lbs_inode; };
struct task_security_struct { __u32 sid; };
struct cred_security_struct { __u32 sid; };
struct inode_security_struct { __u32 sid; };
struct ebitmap_node { struct ebitmap_node *next; unsigned long maps[1]; __u32 startbit; };
struct ebitmap { struct ebitmap_node *node; __u32 highbit; };
struct mls_level { __u32 sens; struct ebitmap cat; };
struct mls_range { struct mls_level level[2]; };
struct context { __u32 user, role, type, len; struct mls_range range; };
struct sidtab_entry { __u32 sid; struct context context; };
struct sidtab_isid_entry { int set; struct sidtab_entry entry; };
union sidtab_entry_inner { void *ptr_inner; };
struct sidtab { union sidtab_entry_inner roots[1]; __u32 count; struct sidtab_isid_entry isids[1]; };
struct policydb { int mls_enabled; char **sym_val_to_name[1]; };
struct selinux_policy { struct sidtab *sidtab; struct policydb policydb; };
struct selinux_state { struct selinux_policy *policy; };
#pragma clang attribute pop
// clang-format on

enum { ROLES = 2, TYPES = 3, USERS = 4, SENSITIVITIES = 6, CATEGORIES = 7 };
enum { UNLABELED = 3, NODE_SIZE = 4096, FANOUT_BITS = 9, INNER_LEVELS = 3, WORD_BITS = 64 };

static __u64 selinux;
struct label_text label_text;

// Returns whether the kernel told us its addresses.
SEC("syscall")
int find_label_tables(void *ctx)
{
    char state_name[] = "selinux_state";
    char blob_name[] = "selinux_blob_sizes";
    __u64 state = 0;
    __u64 blob = 0;
    if (bpf_kallsyms_lookup_name(state_name, sizeof state_name, 0, &state) ||
        bpf_kallsyms_lookup_name(blob_name, sizeof blob_name, 0, &blob))
        return false;
    selinux = state;
    // Once the modules have started, these sizes are offsets.
    struct lsm_blob_sizes *offsets = (void *)blob;
    label_offset_in_inode =
        BPF_CORE_READ(offsets, lbs_inode) + bpf_core_field_offset(struct inode_security_struct, sid);
    label_offset_in_cred =
        BPF_CORE_READ(offsets, lbs_cred) + (bpf_core_type_exists(struct cred_security_struct)
                                                ? bpf_core_field_offset(struct cred_security_struct, sid)
                                                : bpf_core_field_offset(struct task_security_struct, sid));
    return true;
}

// The first numbers have an array to themselves. The rest lie in a tree of pages, which has a root for each height.
static __always_inline struct context *context_of(struct sidtab *table, __u32 number)
{
    __u32 initial = bpf_core_field_size(table->isids) / bpf_core_type_size(struct sidtab_isid_entry);
    if (number <= initial) {
        struct sidtab_isid_entry *first = (void *)table + bpf_core_field_offset(table->isids) +
                                          ((__u64)(number - 1) * bpf_core_type_size(struct sidtab_isid_entry));
        return number && BPF_CORE_READ(first, set) ? &first->entry.context : NULL;
    }
    __u32 index = number - initial - 1;
    __u32 in_a_leaf = NODE_SIZE / bpf_core_type_size(struct sidtab_entry);
    __u32 leaf = index / in_a_leaf;
    __u32 height = (leaf > 0) + (leaf >> FANOUT_BITS > 0) + (leaf >> (2 * FANOUT_BITS) > 0);
    void **node = pointer_at((void **)((void *)table + bpf_core_field_offset(table->roots)) + height);
    for (__u32 level = INNER_LEVELS; level--;)
        if (level < height)
            node = pointer_at(node + ((leaf >> (level * FANOUT_BITS)) % (1 << FANOUT_BITS)));
    struct sidtab_entry *entry = (void *)node + ((__u64)(index % in_a_leaf) * bpf_core_type_size(struct sidtab_entry));
    return BPF_CORE_READ(entry, sid) == number ? &entry->context : NULL;
}

// Values count from 1.
__noinline int append_symbol(char separator, __u64 policy, __u32 kind, __u32 value)
{
    void **tables = (void *)policy + bpf_core_field_offset(struct selinux_policy, policydb.sym_val_to_name);
    void **names = pointer_at(tables + kind);
    __u64 at = label_text.size;
    barrier_var(at);
    if (at >= LABEL_LIMIT)
        return 0;
    label_text.text[at] = separator;
    long size = bpf_probe_read_kernel_str(&label_text.text[at + 1], LABEL_NAME_SIZE, pointer_at(names + value - 1));
    label_text.size = size > 0 ? at + size : LABEL_LIMIT;
    return 0;
}

// Not on the stack, where the verifier would follow the counts round by round. Were it not volatile, the
// compiler would split it into variables that its BTF does not describe.
static volatile struct category_walk {
    __u64 policy;
    struct ebitmap_node *node;
    __u64 in_a_row, found;
} category_walk;

// Three or more in a row are written FIRST.LAST.
static long visit_category(__u32 bit, void *unused)
{
    volatile struct category_walk *walk = &category_walk;
    struct ebitmap_node *node = walk->node;
    if (bit >= BPF_CORE_READ(node, startbit) + (bpf_core_field_size(node->maps) * 8))
        walk->node = node = BPF_CORE_READ(node, next);
    __u32 start = BPF_CORE_READ(node, startbit);
    void **words = (void *)node + bpf_core_field_offset(node->maps);
    bool set = node && bit >= start && (__u64)pointer_at(words + ((bit - start) / WORD_BITS)) >> (bit % WORD_BITS) & 1;
    if (set && !walk->in_a_row)
        append_symbol(walk->found++ ? ',' : ':', walk->policy, CATEGORIES, bit + 1);
    if (!set && walk->in_a_row > 1)
        append_symbol(walk->in_a_row > 2 ? '.' : ',', walk->policy, CATEGORIES, bit);
    walk->in_a_row = set ? walk->in_a_row + 1 : 0;
    return 0;
}

__noinline int append_level(char separator, __u64 policy, __u64 address)
{
    struct mls_level *level = (void *)address;
    category_walk = (struct category_walk){policy, BPF_CORE_READ(level, cat.node)};
    append_symbol(separator, policy, SENSITIVITIES, BPF_CORE_READ(level, sens));
    bpf_loop(BPF_CORE_READ(level, cat.highbit) + 1, visit_category, NULL, 0);
    return 0;
}

// As the kernel does, it calls a context that the policy does not know unlabeled. With no policy there is no text.
SEC("raw_tp")
int format_label(struct bpf_raw_tracepoint_args *ctx)
{
    struct selinux_policy *policy = BPF_CORE_READ((struct selinux_state *)selinux, policy);
    struct sidtab *table = BPF_CORE_READ(policy, sidtab);
    struct context *context = context_of(table, ctx->args[0]);
    if (!context || BPF_CORE_READ(context, len))
        context = context_of(table, UNLABELED);
    label_text.size = 0;
    if (!context)
        return 0;
    append_symbol(':', (__u64)policy, USERS, BPF_CORE_READ(context, user));
    append_symbol(':', (__u64)policy, ROLES, BPF_CORE_READ(context, role));
    append_symbol(':', (__u64)policy, TYPES, BPF_CORE_READ(context, type));
    label_text.low = label_text.high = label_text.size;
    if (!BPF_CORE_READ(policy, policydb.mls_enabled))
        return 0;
    append_level(':', (__u64)policy, (__u64)&context->range.level[0]);
    label_text.high = label_text.size;
    append_level('-', (__u64)policy, (__u64)&context->range.level[1]);
    return 0;
}
