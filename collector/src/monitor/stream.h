// Carries one monitor's events from its ring to its socket. While the socket is full the ring is left to fill.
#pragma once

#include "monitor/subscription.h"

struct feed {
    int socket, ring_map;
    struct ring_buffer *ring; // or null, until it starts
    const struct request *request;
    struct monitor_counters said;
    struct buffer out, path;
    size_t sent;
    uint32_t count; // of the events in the batch that is being built
    int64_t to_utc;
};

bool feed_make_ring(struct feed *feed, const struct request *request, uint64_t size);
void feed_close(struct feed *feed);

void feed_say_ready(struct feed *feed);
void feed_say_error(struct feed *feed, const char *message);

enum pumped { PUMPED_ALL, PUMPED_SOME, PUMPED_TO_THE_BRIM, PUMPED_TO_NOBODY };

// Sends a share of what waits.
enum pumped feed_pump(struct feed *feed, const struct monitor_counters *counters);
