// The hashes of files, as the kernel takes them.
#pragma once

#include "output/batch.h"

bool measurements_add(struct batch *batch, const struct measurement_record *record);

// Has the kernel look at each of these files, whose paths are separated by colons. It reports those that changed.
void measurements_request(const char *paths);

// For a file that a process has opened under a `measure` rule.
void measurements_request_opened(struct bytes path);
