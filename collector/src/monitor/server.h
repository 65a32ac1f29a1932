// Serves users' monitors over a local socket. It has a thread of its own, so that no user can hold up the recording.
#pragma once

#include "core/probes.h"

struct monitors;

struct monitors *monitors_open(const struct config *config, struct probes *probes);
void monitors_close(struct monitors *monitors);
