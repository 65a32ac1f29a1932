// A folder of numbered files, each a recording in its own right. The spool is one, and so is a segmented recording.
#pragma once

#include "core/support.h"

struct segment_files {
    int folder;              // locked while it is open
    uint64_t oldest, newest; // the newest is the one to write, and may not exist yet
    uint64_t size;           // of them all
};

struct segment_name {
    char text[32];
};

struct segment_name segment_name(uint64_t segment);

// Creates the folder if need be. `purpose` names it in messages. A run starts a new segment, since the last run's may
// end in half a frame.
bool segment_files_open(struct segment_files *files, const char *folder, const char *purpose);

// Returns 0 for a segment that does not exist.
uint64_t segment_size(const struct segment_files *files, uint64_t segment);

// Opens the newest segment for appending. Returns -1, with the cause in errno, if it cannot.
int segment_files_open_newest(const struct segment_files *files);

void segment_files_remove_oldest(struct segment_files *files);
