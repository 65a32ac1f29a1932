// Loads and attaches the BPF programs, and reads their ring. Each failure is explained, with its cure.
#pragma once

#include "config/config.h"
#include "core/hooks.h"
#include "events/translator.h"
#include "loops.h"

struct probes;

// This and `probes_start` add to the writer's blind spots whatever this kernel gives no way to see.
struct probes *probes_load(const struct config *config, struct writer *writer);
void probes_free(struct probes *probes);

// Attaches every program, and describes what was running before. Succeeds only once an event has come back.
bool probes_start(struct probes *probes, struct translator *translator);

// Becomes readable when the ring wants emptying sooner than the next poll.
int probes_descriptor(const struct probes *probes);

// Returns false if it stopped, to let other work be done, before the ring was empty.
bool probes_drain(struct probes *probes);

// Returns the most bytes that it took to empty the ring since the last call.
uint64_t probes_take_ring_fill(struct probes *probes);

// The loaded object, for programs that are to share its maps.
struct collector *probes_object(const struct probes *probes);

// Returns whether the programs use LSM hooks, and not the kernel's security_* functions.
bool probes_use_lsm(const struct probes *probes);

// Runs a program that is no hook, and returns what it does.
uint32_t run_program(const struct bpf_program *program, uint64_t first, uint64_t second);

// Runs an iterator to its end, emptying the ring meanwhile unless `probes` is null.
void probes_iterate(struct probes *probes, struct bpf_program *program);

// Describes the running processes and their mappings.
void probes_scan_processes(struct probes *probes);

// Has the kernel report each flow and describe each object afresh.
void probes_reset_reduction(struct probes *probes);

void probes_send_echo(void);

// Attaches to connection tracking, if its module has arrived.
void probes_watch_nat(struct probes *probes);

struct counters probes_counters(const struct probes *probes);

// Returns how many refusals were beyond their users' allowances since the last call.
uint64_t probes_take_dropped_refusals(struct probes *probes);

// How often the kernel has skipped a program because it was already running on that CPU.
uint64_t probes_skipped(const struct probes *probes);
