// Packs a command line as an array, with its secrets masked.
#pragma once

#include <regex.h>

#include "output/pack.h"

enum { MAX_MASKS = 32 };

struct masks {
    regex_t patterns[MAX_MASKS];
    size_t count;
};

// `arguments` each end in a NUL, except perhaps the last. Patterns see them joined by spaces, so that one can span an
// option and its value. What a pattern's last group matches, or all of it if it has none, becomes "***".
void pack_arguments(struct buffer *out, struct bytes arguments, const struct masks *masks);
