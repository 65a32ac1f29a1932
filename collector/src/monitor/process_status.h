// Reads from /proc what decides whether a user may monitor a process.
#pragma once

#include "core/support.h"

// Returns 0 for a process that has ended.
uint32_t parent_of(uint32_t pid);

// Returns whether the process is root and could attach a debugger to any other on the host.
bool may_trace_all(uint32_t pid);

// Returns whether the process exists, and a user with these ids and no privilege could attach a debugger to it.
bool may_be_traced_by(uint32_t pid, uint32_t uid, uint32_t gid);
