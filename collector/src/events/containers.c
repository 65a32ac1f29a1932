#include "events/containers.h"

#include <dirent.h>

#define POD_NAME_TIMEOUT (120 * SECOND)

enum { MAX_WAITING = 16384, STATIC_POD_UID_LENGTH = 32 };

struct waiter {
    struct object_key process;
    uint64_t since;
    char pod_uid[POD_UID_LENGTH + 1];
    bool named;
};

static bool is_hex(uint8_t byte)
{
    return (byte >= '0' && byte <= '9') || (byte >= 'a' && byte <= 'f');
}

static bool starts_with(struct bytes text, const char *prefix)
{
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

// Runtimes differ in what surrounds the id: docker-ID.scope, cri-containerd:ID, libpod-ID, or nothing.
static void find_container_id(struct bytes name, struct container *found)
{
    // conmon watches a container from outside it, in a group named after it.
    if (memmem(name.data, name.size, "conmon", strlen("conmon")))
        return;
    size_t run = 0;
    for (size_t at = 0; at <= name.size; at++) {
        if (at < name.size && is_hex(name.data[at])) {
            run++;
            continue;
        }
        if (run == CONTAINER_ID_LENGTH)
            memcpy(found->id, name.data + at - run, run);
        run = 0;
    }
}

// podUID with the cgroupfs driver; kubepods-QOS-podUID.slice, with underscores for dashes, with systemd's.
static void find_pod_uid(struct bytes name, struct container *found)
{
    for (size_t start = 0; start < name.size; start++) {
        struct bytes rest = {name.data + start, name.size - start};
        if ((start > 0 && name.data[start - 1] != '-') || !starts_with(rest, "pod"))
            continue;
        char uid[sizeof found->pod_uid] = "";
        size_t length = 0;
        for (size_t at = strlen("pod"); at < rest.size && length < POD_UID_LENGTH; at++) {
            uint8_t byte = rest.data[at] == '_' ? '-' : rest.data[at];
            if (!is_hex(byte) && byte != '-')
                break;
            uid[length++] = (char)byte;
        }
        if (length == POD_UID_LENGTH || length == STATIC_POD_UID_LENGTH)
            memcpy(found->pod_uid, uid, sizeof uid);
    }
}

// Where containers nest, the innermost wins.
struct container container_of_cgroup(struct bytes cgroup)
{
    struct container found = {};
    for (size_t at = 0; at < cgroup.size;) {
        const uint8_t *slash = memchr(cgroup.data + at, '/', cgroup.size - at);
        struct bytes name = {cgroup.data + at, slash ? (size_t)(slash - cgroup.data) - at : cgroup.size - at};
        if (name.size >= CONTAINER_ID_LENGTH)
            find_container_id(name, &found);
        if (name.size > STATIC_POD_UID_LENGTH)
            find_pod_uid(name, &found);
        at += name.size + 1;
    }
    return found;
}

void pods_await(struct pods *pods, const struct object_key *process, const char *pod_uid, uint64_t now)
{
    struct waiter waiter = {.process = *process, .since = now};
    memcpy(waiter.pod_uid, pod_uid, sizeof waiter.pod_uid);
    if (pods->waiting.size < MAX_WAITING * sizeof waiter)
        buffer_append(&pods->waiting, &waiter, sizeof waiter);
}

static void name_waiters(struct waiter *waiters, size_t count, char *folder, struct stream *stream)
{
    char *name = strchr(folder, '_');
    char *uid = strrchr(folder, '_');
    if (name == uid || folder[strspn(folder, "abcdefghijklmnopqrstuvwxyz0123456789-._")])
        return;
    *name++ = *uid++ = '\0';
    for (struct waiter *waiter = waiters; waiter < waiters + count; waiter++) {
        if (waiter->named || strcmp(waiter->pod_uid, uid) != 0)
            continue;
        struct map facts = batch_describe(&stream->batch, &waiter->process, waiter->since);
        pack_text(put(facts, "pod"), name);
        pack_text(put(facts, "pod_namespace"), folder);
        waiter->named = true;
        stream_cut_if_full(stream);
    }
}

void pods_resolve(struct pods *pods, struct stream *stream, uint64_t now)
{
    struct waiter *waiters = (struct waiter *)pods->waiting.data;
    size_t count = pods->waiting.size / sizeof *waiters;
    DIR *logs = count ? opendir(pods->log_folder) : NULL;
    if (logs) {
        for (struct dirent *entry; (entry = readdir(logs));)
            name_waiters(waiters, count, entry->d_name, stream);
        closedir(logs);
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!waiters[i].named && waiters[i].since + POD_NAME_TIMEOUT > now)
            waiters[kept++] = waiters[i];
    pods->waiting.size = kept * sizeof *waiters;
}
