// Formats an action's detail, such as a signal's name or a set of namespaces.
#pragma once

#include "output/batch.h"

void actions_add(struct batch *batch, const struct action_record *record);

enum { DETAIL_SIZE = (4 * ACTION_TEXT_SIZE) + 32 };

void format_signal(char detail[DETAIL_SIZE], int signal);
