// A translator whose frames are kept, and records to feed it.
#pragma once

#include "events/translator.h"

struct harness {
    struct writer writer;
    struct masks masks;
    struct stream *stream;
    struct translator *translator;
    struct buffer frames;
    enum delivery delivery;
};

void harness_open(struct harness *harness, uint64_t clock_offset);
void harness_close(struct harness *harness);

// Appends a path as the kernel spells it.
struct path_info add_path(struct buffer *text, const char *path);

// Translates `record` followed by `text`, which it frees.
void feed(struct harness *harness, const void *record, size_t size, struct buffer *text);

// An answer that gives `name` the address 192.0.2.7 by way of an alias.
void add_dns_answer(struct buffer *message, const char *name);
