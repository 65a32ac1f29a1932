// The collector's main loop: it starts the programs, reads the ring until it is told to stop, and flushes.
#pragma once

#include "config/config.h"

// Records until a signal comes or, if there is a `command`, until that ends. Returns the exit status.
int record(struct config *config, char *const command[]);

// Starts and stops the programs without keeping anything, and says whether this kernel can run them.
int check(struct config *config);
