// Reads the templates that `backtrail learn` writes. docs/guides/loops.md has the format.
#pragma once

#include "config/config.h"
#include "loops.h"

// The templates, and the paths for which they are still to get inode numbers.
struct loop_file {
    struct loop_templates templates;
    size_t count;
    char *programs[MAX_LOOPS];
    char *files[MAX_LOOPS][LOOP_STEPS];
};

// Says what is wrong, and where, before it returns false.
bool loop_file_read(struct loop_file *file, const char *path);
void loop_file_free(struct loop_file *file);
