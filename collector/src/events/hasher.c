#include "events/hasher.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/host_files.h"
#include "events/measurements.h"

#define FINISH_TIMEOUT SECOND

struct hash_request {
    struct file_record record;
    uint64_t largest;
    char path[PATH_LIMIT + 1];
};

// Takes `found` over. Returns it opened for reading, if it is the regular file that the kernel named, or else -1.
static int open_if_same(int found, const struct file_record *record)
{
    if (found < 0)
        return -1;
    struct stat status;
    bool same = fstat(found, &status) == 0 && S_ISREG(status.st_mode) && status.st_ino == record->file.key.number;
    int file = same ? open(fd_path_of(found).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    close(found);
    return file;
}

static int open_of_process(uint32_t pid, const char *entry)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/%s", pid, entry);
    return open(path, O_PATH | O_CLOEXEC);
}

// A container's file, a memfd or a deleted program can be reached only through the process, while that lives.
static int open_requested(const struct hash_request *request)
{
    const struct file_record *record = &request->record;
    uint32_t pid = record->actor.generation;
    int file = record->path.mount_namespace ? -1 : open_if_same(open_path(request->path, false), record);
    if (file >= 0)
        return file;
    int root = open_of_process(pid, "root");
    if (root >= 0) {
        file = open_if_same(open_path_below(root, request->path + (request->path[0] == '/')), record);
        close(root);
    }
    return file >= 0 ? file : open_if_same(open_of_process(pid, "exe"), record);
}

static enum measured hash_file(int file, uint64_t largest, uint8_t sha256[SHA256_SIZE])
{
    struct stat status;
    if (fstat(file, &status) != 0)
        return MEASURED_FAILED;
    if ((uint64_t)status.st_size > largest)
        return MEASURED_TOO_LARGE;
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    uint8_t block[64 * KIB];
    for (ssize_t left = status.st_size, size = 0; left > 0; left -= size) {
        size = read(file, block, sizeof block);
        if (size <= 0)
            return MEASURED_FAILED;
        crypto_hash_sha256_update(&state, block, size);
    }
    crypto_hash_sha256_final(&state, sha256);
    return MEASURED_AFTERWARDS;
}

static void *serve(void *context)
{
    int socket = (int)(intptr_t)context;
    for (struct hash_request request; recv(socket, &request, sizeof request, 0) > 0;) {
        int file = open_requested(&request);
        if (file < 0)
            continue;
        struct measurement_record result = {request.record.header, request.record.file.key};
        result.result = hash_file(file, request.largest, result.sha256);
        close(file);
        send(socket, &result, sizeof result, MSG_NOSIGNAL);
    }
    close(socket);
    return NULL;
}

static bool start(struct hasher *hasher)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    pthread_t thread;
    check_alloc(pthread_create(&thread, NULL, serve, (void *)(intptr_t)ends[1]) == 0 ? hasher : NULL);
    // The thread would inherit the reader's real-time priority.
    pthread_setschedparam(thread, SCHED_OTHER, &(struct sched_param){});
    pthread_detach(thread);
    hasher->socket = ends[0];
    return hasher->started = true;
}

void hasher_request(struct hasher *hasher, const struct file_record *record, struct bytes path)
{
    struct hash_request request = {*record, hasher->largest};
    snprintf(request.path, sizeof request.path, "%.*s", (int)path.size, (const char *)path.data);
    size_t size = offsetof(struct hash_request, path) + strlen(request.path) + 1;
    if (hasher->started || start(hasher))
        send(hasher->socket, &request, size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void hasher_collect(struct hasher *hasher, struct batch *batch)
{
    struct measurement_record result;
    while (hasher->started && recv(hasher->socket, &result, sizeof result, MSG_DONTWAIT) > 0)
        measurements_add(batch, &result);
}

void hasher_finish(struct hasher *hasher, struct batch *batch)
{
    if (!hasher->started)
        return;
    shutdown(hasher->socket, SHUT_WR);
    // The thread hangs up once it has answered every request.
    poll(&(struct pollfd){.fd = hasher->socket}, 1, FINISH_TIMEOUT / MILLISECOND);
    hasher_collect(hasher, batch);
    close(hasher->socket);
    hasher->started = false;
}
