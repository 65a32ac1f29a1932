// Turns the ring's records into the stream's events.
#pragma once

#include "events/files.h"
#include "events/hasher.h"
#include "events/labels.h"
#include "events/network.h"
#include "events/processes.h"
#include "events/sign_ins.h"

enum { MAX_HELD = 1024 };

struct translator {
    struct stream *stream;
    struct processes processes;
    struct files files;
    struct network network;
    struct labels labels;
    struct hasher hasher;
    struct sign_ins sign_ins;
    // Writes are reported as they begin. They wait here a moment, in case the call fails and they are withdrawn.
    struct flow_record held[MAX_HELD];
    uint64_t held_from, held_to;
    bool shedding; // the disk is nearly full, so only vital records are kept
    uint64_t records, echoes;
    bool module_loaded;
};

struct translator *translator_open(struct stream *stream, struct masks *masks, const char *passwd_file,
                                   const char *pod_logs);
void translator_free(struct translator *translator);

// Takes any bytes, aligned as the ring aligns them. A malformed record is counted as lost.
void translate(struct translator *translator, const void *record, size_t size);

// Adds the held writes that began before `before` to the batch.
void translator_release(struct translator *translator, uint64_t before);
