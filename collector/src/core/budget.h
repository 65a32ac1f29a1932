// Keeps the daemon's use of the CPU within a share, by giving up detail one level at a time.
#pragma once

#include "core/support.h"

struct budget {
    uint32_t lowered;         // levels
    uint64_t since, cpu_then; // the window that is being measured
    uint64_t changed_at, backoff;
    bool raised_last;
};

// `cpu` is the daemon's time so far, and `percent` is 0 for no budget. Returns whether `lowered` has changed.
bool budget_review(struct budget *budget, uint64_t percent, uint64_t now, uint64_t cpu);
