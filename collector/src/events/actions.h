// Puts the particulars of an action into words.
#pragma once

#include "output/batch.h"

void actions_add(struct batch *batch, const struct action_record *record);

enum { DETAIL_SIZE = (4 * ACTION_TEXT_SIZE) + 32 };

void format_signal(char detail[DETAIL_SIZE], int signal);
