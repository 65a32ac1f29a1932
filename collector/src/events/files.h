// Records about files, pipes and memory become descriptions, names and edges.
#pragma once

#include "output/batch.h"

struct files {
    struct buffer path, other_path;
};

void files_free(struct files *files);

// These return false, and add nothing, for a malformed record. `rest` is what follows the record.
bool files_add(struct files *files, struct batch *batch, const struct file_record *record, struct bytes rest);
bool files_rename(struct files *files, struct batch *batch, const struct rename_record *record, struct bytes rest);

void files_add_terminal(struct batch *batch, const struct terminal_record *record);
