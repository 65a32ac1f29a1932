// Carries one monitor's events from its ring to its socket. While the socket is full the ring is left to fill.
#pragma once

#include "monitor/subscription.h"

struct monitor_stream {
    int socket, ring_map;
    struct ring_buffer *ring; // or null, until it starts
    const struct request *request;
    struct monitor_counters reported;
    struct buffer out, path;
    size_t sent;
    uint32_t count; // of the events in the batch that is being built
    int64_t to_utc;
};

bool monitor_stream_make_ring(struct monitor_stream *stream, const struct request *request, uint64_t size);
void monitor_stream_close(struct monitor_stream *stream);

void monitor_stream_send_ready(struct monitor_stream *stream);
void monitor_stream_send_error(struct monitor_stream *stream, const char *message);

enum pumped { PUMPED_ALL, PUMPED_SOME, PUMPED_SOCKET_FULL, PUMPED_DISCONNECTED };

// Sends at most one batch of the events that wait in the ring.
enum pumped monitor_stream_pump(struct monitor_stream *stream, const struct monitor_counters *counters);
