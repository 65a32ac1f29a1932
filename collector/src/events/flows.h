// Flow records become events: singly with their causes, with their connection, or as part of an interval.
#pragma once

#include "events/causes.h"
#include "events/connections.h"
#include "events/intervals.h"

enum { MAX_HELD = 1024 };

struct outflow {
    struct flow_record record;
    struct inflow cause;
    bool must_tell; // its cause
    bool is_news;   // it gets an event of its own, even within an interval
};

struct flows {
    struct intervals intervals;
    struct causes causes;
    struct connections connections;
    // Writes are reported as they begin. They wait here a moment, in case the call fails and they are withdrawn.
    struct outflow held[MAX_HELD];
    uint64_t held_from, held_to;
    uint16_t held_sends[THREAD_SLOTS]; // the place of each thread's latest on a TCP connection
};

void flows_take(struct flows *flows, struct stream *stream, const struct flow_record *record);
void flows_withdraw(struct flows *flows, const struct record_header *withdrawal);

// Adds the held writes that began before `before` to the batch, and the connections that have been gathered.
void flows_release(struct flows *flows, struct stream *stream, uint64_t before);

// Adds all that is held, closes every interval and forgets every cause, as before a stop or a change of the clock.
void flows_settle(struct flows *flows, struct stream *stream, uint64_t now);
