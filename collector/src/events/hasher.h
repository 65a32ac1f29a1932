// Hashes files in a thread of the daemon, where the kernel cannot. By then a file has started to run.
#pragma once

#include "output/batch.h"

struct hasher {
    uint64_t largest; // a larger file is not hashed
    bool started;     // the thread starts with the first request
    int socket;       // to the thread
};

// Queues the file that the record names at `path`. If the queue is full, it is reported as failed at once.
void hasher_request(struct hasher *hasher, struct batch *batch, const struct file_record *record, struct bytes path);

// Adds the hashes that are ready to the batch.
void hasher_collect(struct hasher *hasher, struct batch *batch);

// Waits a moment for the hashes that are still being taken, adds them to the batch, and lets the thread end.
void hasher_finish(struct hasher *hasher, struct batch *batch);
