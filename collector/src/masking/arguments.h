// Packs a command line as an array, with its secrets masked.
#pragma once

#include <regex.h>

#include "masking/secret_forms.h"
#include "output/pack.h"

enum { MAX_MASKS = 32, CLEAN_LINES = 1024 };

struct masks {
    bool known_forms;
    regex_t patterns[MAX_MASKS];
    size_t count;

    struct secret_finder *finder; // opened on first use
    // A host runs the same commands again and again, so these are the hashes of some that held no secret.
    uint64_t clean_lines[CLEAN_LINES];
};

void masks_free(struct masks *masks);

// `arguments` each end in a NUL, except perhaps the last. Patterns see them joined by spaces, so that one can span an
// option and its value. What a pattern's last group matches, or all of it if it has none, becomes "***", and so does
// each secret of a known form.
void pack_arguments(struct buffer *out, struct bytes arguments, struct masks *masks);
