// The table of living processes. It gives a forked child its parent's program, arguments and shared mappings.
#pragma once

#include "events/containers.h"
#include "events/users.h"
#include "masking/arguments.h"

// What processes in a row mostly share.
struct context {
    struct buffer cwd, cgroup;
    struct credentials credentials;
    struct container container;
};

struct processes {
    struct process *by_pid;
    struct process *spare; // the last to end, whose memory the next can use
    struct masks *masks;
    struct users users;
    struct pods pods;
    uint64_t recording_since;
    struct buffer cwd, cgroup, exe;
    struct context described; // of the last process that was described
};

void processes_free(struct processes *processes);

// Returns false, and adds nothing, for a malformed record. `rest` is what follows the record.
bool processes_add(struct processes *processes, struct batch *batch, const struct process_record *record,
                   struct bytes rest);
void processes_exit(struct processes *processes, struct batch *batch, const struct exit_record *record);
void processes_map(struct processes *processes, struct batch *batch, const struct mapping_record *record);
void processes_change_user(struct processes *processes, struct batch *batch, const struct action_record *record);

// The image that the pid now runs, or null.
const struct object_key *processes_living(const struct processes *processes, uint32_t pid);

// Describes every living process again, for readers that have lost or aged out its first description.
void processes_describe_all(struct processes *processes, struct stream *stream, uint64_t now);
