// Turns the paths, pids and hashes that rules name into a table that the kernel looks them up in.
#pragma once

#include "policy/rules.h"

// A callback that returns the key by which the kernel knows an open file.
struct identifier {
    struct mark_key (*identify)(void *context, int file);
    void *context;
};

// Returns the new table, or -1 once it has said what is wrong.
int object_table_create(struct rules *rules, struct identifier identifier);

// Marks the files that the paths lead to now, as after an upgrade. Those that they led to before stay marked.
void object_table_refresh(int table, struct rules *rules, struct identifier identifier);
