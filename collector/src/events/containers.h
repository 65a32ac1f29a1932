// Reads container and pod ids out of cgroup paths, and finds pods' names without asking any runtime.
#pragma once

#include "output/stream.h"

enum { CONTAINER_ID_LENGTH = 64, POD_UID_LENGTH = 36 };

// Either is empty if the path holds none.
struct container {
    char id[CONTAINER_ID_LENGTH + 1];
    char pod_uid[POD_UID_LENGTH + 1];
};

struct container container_of_cgroup(struct bytes cgroup);

// The kubelet keeps a folder NAMESPACE_NAME_UID for each pod's logs. Processes wait here until theirs appears.
struct pods {
    const char *log_folder;
    struct buffer waiting;
};

void pods_await(struct pods *pods, const struct object_key *process, const char *pod_uid, uint64_t now);
void pods_resolve(struct pods *pods, struct stream *stream, uint64_t now);
