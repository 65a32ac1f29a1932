// The objects and events of one batch, as docs/reference/stream.md defines them. Times are those of the boot-time
// clock.
#pragma once

#include "output/pack.h"
#include "records.h"

enum { BATCH_OBJECT_SLOTS = 1 << 15, CAUSE_SIZE = sizeof "rule:" + RULE_NAME_SIZE };

// When the flow into a process began that made it do something; 0 for none.
struct cause {
    uint64_t at;
    bool guessed;
};

struct batch {
    uint64_t began;
    uint64_t earliest;         // of its flows, which may have waited in the ring
    uint64_t clock_offset;     // turns a time into stream time
    struct cause cause;        // of the record that is being translated
    bool needs_second_version; // it holds an interval or a short form
    bool has_context;          // a process has been described
    struct buffer objects, events;
    uint32_t object_count, event_count;
    uint32_t latest[2]; // indexes of the last object that was no process, and of the last process
    struct object_key keys[BATCH_OBJECT_SLOTS];
    uint16_t slots[BATCH_OBJECT_SLOTS]; // an index into `keys`, plus one
};

enum interval_state { NO_INTERVAL, INTERVAL_OPEN, INTERVAL_CLOSED };

struct flow {
    enum op op;
    const struct object_key *source, *target;
    uint64_t first, last;
    uint64_t count;
    uint32_t thread;
    bool lasting; // it has no `last` yet
    bool inferred;
    const char *detail;
    enum interval_state interval;
    struct cause cause;
    uint32_t position;
};

// One flow of a connection.
struct step {
    uint64_t first, last;
    uint32_t thread, position;
    uint8_t op;
};

static inline bool same_object(const struct object_key *one, const struct object_key *other)
{
    return memcmp(one, other, sizeof *one) == 0;
}

extern const struct word op_names[OPS];

const char *op_name(enum op op);

void batch_begin(struct batch *batch, uint64_t now);
void batch_free(struct batch *batch);
bool batch_is_full(const struct batch *batch);

bool batch_names(const struct batch *batch, const struct object_key *object);

void batch_add_flow(struct batch *batch, const struct flow *flow);

// A flow as the kernel reported it.
void batch_add_single(struct batch *batch, const struct flow_record *record, uint32_t position, struct cause cause);

// A send within an interval, with the receive that caused it, if any.
void batch_add_relay(struct batch *batch, const struct flow *sent, const struct object_key *client,
                     uint32_t receiving_thread, uint32_t received_position);

// A flow that happened once, at the time and in the thread that `header` gives, and with the batch's current cause.
void batch_add_edge(struct batch *batch, const struct record_header *header, enum op op,
                    const struct object_key *source, const struct object_key *target, const char *detail);

// Returns the map of facts, to be filled before any other event is added.
struct map batch_describe(struct batch *batch, const struct object_key *object, uint64_t at);

// A fork or an exec with no cause, whose folder, cgroup and credentials are those of the last process that was
// described. Returns where the fields from `exe` on are to be packed.
struct buffer *batch_begin_start(struct batch *batch, const struct process_record *record);

// Returns where the fields from `protocol` on are to be packed.
struct buffer *batch_begin_socket(struct batch *batch, const struct object_key *socket, uint64_t at);

// Returns where the fields from `netns` on are to be packed. There must be a step.
struct buffer *batch_begin_connection(struct batch *batch, const struct inet_socket_record *opened,
                                      const struct object_key *process, const struct step *steps, size_t count);

void batch_add_name(struct batch *batch, const struct object_key *object, uint64_t at, struct bytes path, bool gone,
                    uint32_t mount_namespace);

// A file's name, what was done to it, if anything, and unless `is_known` its description, in one event with no cause.
void batch_add_file(struct batch *batch, const struct file_record *record, struct bytes path, bool is_known);

void batch_add_move(struct batch *batch, uint64_t at, struct bytes from, struct bytes to, uint32_t mount_namespace);

void batch_add_decision(struct batch *batch, const struct decision_record *record, const char *rule,
                        const char *outcome, const char *detail);

// For the tree of processes at `root` or, if that is null, for the host.
void batch_add_level(struct batch *batch, const struct object_key *root, uint64_t at, const char *level, uint64_t span,
                     const char *cause);

// Appends the uncompressed body.
void batch_pack(const struct batch *batch, struct buffer *body);
