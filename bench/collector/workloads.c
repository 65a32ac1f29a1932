// Usage: workloads WORKERS COUNT NAME | workloads 1 1 command COMMAND...
//
// Runs a workload COUNT times in each of WORKERS processes, in the current folder. Prints the nanoseconds that this
// took, and the nanoseconds for which any task of the whole system ran until all was quiet again.

#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// Long enough for a recorder to write out what it holds.
enum { SETTLING_MICROSECONDS = 1200000, BLOCK_SIZE = 512 };

static char own_file[32];
static int own_descriptor;
static char block[BLOCK_SIZE];
static char **command;

static long must(long result)
{
    if (result < 0)
        err(1, "a call failed");
    return result;
}

static void await_child(void)
{
    int status = 0;
    must(wait(&status));
    if (status)
        errx(1, "a child failed");
}

static void open_close(void)
{
    close((int)must(open(own_file, O_RDONLY)));
}

static void write_read(void)
{
    must(pwrite(own_descriptor, block, sizeof block, 0));
    must(pread(own_descriptor, block, sizeof block, 0));
}

static void read_byte(void)
{
    must(pread(own_descriptor, block, 1, 0));
}

static void create_unlink(void)
{
    // The end of this worker's file name serves as a second name that no other worker uses.
    const char *name = own_file + 1;
    int file = (int)must(open(name, O_WRONLY | O_CREAT | O_EXCL, 0600));
    must(write(file, block, sizeof block));
    close(file);
    must(unlink(name));
}

static void run(char *const arguments[])
{
    if (must(fork()) == 0) {
        execv(arguments[0], arguments);
        err(1, "%s", arguments[0]);
    }
    await_child();
}

static void fork_exec(void)
{
    run((char *[]){"/true", NULL});
}

static void run_command(void)
{
    run(command);
}

static const struct workload {
    const char *name;
    void (*once)(void);
} workloads[] = {
    {"open", open_close},
    {"io", write_read},
    {"byte", read_byte},
    {"create", create_unlink},
    {"exec", fork_exec},
    {"command", run_command},
    {},
};

static void work(const struct workload *workload, long worker, long count)
{
    snprintf(own_file, sizeof own_file, "worker-%ld", worker);
    own_descriptor = (int)must(open(own_file, O_RDWR | O_CREAT, 0600));
    must(write(own_descriptor, block, sizeof block));
    must(dup2((int)must(open("/dev/null", O_WRONLY)), STDOUT_FILENO));
    // Programs and their libraries are then read from memory, and not from the host's slow shared folder.
    must(chroot("."));
    while (count--)
        workload->once();
    _exit(0);
}

// The seventh figure of each CPU is the time for which it has run anything but the idle task.
static uint64_t busy_ns(void)
{
    FILE *statistics = fopen("/proc/schedstat", "re");
    if (!statistics)
        err(1, "/proc/schedstat");
    uint64_t total = 0;
    for (char line[1024]; fgets(line, sizeof line, statistics);) {
        if (strncmp(line, "cpu", strlen("cpu")) != 0)
            continue;
        char *field = strchr(line, ' ');
        for (int skipped = 0; skipped < 6; skipped++)
            strtoull(field, &field, 10);
        total += strtoull(field, NULL, 10);
    }
    fclose(statistics);
    return total;
}

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec * 1000000000ULL) + now.tv_nsec;
}

int main(int argc, char *argv[])
{
    const struct workload *workload = workloads;
    while (argc > 3 && workload->name && strcmp(workload->name, argv[3]) != 0)
        workload++;
    if (argc <= 3 || !workload->name)
        errx(2, "usage: workloads WORKERS COUNT NAME [COMMAND...]");
    long workers = strtol(argv[1], NULL, 10);
    command = argv + 4;

    usleep(SETTLING_MICROSECONDS);
    uint64_t busy = busy_ns();
    uint64_t began = now_ns();
    for (long worker = 0; worker < workers; worker++)
        if (must(fork()) == 0)
            work(workload, worker, strtol(argv[2], NULL, 10));
    for (long worker = 0; worker < workers; worker++)
        await_child();
    uint64_t elapsed = now_ns() - began;
    usleep(SETTLING_MICROSECONDS);
    printf("%lu %lu\n", elapsed, busy_ns() - busy);
    return 0;
}
