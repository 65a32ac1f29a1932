// Frames on disk that Kafka has not yet acknowledged.
#pragma once

#include "core/buffer.h"
#include "output/segment_files.h"

struct spool {
    struct segment_files files;
    uint64_t limit;
    int writing, reading;         // the newest and the oldest segment, or -1
    uint64_t written;             // size of the newest
    uint64_t acknowledged, taken; // offsets in the oldest
    struct buffer frame;
};

bool spool_open(struct spool *spool, const char *folder, uint64_t limit);
void spool_close(struct spool *spool);

// Refuses a frame that would pass the limit, unless it is the last of the run, which says what was lost.
bool spool_append(struct spool *spool, struct bytes frame, bool final);
bool spool_nearly_full(const struct spool *spool);

// The next frame of the oldest segment, valid until the next call; empty at the segment's end.
struct bytes spool_take(struct spool *spool);

// Drops the frames taken so far if Kafka has acknowledged them. Otherwise they will be taken again.
void spool_settle(struct spool *spool, bool acknowledged);

uint64_t spool_backlog(const struct spool *spool);
