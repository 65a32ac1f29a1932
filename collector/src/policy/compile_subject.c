// Compiles `who` into tests that jump. Each is emitted after those that it leads to.

#include <assert.h>
#include <ctype.h>

#include "events/text.h"
#include "policy/compiler.h"

enum { MAX_VALUES = 256, MAX_PROGRAMS = 64, MAX_WHO_DEPTH = 16, MAX_PID = 1 << 22, IDS = FACT_EGID + 1 };

static_assert(MAX_VALUES + (2 * MAX_RULES) + (IDS * MAX_MONITORS) < MAX_TESTS, "each of these is one test");

// The first are in the order of `enum fact`.
enum key {
    KEY_UID,
    KEY_EUID,
    KEY_GID,
    KEY_EGID,
    KEY_PID,
    KEY_EXE,
    KEY_CHILD_OF,
    KEY_CONTAINER,
    KEY_ALL,
    KEY_ANY,
    KEY_NOT
};

static const char *const keys[] = {"uid",      "euid",      "gid", "egid", "pid", "exe",
                                   "child_of", "container", "all", "any",  "not", NULL};

// The tests to jump to after a part of `who`. Compiling the part stores its first test in `start`.
struct jumps {
    uint16_t pass, fail, start;
    enum fact fact;
};

static uint16_t emit(struct rules *rules, struct test test)
{
    rules->policy.tests[++rules->test_count] = test;
    return rules->test_count;
}

static bool test_bit(struct rule_reader *reader, const yaml_node_t *node, const char *text, struct test *test)
{
    struct rules *rules = reader->rules;
    struct mark *mark = mark_for(rules, text);
    bool program = test->fact == FACT_PROGRAMS;
    __u64 *bit = program ? &mark->programs : &mark->ancestors;
    size_t *count = program ? &rules->program_count : &rules->ancestor_count;
    size_t most = program ? MAX_PROGRAMS : MAX_ANCESTORS;
    if (!*bit && *count == most)
        return refuse(reader->document, node, "the rules have more than %zu different values of %s", most,
                      keys[test->fact]);
    if (!*bit)
        *bit = 1ULL << (*count)++;
    test->mask = test->value = *bit;
    rules->by_ancestry |= program ? 0 : reader->rule;
    return true;
}

static bool test_container(struct rule_reader *reader, const yaml_node_t *node, const char *text, struct test *test)
{
    size_t length = strlen(text);
    test->value = IN_CONTAINER;
    if (strcmp(text, "any") == 0) {
        test->mask = IN_CONTAINER;
        return true;
    }
    if (length < CONTAINER_DIGITS || length > 64 || strspn(text, "0123456789abcdef") != length)
        return refuse(reader->document, node, "container must be `any`, or 12 to 64 digits of an id");
    char digits[CONTAINER_DIGITS + 1] = "";
    test->value |= strtoull(memcpy(digits, text, CONTAINER_DIGITS), NULL, 16);
    return true;
}

// The test matches nobody until `accounts_resolve` has given it the account's number.
static bool test_account(struct rule_reader *reader, const yaml_node_t *node, const char *text, struct test *test)
{
    if (!is_plain_name(text) || !(isalpha((unsigned char)text[0]) || text[0] == '_'))
        return refuse(reader->document, node, "%s must be a number or a name, not %.80s", keys[test->fact], text);
    struct account_name account = {.test = reader->rules->test_count + 1};
    strcpy(account.name, text);
    strcpy(account.origin, origin_of(reader->document, node));
    buffer_append(&reader->rules->accounts, &account, sizeof account);
    test->value = UINT64_MAX;
    return true;
}

static bool make_test(struct rule_reader *reader, const yaml_node_t *node, const char *text, struct test *test)
{
    uint64_t number = 0;
    bool is_pid = parse_number(text, 1, MAX_PID, &number);
    switch (test->fact) {
    case FACT_CONTAINER:
        return test_container(reader, node, text, test);
    case FACT_ANCESTORS:
        if (!is_pid && text[0] != '/')
            return refuse(reader->document, node, "child_of must be a pid or an absolute path");
        return (is_pid || check_path(reader, node, text)) && test_bit(reader, node, text, test);
    case FACT_PROGRAMS:
        return check_path(reader, node, text) && test_bit(reader, node, text, test);
    case FACT_PID:
        test->value = number;
        return is_pid || refuse(reader->document, node, "pid must be a number from 1 to %d", MAX_PID);
    default:
        if (!parse_number(text, 0, UINT32_MAX - 1, &number))
            return test_account(reader, node, text, test);
        test->value = number;
        return true;
    }
}

static bool read_value(struct rule_reader *reader, const yaml_node_t *node, const char *text, void *context)
{
    struct jumps *jumps = context;
    struct test test = {.mask = ~0ULL, .fact = jumps->fact, .pass = jumps->pass, .fail = jumps->start};
    if (reader->rules->value_count++ == MAX_VALUES)
        return refuse(reader->document, node, "the rules have more than %d values under who", MAX_VALUES);
    if (!make_test(reader, node, text, &test))
        return false;
    reader->rules->policy.facts |= 1 << test.fact;
    jumps->start = emit(reader->rules, test);
    return true;
}

