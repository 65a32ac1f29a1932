// A run of a loop becomes one flow for each step, and a deviation a decision.
#pragma once

#include "output/batch.h"

// Returns false, and adds nothing, for a malformed record.
bool loop_runs_add(struct batch *batch, const struct loop_record *record);
