// Keeps the kernel's templates up to date with the files that they name, and reports the runs that are under way.
#pragma once

#include "core/probes.h"

struct looping;

// Null, after saying why, if the templates cannot be read.
struct looping *looping_open(const struct loops_config *config);
void looping_free(struct looping *looping);

void looping_install(struct looping *looping, struct probes *probes);

// Does nothing if it last reported less than `interval` ago.
void looping_report(struct looping *looping, struct probes *probes, struct batch *batch, uint64_t interval);
