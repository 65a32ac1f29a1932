// What the parts of the rule compiler share.
#pragma once

#include "policy/rules.h"

// The rule that is being read.
struct rule_reader {
    struct rules *rules;
    struct document *document;
    uint64_t rule;     // its bit
    size_t first_rule; // of those among which a name must be unique
};

// Finds a map's values by the keys in `names`, which ends with null. Any other key is an error.
bool read_fields(struct rule_reader *reader, const yaml_node_t *map, const char *subject, const char *const names[],
                 const yaml_node_t *values[]);

// Calls `read` for each single value in a list, which must not be empty.
typedef bool value_reader(struct rule_reader *reader, const yaml_node_t *node, const char *text, void *context);
bool read_values(struct rule_reader *reader, const yaml_node_t *list, const char *subject, value_reader *read,
                 void *context);

// The index of `text` in `names`, or -1.
int find_name(const char *const names[], size_t count, const char *text);

bool check_path(struct rule_reader *reader, const yaml_node_t *node, const char *text);

// The entry for a path or a pid, made if need be.
struct mark *mark_for(struct rules *rules, const char *text);

// Returns the rules about what is over by the time that they learn of it: refusals and sign-ins.
uint64_t about_outcomes(const struct policy *policy);

bool read_rule(struct rule_reader *reader, const yaml_node_t *node);

// `who` may be null, for everyone.
bool read_who(struct rule_reader *reader, const yaml_node_t *who);
bool read_what(struct rule_reader *reader, const yaml_node_t *what);

// Reads the `who` of a signal's target.
bool read_target(struct rule_reader *reader, const yaml_node_t *who);

// Confines the rules that were read since `others` was the first test to the tree at `root`, unless that is 0, and to
// processes that are not `unseen`.
bool confine_to_tree(struct rule_reader *reader, const yaml_node_t *node, uint16_t others, uint32_t root,
                     const uint32_t unseen[], size_t unseen_count);

// Confines the same rules to a user and a group, real and effective.
void confine_to_user(struct rule_reader *reader, uint16_t others, uint32_t uid, uint32_t gid);
