// The rule language of docs/reference/rules.md, compiled to a policy. No file that a rule names is touched here.
#pragma once

#include <sodium.h>

#include "config/yaml_document.h"
#include "core/buffer.h"
#include "policy.h"

enum { VERSION_DIGITS = 12, MAX_RULES_SIZE = 900000, MAX_PATHS = 1024, MAX_ANCESTORS = 32 };

#define MAX_ESCALATION (24 * (3600 * SECOND))

// A path, or a pid, that the rules name.
struct named {
    char *text;
    struct mark mark;
    struct mark_key marked; // what it stood for when it was last looked up
};

// A sha256sum list that is still to be read.
struct known_list {
    char *path, *origin;
    uint64_t rule;
};

// A user or group whose number is still to be looked up.
struct account_name {
    char name[RULE_NAME_SIZE];
    char origin[ORIGIN_SIZE];
    size_t test;
};

struct known_hash {
    struct mark_key key;
    uint64_t rule;
};

struct rules {
    struct policy policy;
    bool enforce;
    bool untrusted;       // users wrote them
    uint64_t cpu_percent; // or 0, for no budget
    char version[VERSION_DIGITS + 1];
    struct buffer named, lists, hashes, accounts;

    // What reading needs to remember.
    size_t rule_count, test_count, value_count, path_count, program_count, ancestor_count;
    uint64_t by_ancestry; // rules that have a child_of
    uint64_t enforceable; // deny rules that are enforced if the document is
    unsigned keys_given;
};

extern const char *const level_names[LEVELS];

struct rules *rules_new(void);
void rules_free(struct rules *rules);

// For rules that share a file with other settings. Each of these says what is wrong before it returns false.
bool rules_have_key(const char *key);
bool rules_read_key(struct rules *rules, struct document *document, const yaml_node_t *key, const yaml_node_t *value);
void rules_finish(struct rules *rules);

// For a document that holds nothing else. Null if it is refused.
struct rules *rules_parse(struct bytes raw, const char *name);

// Reads the 64 hex digits at the start of `text`.
bool parse_hash(const char *text, struct mark_key *key);

// Returns whether the rules change anything.
bool rules_are_needed(const struct rules *rules);
