// Puts a policy in force in the kernel. The programs that apply it are loaded and attached only while it needs them.
#pragma once

#include "core/probes.h"
#include "policy/rules.h"

struct loader;

struct loader *loader_open(struct probes *probes, enum owner owner, struct stream *stream);
void loader_free(struct loader *loader);

// Takes `rules` over. Every operation is checked wholly by the old rules or wholly by these. If they cannot be put in
// force, it says why and the old ones stay.
bool loader_install(struct loader *loader, struct rules *rules);

// Detaches one program that the rules no longer need, and returns whether there was one. Each takes a tenth of a
// second, so the monitors' thread does this between its rounds. For the host's rules, `loader_install` does it.
bool loader_detach_unneeded(struct loader *loader);

// Attaches the programs, once the recording ones are: of two on one hook, the later runs first and can refuse.
bool loader_start(struct loader *loader);

// Follows the rules' paths to new files, and tells the stream what has been hidden.
void loader_tick(struct loader *loader);

// Returns how often the kernel has skipped one of the rules' programs.
uint64_t loader_skipped(const struct loader *loader);

// Raises a process and all below it to the full level.
bool loader_escalate(struct loader *loader, uint32_t pid, uint64_t span);

void loader_lower_level(struct loader *loader, uint32_t steps);

// Whether the kernel holds the process to descend from a pid that the rules name, as it does also for an orphan.
bool loader_is_descendant(const struct loader *loader, uint32_t pid, uint32_t ancestor);

// -1 takes the ring away. Returns once no program can be using the one before.
bool loader_set_monitor_ring(struct loader *loader, uint32_t index, int ring);
const struct monitor_counters *loader_monitor_counters(const struct loader *loader, uint32_t index);

// Continues the processes that the kernel has stopped because this monitor was behind.
void loader_resume_processes(struct loader *loader, uint32_t index);

// Continues them too, and clears what is kept about any process for a monitor that has left.
void loader_forget_processes(struct loader *loader, uint32_t index);
