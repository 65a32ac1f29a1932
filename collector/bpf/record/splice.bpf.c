// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Calls that move data from one descriptor to another inside the kernel, and vmsplice.
//
// The data may move at any moment of the call, so both flows span it, and while it lasts no read of the target repeats.

#include "lib/descriptors.h"
#include "lib/sockets.h"

struct copy_note {
    __u64 since;
    __u64 filling;
    bool is_filling, in_vmsplice;
    // The last pipe that the thread prepared to splice, for the hooks that see only its buffer.
    __u64 pipe_buffer;
    struct endpoint pipe;
};

THREAD_NOTES(copy_notes, struct copy_note);

static __always_inline bool any_endpoint(struct endpoint *endpoint, struct file *file, bool writing)
{
    struct socket *socket = bpf_sock_from_file(file);
    if (!socket)
        return file_endpoint(endpoint, file, writing ? OP_WRITE : OP_READ);
    struct sock *sk = socket->sk;
    return sk && !is_hidden_socket(LEVEL_FULL, sk) && socket_endpoint(endpoint, sk, OP_NONE);
}

static __always_inline void stop_filling(struct copy_note *note)
{
    if (note->is_filling)
        __sync_fetch_and_sub(version_of(note->filling), FILLING);
    note->is_filling = false;
}

// These calls nest, and then the innermost sets the span.
static __always_inline void start_filling(struct copy_note *note, const struct endpoint *target)
{
    stop_filling(note);
    note->since = bpf_ktime_get_boot_ns();
    note->filling = target->write_slot;
    note->is_filling = true;
    __sync_fetch_and_add(version_of(target->write_slot), FILLING);
}

static __always_inline int begin_copy(struct file *out)
{
    struct endpoint target;
    if (!watched() || !any_endpoint(&target, out, true))
        return 0;
    struct copy_note *note = begin_note(&copy_notes);
    if (note)
        start_filling(note, &target);
    return 0;
}

__noinline int copied(const struct endpoint *endpoint, bool writing, __u64 since)
{
    if (!endpoint)
        return 0;
    bool socket = endpoint->key.kind == KIND_SOCKET;
    if (writing)
        record_flow_since(endpoint, socket ? OP_SEND : OP_WRITE, false, since);
    else
        record_flow_since(endpoint, socket ? OP_RECEIVE : OP_READ, false, since);
    return 0;
}

static __always_inline int end_copy(struct file *in, struct file *out, long moved)
{
    struct copy_note *note = find_note(&copy_notes);
    __u64 since = note && note->is_filling ? note->since : 0;
    struct endpoint endpoint;
    if (moved > 0 && any_endpoint(&endpoint, in, false))
        copied(&endpoint, false, since);
    if (moved > 0 && any_endpoint(&endpoint, out, true))
        copied(&endpoint, true, since);
    if (note)
        stop_filling(note);
    return 0;
}

// The daemon makes a call of its own, to learn whether the system call comes this way.
bool own_splice_seen;

SEC("fentry/do_splice")
int BPF_PROG(splice_begins, struct file *in, void *in_offset, struct file *out)
{
    if (process_flags_of(bpf_get_current_task_btf()->tgid) & PROCESS_COLLECTOR)
        own_splice_seen = true;
    return begin_copy(out);
}

SEC("fexit/do_splice")
int BPF_PROG(splice_returns, struct file *in, void *in_offset, struct file *out)
{
    return end_copy(in, out, returned(ctx));
}

// The system call's way to do_splice, which some compilers inline into it.
SEC("fentry/__do_splice")
int BPF_PROG(splice_call_begins, struct file *in, void *in_offset, struct file *out)
{
    return begin_copy(out);
}

SEC("fexit/__do_splice")
int BPF_PROG(splice_call_returns, struct file *in, void *in_offset, struct file *out)
{
    return end_copy(in, out, returned(ctx));
}

SEC("fentry/do_tee")
int BPF_PROG(tee_begins, struct file *in, struct file *out)
{
    return begin_copy(out);
}

SEC("fexit/do_tee")
int BPF_PROG(tee_returns, struct file *in, struct file *out)
{
    return end_copy(in, out, returned(ctx));
}

SEC("fentry/do_splice_direct")
int BPF_PROG(sendfile_begins, struct file *in, void *in_offset, struct file *out)
{
    return has_overridden_creds() ? 0 : begin_copy(out);
}

