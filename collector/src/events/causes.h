// Follows for whom each thread works: the request that it last received, or that was handed to it.
//
// The kernel reports each turn of a thread between connections, in the order in which they happened. A cause is sure
// only where that order leaves no other reading; otherwise it is the likeliest, and is marked as guessed.
#pragma once

#include "output/batch.h"

enum { THREAD_SLOTS = 1 << 10, CHANNEL_SLOTS = 1 << 12, CHANNEL_WAYS = 4, RECENT_REQUESTS = 6 };

// One receive, accept or read of a pipe.
struct inflow {
    struct object_key source;
    uint64_t at; // 0 for none
    uint32_t thread, position;
    uint8_t op;
    bool served;   // a client sent it; otherwise it is a reply, or came through a pipe
    bool reported; // it has an event of its own
    bool guessed;  // that the thread works for it
    bool is_over;  // it is known to have been answered
    bool handed;   // another thread received it
};

struct thread {
    uint32_t id;
    uint32_t dispatcher; // the thread that last handed it a request
    struct object_key process;
    bool interleaves; // it has taken a request while it had not answered another, as an event loop does
    bool has_news;    // it has read a file afresh since it last sent
    struct inflow accepted;
    struct inflow recent[RECENT_REQUESTS]; // latest first
};

enum request_state { ANSWERED, PENDING, FORWARDED };

// A connection or a pipe, or a file that was made for a request.
struct channel {
    struct object_key key;
    // Of a client's latest request:
    uint64_t received_at, turn; // `turn` is when the first of its parts came
    uint8_t state;
    bool claimed; // a thread was woken for it
    // Of what this host sends:
    bool connecting, awaits_reply, has_replied;
    bool is_own; // the sender itself last read from it
    uint32_t sender;
    uint64_t sent_at, told_turn, told_at;
    struct inflow asked;     // for whom
    struct object_key owner; // the process that made the file
};

// Threads that share a slot only lose their causes. A channel may lie in any slot of one set of CHANNEL_WAYS.
struct causes {
    struct thread threads[THREAD_SLOTS];
    struct channel channels[CHANNEL_SLOTS];
    uint64_t valid_from;
};

// Forgets all that came before this time, as when records were lost.
static inline void causes_forget(struct causes *causes, uint64_t before)
{
    causes->valid_from = before;
}

// Most threads have never used a connection, and these two let them pass quickly.
static inline bool causes_may_know(const struct causes *causes, uint32_t thread)
{
    return causes->threads[thread % THREAD_SLOTS].id == thread;
}

static inline bool causes_concern(const struct causes *causes, const struct flow_record *outflow)
{
    return outflow->target.kind != KIND_FILE || causes_may_know(causes, outflow->header.thread);
}

// Takes a flow into a process. `reported` says whether it has an event of its own.
void causes_take_inflow(struct causes *causes, const struct flow_record *record, bool reported);

// Takes a flow out of a process, and gives its cause. Returns whether the receiver could not know that cause from what
// was reported of the earlier flows, so that it must be told even if an interval stands for this one.
bool causes_take_outflow(struct causes *causes, const struct flow_record *record, struct inflow *cause);

// Takes a file's first read, or its first since a change. What a thread then sends may hold that file, so no interval
// may hide whom it was working for, or where it next sends. `causes_tells_news` returns whether this is that send.
void causes_take_news(struct causes *causes, struct batch *batch, const struct flow_record *read);
bool causes_tells_news(struct causes *causes, const struct flow_record *send);

void causes_take_wake(struct causes *causes, const struct wake_record *record);

// Returns the cause of a fork or a change to `target`, and reports it. Where it is guessed, its rivals are reported
// too.
struct cause causes_explain(struct causes *causes, struct batch *batch, const struct record_header *header,
                            const struct object_key *process, const struct object_key *target);

// Gives the request an event of its own if it has none, and returns how other events refer to it.
struct cause causes_cite(struct batch *batch, struct inflow *request, const struct object_key *process);
