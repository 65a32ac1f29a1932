// Translates the rules' decisions into decision and level events.
#pragma once

#include "events/network.h"

// Returns false, and adds nothing, for a malformed record.
bool decisions_add(struct network *network, struct batch *batch, const struct decision_record *record);
