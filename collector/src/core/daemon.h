// The collector's life: start, read the ring until told to stop, flush.
#pragma once

#include "config/config.h"

// Records until a signal comes or, if there is a `command`, until that ends. Returns the exit status.
int record(struct config *config, char *const command[]);

// Starts and stops the programs without keeping anything, and says whether this kernel can run them.
int check(struct config *config);
