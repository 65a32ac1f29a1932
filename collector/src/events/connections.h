// Gathers a new TCP connection and its first flows into one event, since most connections have no others.
#pragma once

#include "events/network.h"
#include "output/stream.h"

enum { MAX_GATHERED = 256, GATHERED_SLOTS = 4096, MAX_STEPS = 6 };

struct connection {
    struct inet_socket_record opened;
    struct object_key process;
    struct step steps[MAX_STEPS];
    size_t step_count;
};

struct connections {
    struct network *network;
    struct connection gathered[MAX_GATHERED];
    uint64_t from, to;
    uint8_t places[GATHERED_SLOTS]; // in `gathered`, by socket. One that loses its slot only takes no more flows.
};

// These return whether they have taken the record, so that it needs no event of its own.
bool connections_take_socket(struct connections *connections, struct stream *stream,
                             const struct inet_socket_record *record);
bool connections_take_flow(struct connections *connections, const struct flow_record *record, uint32_t position);

// Adds all that has been gathered to the batch.
void connections_release(struct connections *connections, struct stream *stream);