static bool compile(struct rule_reader *reader, const yaml_node_t *who, struct jumps *jumps, int depth);

// NOLINTNEXTLINE(misc-no-recursion): no deeper than MAX_WHO_DEPTH
static bool compile_key(struct rule_reader *reader, enum key key, const yaml_node_t *value, struct jumps *jumps,
                        int depth)
{
    if (key == KEY_NOT) {
        struct jumps crossed = {jumps->fail, jumps->pass};
        bool good = compile(reader, value, &crossed, depth + 1);
        jumps->start = crossed.start;
        return good;
    }
    jumps->start = key == KEY_ALL ? jumps->pass : jumps->fail;
    if (key != KEY_ALL && key != KEY_ANY) {
        jumps->fact = (enum fact)key;
        return read_values(reader, value, keys[key], read_value, jumps);
    }
    if (!count_items(value))
        return refuse(reader->document, value, "%s must not be empty", keys[key]);
    for (size_t i = 0; i < count_items(value); i++) {
        struct jumps part = {key == KEY_ALL ? jumps->start : jumps->pass, key == KEY_ALL ? jumps->fail : jumps->start};
        if (!compile(reader, item_of(reader->document, value, i), &part, depth + 1))
            return false;
        jumps->start = part.start;
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than MAX_WHO_DEPTH
static bool compile(struct rule_reader *reader, const yaml_node_t *who, struct jumps *jumps, int depth)
{
    const yaml_node_t *values[LENGTH(keys)];
    if (depth > MAX_WHO_DEPTH)
        return refuse(reader->document, who, "who is nested more than %d deep", MAX_WHO_DEPTH);
    if (!read_fields(reader, who, "who", keys, values))
        return false;
    if (who->data.mapping.pairs.start == who->data.mapping.pairs.top)
        return refuse(reader->document, who, "who must not be empty; leave it out to mean everyone");
    jumps->start = jumps->pass;
    for (enum key key = KEY_UID; keys[key]; key++) {
        struct jumps part = {jumps->start, jumps->fail};
        if (!values[key])
            continue;
        if (!compile_key(reader, key, values[key], &part, depth))
            return false;
        jumps->start = part.start;
    }
    return true;
}

// Puts tests for `who` at the head of the chain that begins at `first_test`.
static bool add_to_chain(struct rule_reader *reader, const yaml_node_t *who, __u32 *first_test)
{
    uint16_t rest = *first_test;
    uint16_t granting = emit(reader->rules, (struct test){.grants = reader->rule, .pass = rest, .fail = rest});
    struct jumps jumps = {granting, rest, granting};
    if (who && !compile(reader, who, &jumps, 1))
        return false;
    *first_test = jumps.start;
    return true;
}

bool read_who(struct rule_reader *reader, const yaml_node_t *who)
{
    return add_to_chain(reader, who, &reader->rules->policy.first_test);
}

bool read_target(struct rule_reader *reader, const yaml_node_t *who)
{
    reader->rules->policy.by_target |= reader->rule;
    return add_to_chain(reader, who, &reader->rules->policy.first_target_test);
}

// Leaves the test's start in `jumps->start`, and goes where that was if the test fails.
static bool test_number(struct rule_reader *reader, const yaml_node_t *node, enum fact fact, uint32_t number,
                        struct jumps *jumps)
{
    char text[16];
    snprintf(text, sizeof text, "%u", number);
    jumps->fact = fact;
    return read_value(reader, node, text, jumps);
}

bool confine_to_tree(struct rule_reader *reader, const yaml_node_t *node, uint16_t others, uint32_t root,
                     const uint32_t unseen[], size_t unseen_count)
{
    struct policy *policy = &reader->rules->policy;
    struct jumps seen = {.pass = others, .start = policy->first_test};
    for (size_t i = 0; i < unseen_count; i++)
        if (!test_number(reader, node, FACT_PID, unseen[i], &seen))
            return false;
    struct jumps tree = {.pass = seen.start, .start = root ? others : seen.start};
    if (root &&
        !(test_number(reader, node, FACT_PID, root, &tree) && test_number(reader, node, FACT_ANCESTORS, root, &tree)))
        return false;
    policy->first_test = tree.start;
    return true;
}

void confine_to_user(struct rule_reader *reader, uint16_t others, uint32_t uid, uint32_t gid)
{
    struct policy *policy = &reader->rules->policy;
    for (enum fact fact = FACT_UID; fact < IDS; fact++) {
        struct test id = {~0ULL, fact < FACT_GID ? uid : gid, 0, fact, policy->first_test, others};
        policy->first_test = emit(reader->rules, id);
    }
}
