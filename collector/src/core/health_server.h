// Serves /healthz, /readyz and /metrics from a thread of its own, so that no client can hold up the ring.
#pragma once

#include "output/stream.h"

struct figures {
    uint64_t updated, echoed; // on the boot-time clock; `echoed` is 0 until an event of our own has come back
    uint64_t produced, received, events, frames, bytes;
    uint64_t lost[LOSS_REASONS];
    uint64_t spool_bytes, kafka_acknowledged, kafka_errors;
    uint64_t shedding;
};

struct status;

// `address` is HOST:PORT, [IPV6]:PORT or :PORT.
struct status *status_open(const char *address);
void status_close(struct status *status);
void status_publish(struct status *status, const struct figures *figures);
