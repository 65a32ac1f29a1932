// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Sign-ins and their failures. PAM, sshd and login tell the kernel's audit socket of each, whether or not auditing is
// on.

#include "lib/programs.h"
#include "lib/sockets.h"
#include "policy/observed.h"

enum { CAP_AUDIT_WRITE = 29, DESCRIPTORS_TO_SEARCH = 64 };

struct netlink_header {
    __u32 size;
    __u16 type, flags;
    __u32 sequence, port;
};

struct sign_in_note {
    struct sign_in_record record;
    bool has_signed_in; // from another host; sshd then says so again for each terminal
};

THREAD_NOTES(sign_in_notes, struct sign_in_note);

// The hook comes before the kernel's own check, and anyone can send to the socket.
static __always_inline bool may_write_audit_log(void)
{
    const struct cred *cred = bpf_get_current_task_btf()->cred;
    __u64 effective = *(__u64 *)((void *)cred + bpf_core_field_offset(cred->cap_effective));
    return effective >> CAP_AUDIT_WRITE & 1 && cred->user_ns->level == 0;
}

// A message ends as in `addr=192.0.2.7 terminal=ssh res=success`. What a client chose comes earlier, and has no spaces.
struct ending_scan {
    const char *text;
    __u64 recent;
    __u64 has_address, succeeded;
};

static long scan_ending(__u32 index, struct ending_scan *scan)
{
    char letter = 0;
    bpf_probe_read_kernel(&letter, 1, scan->text + index);
    if (ENDS_WITH(scan->recent, " addr="))
        scan->has_address = letter != '?';
    if (ENDS_WITH(scan->recent, " res="))
        scan->succeeded = letter == 's';
    scan->recent = scan->recent >> 8 | (__u64)letter << 56;
    return !letter;
}

struct descriptor_search {
    struct sign_in_record *record;
    struct file **descriptors;
    __u64 last_cookie;
};

// A connection that has no cookie yet is in no record either.
static long visit_descriptor(__u32 index, struct descriptor_search *search)
{
    struct file *file = pointer_at(search->descriptors + index);
    if (!file || !S_ISSOCK(BPF_CORE_READ(file, f_inode, i_mode)))
        return 0;
    struct socket *socket = BPF_CORE_READ(file, private_data);
    struct sock *sk = BPF_CORE_READ(socket, sk);
    __u16 family = BPF_CORE_READ(sk, __sk_common.skc_family);
    __u64 cookie = BPF_CORE_READ(sk, __sk_common.skc_cookie.counter);
    if ((family != AF_INET && family != AF_INET6) || BPF_CORE_READ(sk, sk_type) != SOCK_STREAM || !cookie ||
        cookie == search->last_cookie)
        return 0;
    __u64 count = search->record->connection_count;
    barrier_var(count);
    if (count >= SIGN_IN_CONNECTIONS)
        return 1;
    struct peer peer = {};
    read_peer(&peer, sk);
    search->record->connections[count].socket = connection_key(cookie, &peer.address, peer.port);
    search->record->connections[count].peer = peer.address;
    search->record->connection_count = count + 1;
    search->last_cookie = cookie;
    return 0;
}

// Returns OP_LOGIN, OP_LOGIN_FAILED or OP_NONE. cron and sudo open sessions too, but for no peer. sshd checks
// the account before it has made up its mind.
static __always_inline enum op meaning_of(struct sign_in_note *note, const struct ending_scan *ending)
{
    __u32 type = note->record.message_type;
    if (!ending->succeeded)
        return type == AUDIT_USER_START ? OP_NONE : OP_LOGIN_FAILED;
    if (type == AUDIT_USER_LOGIN)
        return note->has_signed_in ? OP_NONE : OP_LOGIN;
    if (!ending->has_address || note->record.header.flags & FLAG_LOCAL ||
        type != (note->record.header.flags & FLAG_SSHD ? AUDIT_USER_START : AUDIT_USER_ACCT))
        return OP_NONE;
    note->has_signed_in = true;
    return OP_LOGIN;
}

// Reports the message if it matters, and returns what it means.
__noinline int report_audit_message(__u32 type, __u64 text, __u64 size)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct sign_in_note *note = begin_note(&sign_in_notes);
    if (!note)
        return OP_NONE;
    struct sign_in_record *record = &note->record;
    __u64 program = name_word_of(task->mm->exe_file);
    record->header = header_now(RECORD_SIGN_IN, OP_NONE);
    // Some versions of sudo give this host's own address as the user's.
    record->header.flags =
        (STARTS_WITH(program, "sshd") ? FLAG_SSHD : 0) | (program == WORD_OF("sudo") ? FLAG_LOCAL : 0);
    record->process = process_key(task);
    record->parent = process_key(task->real_parent);
    record->message_type = type;
    record->connection_count = 0;
    __u64 skipped = size > sizeof record->ending ? size - sizeof record->ending : 0;
    bpf_probe_read_kernel_str(record->beginning, sizeof record->beginning, (void *)text);
    bpf_probe_read_kernel_str(record->ending, sizeof record->ending, (void *)text + skipped);

    struct ending_scan ending = {(void *)text + skipped, unknown_zero, unknown_zero, unknown_zero};
    bpf_loop(size - skipped, scan_ending, &ending, 0);
    enum op op = meaning_of(note, &ending);
    if (op == OP_NONE && type != AUDIT_USER_AUTH)
        return OP_NONE;
    record->header.op = op;
    struct descriptor_search search = {record, BPF_CORE_READ(task, files, fdt, fd), unknown_zero};
    bpf_loop(DESCRIPTORS_TO_SEARCH, visit_descriptor, &search, 0);
    submit(record, sizeof *record, VITAL);
    return op;
}

// This runs within the sender's call. libaudit sends one message at a time, with its terminator.
SEC("fentry/audit_receive")
int BPF_PROG(audit_message_sent, struct sk_buff *packet)
{
    struct netlink_header header = {};
    __u64 data = address_of(packet->data);
    bpf_probe_read_kernel(&header, sizeof header, (void *)data);
    __u32 type = header.type;
    if ((type != AUDIT_USER_AUTH && type != AUDIT_USER_ACCT && type != AUDIT_USER_START && type != AUDIT_USER_LOGIN) ||
        header.size <= sizeof header || header.size > packet->len || !may_write_audit_log() || !watched())
        return 0;
    enum op op = report_audit_message(type, data + sizeof header, header.size - sizeof header);
    if (op == OP_NONE || !active_slot[OWNER_HOST])
        return 0;
    struct observation *seen =
        begin_observation(op == OP_LOGIN ? ABOUT_SIGN_IN : ABOUT_FAILED_SIGN_IN, op, (struct path_ref){});
    if (!seen)
        return 0;
    seen->check.target = current_process();
    if (decide_observed(&seen->check))
        report_decisions(&seen->check);
    return 0;
}
