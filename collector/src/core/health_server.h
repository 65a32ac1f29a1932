// Serves /healthz, /readyz and /metrics from a thread of its own, so that no client can hold up the ring.
#pragma once

#include "output/stream.h"

struct metrics {
    uint64_t updated, echoed; // on the boot-time clock; `echoed` is 0 until an event of our own has come back
    uint64_t produced, received, events, frames, bytes;
    uint64_t lost[LOSS_REASONS];
    uint64_t spool_bytes, kafka_acknowledged, kafka_errors;
    uint64_t shedding;
    uint64_t ring_size;
    uint64_t ring_fill, write_delay; // the highest since the last time that metrics were published
};

struct health_server;

// `address` is HOST:PORT, [IPV6]:PORT or :PORT.
struct health_server *health_server_open(const char *address);
void health_server_close(struct health_server *health);
void health_server_publish(struct health_server *health, const struct metrics *metrics);
