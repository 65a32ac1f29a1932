// Records about SELinux labels become descriptions.
#pragma once

#include "output/batch.h"

enum { KNOWN_LABELS = 256 };

struct labels {
    // Null on a host without SELinux. The text lasts until the next call.
    const struct label_text *(*read_label)(void *context, uint32_t number);
    void *context;
    struct known_label {
        uint32_t number;
        uint64_t time;
        char *text; // or null
    } known[KNOWN_LABELS];
};

bool labels_add(struct labels *labels, struct batch *batch, const struct label_record *record);
void labels_free(struct labels *labels);
