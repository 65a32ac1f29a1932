// Keeps the kernel's templates up to date with the files that they name, and reports the runs that are under way.
#pragma once

#include "core/probes.h"

struct loop_manager;

// Null, after saying why, if the templates cannot be read.
struct loop_manager *loop_manager_open(const struct loops_config *config);
void loop_manager_free(struct loop_manager *manager);

void loop_manager_install(struct loop_manager *manager, struct probes *probes);

// Does nothing if it last reported less than `interval` ago.
void loop_manager_report(struct loop_manager *manager, struct probes *probes, struct batch *batch, uint64_t interval);
