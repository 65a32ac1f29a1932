// Hashes files in a thread of the daemon, where the kernel cannot. By then a file has started to run.
#pragma once

#include "output/batch.h"

struct hasher {
    uint64_t largest; // a larger file is not hashed
    bool started;     // the thread starts with the first request
    int socket;       // to the thread
};

// Queues the file that the record names at `path`. It gets no hash if the queue is full, or the daemon cannot open it.
void hasher_request(struct hasher *hasher, const struct file_record *record, struct bytes path);

// Adds the hashes that are ready to the batch.
void hasher_collect(struct hasher *hasher, struct batch *batch);

// Waits a moment for the hashes that are still being taken, adds them to the batch, and lets the thread end.
void hasher_finish(struct hasher *hasher, struct batch *batch);
