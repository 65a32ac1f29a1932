// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Reads and writes of files, pipes and terminals.
//
// lsm/file_permission sees all of these, but comes before a read has its data and cannot tell success from failure.
// Since each call needs a hook at its return anyway, the LSM hook would only add its cost.

#include "lib/descriptors.h"

static __always_inline int read_from(struct file *file)
{
    struct endpoint endpoint;
    if (new_flow_endpoint(&endpoint, file, OP_READ))
        record_flow(&endpoint, OP_READ);
    return 0;
}

static __always_inline int begin_write(struct file *file)
{
    struct endpoint endpoint;
    if (new_flow_endpoint(&endpoint, file, OP_WRITE))
        begin_tentative_write(&endpoint, OP_WRITE);
    return 0;
}

static __always_inline int end_write(bool moved_data)
{
    end_tentative_write(moved_data);
    return 0;
}

SEC("fexit/vfs_read")
int BPF_PROG(read_returns, struct file *file)
{
    return returned(ctx) > 0 ? read_from(file) : 0;
}

SEC("fexit/vfs_readv")
int BPF_PROG(readv_returns, struct file *file)
{
    return returned(ctx) > 0 ? read_from(file) : 0;
}

SEC("fentry/vfs_write")
int BPF_PROG(write_begins, struct file *file)
{
    return begin_write(file);
}

SEC("fexit/vfs_write")
int BPF_PROG(write_returns)
{
    return end_write(returned(ctx) > 0);
}

SEC("fentry/vfs_writev")
int BPF_PROG(writev_begins, struct file *file)
{
    return begin_write(file);
}

SEC("fexit/vfs_writev")
int BPF_PROG(writev_returns)
{
    return end_write(returned(ctx) > 0);
}

// Direct I/O completes later, in an interrupt; until then its result reads as zero and it counts as done.
static __always_inline bool aio_succeeded(void *ctx, struct kiocb *request)
{
    return succeeded(ctx) && BPF_CORE_READ((struct aio_kiocb *)request, ki_res.res) >= 0;
}

SEC("fexit/aio_read")
int BPF_PROG(aio_read_returns, struct kiocb *request)
{
    return aio_succeeded(ctx, request) ? read_from(request->ki_filp) : 0;
}

SEC("fentry/aio_write")
int BPF_PROG(aio_write_begins, struct kiocb *request)
{
    return begin_write(request->ki_filp);
}

SEC("fexit/aio_write")
int BPF_PROG(aio_write_returns, struct kiocb *request)
{
    return end_write(aio_succeeded(ctx, request));
}

static __always_inline bool uring_succeeded(void *ctx, struct io_kiocb *request)
{
    int result = (int)returned(ctx);
    return result == -EIOCBQUEUED || (result == 0 && request->cqe.res > 0);
}

// io_uring issues a request again, in a thread of the same process, once a pipe that was empty has data.
SEC("fexit/io_read")
int BPF_PROG(uring_read_returns, struct io_kiocb *request)
{
    return uring_succeeded(ctx, request) ? read_from(request->file) : 0;
}

// Multishot reads come only this way. Short reads of files return zero here, and need the hook above.
SEC("fexit/__io_read")
int BPF_PROG(uring_read_step_returns, struct io_kiocb *request)
{
    return (int)returned(ctx) > 0 ? read_from(request->file) : 0;
}

SEC("fentry/io_write")
int BPF_PROG(uring_write_begins, struct io_kiocb *request)
{
    return begin_write(request->file);
}

SEC("fexit/io_write")
int BPF_PROG(uring_write_returns, struct io_kiocb *request)
{
    return end_write(uring_succeeded(ctx, request));
}

SEC("fentry/devpts_pty_new")
int BPF_PROG(terminal_made, void *filesystem, int index, void *slave)
{
    __u64 address = (__u64)slave;
    __u64 now = bpf_ktime_get_boot_ns();
    bpf_map_update_elem(&terminal_creation_times, &address, &now, BPF_ANY);
    return 0;
}