SEC("fexit/do_splice_direct")
int BPF_PROG(sendfile_returns, struct file *in, void *in_offset, struct file *out)
{
    return has_overridden_creds() ? 0 : end_copy(in, out, returned(ctx));
}

SEC("fentry/vfs_copy_file_range")
int BPF_PROG(copy_range_begins, struct file *in, long in_offset, struct file *out)
{
    return has_overridden_creds() ? 0 : begin_copy(out);
}

SEC("fexit/vfs_copy_file_range")
int BPF_PROG(copy_range_returns, struct file *in, long in_offset, struct file *out)
{
    return has_overridden_creds() ? 0 : end_copy(in, out, returned(ctx));
}

// A reflink of a whole file reports no length.
SEC("fexit/vfs_clone_file_range")
int BPF_PROG(reflink_returns, struct file *in, long in_offset, struct file *out)
{
    return has_overridden_creds() ? 0 : end_copy(in, out, returned(ctx) >= 0);
}

SEC("fexit/get_pipe_info")
int BPF_PROG(pipe_prepared, struct file *file)
{
    __u64 buffer = returned(ctx);
    struct copy_note *note = buffer ? begin_note(&copy_notes) : NULL;
    if (note) {
        note->pipe_buffer = buffer;
        inode_endpoint(&note->pipe, file->f_inode, path_ref_of(&file->f_path));
        if (note->in_vmsplice && file->f_mode & FMODE_WRITE)
            start_filling(note, &note->pipe);
    }
    return 0;
}

static __always_inline struct copy_note *prepared_pipe(void *buffer)
{
    struct copy_note *note = find_note(&copy_notes);
    return note && note->pipe_buffer == address_of(buffer) ? note : NULL;
}

SEC("fentry/splice_file_to_pipe")
int BPF_PROG(sendfile_to_pipe_begins, struct file *in, void *buffer)
{
    struct copy_note *note = prepared_pipe(buffer);
    if (note)
        start_filling(note, &note->pipe);
    return 0;
}

SEC("fexit/splice_file_to_pipe")
int BPF_PROG(sendfile_to_pipe_returns, struct file *in, void *buffer)
{
    struct copy_note *note = prepared_pipe(buffer);
    if (!note)
        return 0;
    struct endpoint source;
    if (returned(ctx) > 0) {
        if (any_endpoint(&source, in, false))
            copied(&source, false, note->since);
        if (!is_hidden(LEVEL_FULL))
            copied(&note->pipe, true, note->since);
    }
    stop_filling(note);
    return 0;
}

// Compilers inline all that lies between vmsplice and the pipe that it fills.
static __always_inline int begin_vmsplice(void)
{
    struct copy_note *note = watched() ? begin_note(&copy_notes) : NULL;
    if (note)
        note->in_vmsplice = true;
    return 0;
}

static __always_inline int end_vmsplice(void *ctx)
{
    struct copy_note *note = find_note(&copy_notes);
    if (!note)
        return 0;
    if (note->is_filling && returned(ctx) > 0 && !is_hidden(LEVEL_FULL))
        copied(&note->pipe, true, note->since);
    stop_filling(note);
    note->in_vmsplice = false;
    return 0;
}

SEC("fentry/" SYSCALL("vmsplice"))
int BPF_PROG(vmsplice_begins)
{
    return begin_vmsplice();
}

SEC("fexit/" SYSCALL("vmsplice"))
int BPF_PROG(vmsplice_returns)
{
    return end_vmsplice(ctx);
}

#ifdef SYSCALL_32
SEC("fentry/" SYSCALL_32("vmsplice"))
int BPF_PROG(vmsplice32_begins)
{
    return begin_vmsplice();
}

SEC("fexit/" SYSCALL_32("vmsplice"))
int BPF_PROG(vmsplice32_returns)
{
    return end_vmsplice(ctx);
}
#endif

// A vmsplice out of a pipe. This runs under the pipe's lock, so no writer can come between the data and the stamp.
SEC("fexit/pipe_to_user")
int BPF_PROG(vmsplice_read, void *buffer)
{
    struct copy_note *note = prepared_pipe(buffer);
    return note && (int)returned(ctx) > 0 && !is_hidden(LEVEL_FULL) ? copied(&note->pipe, false, 0) : 0;
}
