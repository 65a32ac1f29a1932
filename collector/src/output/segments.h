// A recording as a folder of segments, capped by size and age. Each frame says which segments the folder should hold,
// so that a verifier can tell one that aged out from one that was removed.
#pragma once

#include "config/config.h"
#include "output/segment_files.h"
#include "output/stream.h"

struct segments {
    const struct segments_config *config;
    struct segment_files files;
    struct segment_position position; // what the next frame is to say
    uint64_t kept_size;               // of the segments from `position.oldest` on
    int writing;                      // the newest segment, or -1
    uint64_t written, begun_at;       // its size, and when it got its first frame
};

bool segments_open(struct segments *segments, const char *folder, const struct segments_config *config);
void segments_close(struct segments *segments);

// Appends a frame that holds the current `position`. A failure leaves its cause in errno.
bool segments_append(struct segments *segments, struct bytes frame);
