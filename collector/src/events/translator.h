// Turns the ring's records into the stream's events.
#pragma once

#include "events/files.h"
#include "events/flows.h"
#include "events/hasher.h"
#include "events/labels.h"
#include "events/network.h"
#include "events/processes.h"
#include "events/sign_ins.h"

struct translator {
    struct stream *stream;
    struct processes processes;
    struct files files;
    struct network network;
    struct labels labels;
    struct hasher hasher;
    struct sign_ins sign_ins;
    struct flows flows;
    bool shedding; // the disk is nearly full, so only vital records are kept
    uint64_t records, echoes;
    bool module_loaded;
};

struct translator *translator_open(struct stream *stream, struct masks *masks, const char *passwd_file,
                                   const char *pod_logs);
void translator_free(struct translator *translator);

// Takes any bytes, aligned as the ring aligns them. A malformed record is counted as lost.
void translate(struct translator *translator, const void *record, size_t size);
