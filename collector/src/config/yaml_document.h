// What the settings and the rules share of reading YAML: nodes, amounts, and errors that give the line.
#pragma once

#include <yaml.h>

#include "core/support.h"

enum { ORIGIN_SIZE = 512 };

struct document {
    yaml_document_t yaml;
    const char *name;
    char origin[ORIGIN_SIZE];
};

struct unit {
    const char *suffix;
    uint64_t scale;
};

// Hands the root of each document in the input to `read`, until that fails.
bool document_read(struct document *document, yaml_parser_t *input, bool (*read)(void *, const yaml_node_t *),
                   void *context);

const yaml_node_t *node_at(struct document *document, int index);

// NAME:LINE, until the next call.
const char *origin_of(struct document *document, const yaml_node_t *node);

// Complains with the node's origin, and returns false.
__attribute__((format(printf, 3, 4))) bool refuse(struct document *document, const yaml_node_t *node,
                                                  const char *format, ...);

// A scalar's text, which is empty for null. Null for a list, a map, or a text with a NUL in it.
const char *text_of(const yaml_node_t *node);

// A single value counts as a list of one.
size_t count_items(const yaml_node_t *node);
const yaml_node_t *item_of(struct document *document, const yaml_node_t *node, size_t index);

// `units` ends with one that has no suffix at all.
bool parse_amount(const char *value, const struct unit *units, uint64_t *amount);
bool parse_number(const char *value, uint64_t least, uint64_t most, uint64_t *number);
bool parse_truth(const char *value, bool *truth);
