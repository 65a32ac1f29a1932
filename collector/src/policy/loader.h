// Puts a policy in force in the kernel. The programs that apply it are loaded and attached only while it needs them.
#pragma once

#include "core/probes.h"
#include "policy/rules.h"

struct judges;

struct judges *judges_open(struct probes *probes, enum owner owner, struct stream *stream);
void judges_free(struct judges *judges);

// Takes `rules` over. Every operation is judged wholly by the old rules or wholly by these. If they cannot be put in
// force, it says why and the old ones stay.
bool judges_install(struct judges *judges, struct rules *rules);

// Attaches the programs, once the recording ones are: of two on one hook, the later runs first and can refuse.
bool judges_start(struct judges *judges);

// Follows the rules' paths to new files, and tells the stream what has been hidden.
void judges_tick(struct judges *judges);

// Raises a process and all below it to the full level.
bool judges_escalate(struct judges *judges, uint32_t pid, uint64_t span);

void judges_lower_level(struct judges *judges, uint32_t steps);

// Whether the kernel holds the process to descend from a pid that the rules name, as it does also for an orphan.
bool judges_know_as_heir(const struct judges *judges, uint32_t pid, uint32_t ancestor);

// -1 takes the ring away. Returns once no program can be using the one before.
bool judges_set_monitor_ring(struct judges *judges, uint32_t index, int ring);
const struct monitor_counters *judges_monitor_counters(const struct judges *judges, uint32_t index);
