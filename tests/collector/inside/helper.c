// What the scenes cannot do from Python, or not fast enough.

#include <err.h>
#include <fcntl.h>
#include <liburing.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static long must(long result)
{
    if (result < 0)
        errx(1, "a call failed with %ld", result);
    return result;
}

static int complete(struct io_uring *ring)
{
    struct io_uring_cqe *done = NULL;
    must(io_uring_submit(ring));
    must(io_uring_wait_cqe(ring, &done));
    int result = (int)must(done->res);
    io_uring_cqe_seen(ring, done);
    return result;
}

// Copies standard input to standard output through io_uring, in its worker threads if `in_workers`.
static void copy_through_ring(bool in_workers)
{
    char data[64];
    struct io_uring ring;
    must(io_uring_queue_init(4, &ring, 0));
    struct io_uring_sqe *request = io_uring_get_sqe(&ring);
    io_uring_prep_read(request, STDIN_FILENO, data, sizeof data, -1);
    io_uring_sqe_set_flags(request, in_workers ? IOSQE_ASYNC : 0);
    int size = complete(&ring);
    request = io_uring_get_sqe(&ring);
    io_uring_prep_write(request, STDOUT_FILENO, data, size, -1);
    io_uring_sqe_set_flags(request, in_workers ? IOSQE_ASYNC : 0);
    complete(&ring);
}

static void read_bytes(long count)
{
    char byte = 0;
    while (count--)
        must(pread(STDIN_FILENO, &byte, 1, 0));
}

// Makes and removes files whose names say who made them, and in what turn.
static void churn(long count)
{
    while (count--) {
        char name[200];
        snprintf(name, sizeof name, "%d-%ld-%0*d", getpid(), count, (int)(count % 150) + 8, getpid());
        close((int)must(open(name, O_WRONLY | O_CREAT | O_EXCL, 0600)));
        must(unlink(name));
    }
}

static void open_often(long count)
{
    while (count--)
        close((int)must(open("secret", O_RDONLY)));
}

// For a setuid copy of this program, which opens one file with its rights and one after it has dropped them.
static void drop_rights(void)
{
    must(open("seen/privileged", O_RDONLY));
    must(setuid(getuid()));
    must(open("seen/dropped", O_RDONLY));
}

static void load_bpf(void)
{
    const struct bpf_insn drop_all[] = {{.code = BPF_ALU64 | BPF_MOV}, {.code = BPF_JMP | BPF_EXIT}};
    union bpf_attr load = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
                           .insn_cnt = 2,
                           .insns = (uintptr_t)drop_all,
                           .license = (uintptr_t)"GPL",
                           .prog_name = "drop_all"};
    must(syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load));
}

int main(int argc, char *argv[])
{
    const char *task = argc > 1 ? argv[1] : "";
    long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    if (strcmp(task, "uring") == 0)
        copy_through_ring(count);
    else if (strcmp(task, "read") == 0)
        read_bytes(count);
    else if (strcmp(task, "churn") == 0)
        churn(count);
    else if (strcmp(task, "open") == 0)
        open_often(count);
    else if (strcmp(task, "drop") == 0)
        drop_rights();
    else if (strcmp(task, "bpf") == 0)
        load_bpf();
    else
        errx(2, "there is no task '%s'", task);
    return 0;
}
