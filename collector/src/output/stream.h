// Encodes batches as frames, and counts what was lost.
#pragma once

#include <zstd.h>

#include "output/batch.h"

enum { ID_SIZE = 16, BLIND_SPOTS = 96, MAX_FRAME = 1000000, FRAME_HEADER_SIZE = 20 };

enum loss_reason {
    LOSS_RING_FULL,
    LOSS_RING_FULL_VITAL,
    LOSS_NO_MEMORY,
    LOSS_HOOK_SKIPPED,
    LOSS_BAD_RECORD,
    LOSS_DISK_FULL,
    LOSS_REASONS,
};

extern const char *const loss_names[LOSS_REASONS];

// Where a frame lies in a segmented recording.
struct segment_position {
    uint64_t number; // of its segment
    uint64_t oldest; // the segments before this one have aged out
    bool begins;     // it is the segment's first frame
};

// What each envelope says about its writer.
struct writer {
    uint8_t host[ID_SIZE], boot[ID_SIZE], run[ID_SIZE];
    const char *name, *site, *version, *kernel;
    uint64_t delta;
    char *blind[BLIND_SPOTS];
    size_t blind_count;
    const char *groups;                     // separated by commas; null unless it takes published rules
    const struct segment_position *segment; // or null
    struct seal *seal;                      // or null
};

enum delivery { DELIVERED, DELIVERED_IN_PART, NOT_DELIVERED };

struct sink {
    enum delivery (*deliver)(void *context, struct bytes frame, bool final);
    void *context;
};

struct loss {
    uint64_t count, first, last;
};

struct active_rules {
    char version[16]; // empty for none
    const char *level;
    bool enforce, published;
    char refused[2048]; // why the latest were not taken
};

struct stream {
    struct active_rules rules;
    struct buffer hidden; // since the last frame
    const struct writer *writer;
    struct sink sink;
    struct batch batch;
    bool urgent;            // the batch holds a deviation
    uint64_t waiting_since; // the time of the batch's first record, or 0
    uint64_t longest_delay; // from a record until its frame was written; whoever reads this resets it
    int64_t utc_offset;
    uint64_t sequence;
    struct loss unreported[LOSS_REASONS];
    uint64_t lost[LOSS_REASONS], events, bytes; // totals for the run
    ZSTD_CCtx *compressor;
    uint64_t compression_time; // that a KiB last took to compress thoroughly
    struct buffer body, frame;
};

struct stream *stream_open(const struct writer *writer, struct sink sink, uint64_t clock_offset, uint64_t now);
void stream_free(struct stream *stream);

void stream_lose(struct stream *stream, enum loss_reason reason, uint64_t count, uint64_t first, uint64_t last);
void stream_hide(struct stream *stream, const char *cause, uint64_t count, uint64_t first, uint64_t last);
bool stream_has_pending(const struct stream *stream);
void stream_cut(struct stream *stream, uint64_t now, bool final);

static inline void stream_cut_if_full(struct stream *stream)
{
    if (batch_is_full(&stream->batch))
        stream_cut(stream, clock_ns(CLOCK_BOOTTIME), false);
}

// The size of the frame that starts with this header, or 0 if none does.
size_t frame_size(const uint8_t bytes[FRAME_HEADER_SIZE]);
bool frame_is_intact(struct bytes frame);
