#include "policy/rules.h"

#include <errno.h>

#include "events/text.h"
#include "policy/compiler.h"
#include "policy/rule_text.h"

#define DEFAULT_ESCALATION (300 * SECOND)

enum { LAST_ERRNO = 133 };

enum key { KEY_LEVEL, KEY_ENFORCE, KEY_CPU_BUDGET, KEY_RULES, KEYS };
enum field { FIELD_NAME, FIELD_WHO, FIELD_WHAT, FIELD_THEN, FIELD_ERRNO, FIELD_FOR, FIELD_ENFORCE, FIELDS };

const char *const level_names[LEVELS] = {"vital", "standard", "full"};
static const char *const keys[KEYS] = {"level", "enforce", "cpu_budget", "rules"};
static const char *const fields[] = {"name", "who", "what", "then", "errno", "for", "enforce", NULL};
static const char *const thens[THENS] = {"record", "ignore", "alert", "escalate", "deny", "measure"};

struct rules *rules_new(void)
{
    struct rules *rules = check_alloc(calloc(1, sizeof *rules));
    rules->policy.level = LEVEL_FULL;
    return rules;
}

void rules_free(struct rules *rules)
{
    if (!rules)
        return;
    EACH (struct named, named, &rules->named)
        free(named->text);
    EACH (struct known_list, list, &rules->lists) {
        free(list->path);
        free(list->origin);
    }
    buffer_free(&rules->named);
    buffer_free(&rules->lists);
    buffer_free(&rules->hashes);
    buffer_free(&rules->accounts);
    free(rules);
}

// The text of a node that must be a single value; what is not is refused by whatever then parses it.
static const char *value_of(const yaml_node_t *node)
{
    return text_of(node) ? text_of(node) : "";
}

bool parse_hash(const char *text, struct mark_key *key)
{
    uint8_t hash[SHA256_SIZE];
    size_t size = 0;
    if (sodium_hex2bin(hash, sizeof hash, text, strnlen(text, 2 * sizeof hash), NULL, &size, NULL) ||
        size != sizeof hash)
        return false;
    memcpy(key, hash, sizeof *key);
    return true;
}

static bool read_name(struct rule_reader *reader, const yaml_node_t *node, struct rule *rule)
{
    const char *name = value_of(node);
    if (!is_plain_name(name))
        return refuse(reader->document, node, "a name is 1 to 47 letters, digits, dots, dashes or underscores");
    for (const struct rule *earlier = &reader->rules->policy.rules[reader->first_rule]; earlier < rule; earlier++)
        if (strcmp(earlier->name, name) == 0)
            return refuse(reader->document, node, "there are two rules called %s", name);
    strcpy(rule->name, name);
    return true;
}

static bool read_errno(struct rule_reader *reader, const yaml_node_t *node, struct rule *rule)
{
    for (rule->error = EPERM; node && rule->error <= LAST_ERRNO; rule->error++)
        if (strerrorname_np((int)rule->error) && strcmp(strerrorname_np((int)rule->error), value_of(node)) == 0)
            return true;
    return !node || refuse(reader->document, node, "errno must be a name such as EACCES");
}

static bool read_span(struct rule_reader *reader, const yaml_node_t *node, struct rule *rule)
{
    static const struct unit units[] = {{"s", SECOND}, {"m", 60 * SECOND}, {"h", 3600 * SECOND}, {}};
    uint64_t span = DEFAULT_ESCALATION;
    if (node && !(parse_amount(value_of(node), units, &span) && span >= SECOND && span <= MAX_ESCALATION))
        return refuse(reader->document, node, "for must be a time from 1s to 24h, such as 5m");
    rule->span = span;
    return true;
}

static uint64_t about_files(const struct policy *policy)
{
    return policy->about[ABOUT_READ] | policy->about[ABOUT_WRITE] | policy->about[ABOUT_EXEC];
}

// Rules whose `what` is a kind of flow, which can be recorded or not.
static uint64_t about_flows(const struct policy *policy)
{
    return about_files(policy) | policy->about[ABOUT_CONNECT] | policy->about[ABOUT_ANYTHING];
}

uint64_t about_outcomes(const struct policy *policy)
{
    uint64_t rules = 0;
    for (enum about about = ABOUT_REFUSED_READ; about <= ABOUT_FAILED_SIGN_IN; about++)
        rules |= policy->about[about];
    return rules;
}

// Returns the rules that decide about files if all of them are alerts about changes, and otherwise none.
static uint64_t mere_alerts_about_changes(const struct policy *policy)
{
    uint64_t deciding = about_files(policy) & policy->deciding;
    uint64_t alerts = policy->then[THEN_ALERT] & ~policy->about[ABOUT_READ] & ~policy->about[ABOUT_EXEC];
    return deciding & ~alerts ? 0 : deciding;
}

static bool check_fit(struct rule_reader *reader, const yaml_node_t *values[], enum then then)
{
    struct document *document = reader->document;
    const struct policy *policy = &reader->rules->policy;
    for (enum field field = FIELD_ERRNO; field < FIELDS; field++) {
        enum then owner = field == FIELD_FOR ? THEN_ESCALATE : THEN_DENY;
        if (values[field] && then != owner)
            return refuse(document, values[field], "%s goes only with then: %s", fields[field], thens[owner]);
    }
    if (then == THEN_DENY && !values[FIELD_WHAT])
        return refuse(document, values[FIELD_THEN], "deny needs a what");
    if (then == THEN_DENY && reader->rule & about_outcomes(policy))
        return refuse(document, values[FIELD_THEN], "a refusal or a sign-in is over before a rule could deny it");
    if (then == THEN_IGNORE && !(reader->rule & about_flows(policy)))
        return refuse(document, values[FIELD_THEN], "ignore takes file, connect or no what");
    if (then == THEN_MEASURE && !(reader->rule & about_files(policy)))
        return refuse(document, values[FIELD_THEN], "measure takes a what with file");
    return true;
}

bool read_rule(struct rule_reader *reader, const yaml_node_t *node)
{
    struct rules *rules = reader->rules;
    struct policy *policy = &rules->policy;
    const yaml_node_t *values[LENGTH(fields)];
    if (rules->rule_count == MAX_RULES)
        return refuse(reader->document, node, "there are more than %d rules", MAX_RULES);
    reader->rule = 1ULL << rules->rule_count;
    struct rule *rule = &policy->rules[rules->rule_count++];
    if (!read_fields(reader, node, "a rule", fields, values))
        return false;
    if (!values[FIELD_NAME] || !values[FIELD_THEN])
        return refuse(reader->document, node, "a rule needs a name and a then");
    if (!read_name(reader, values[FIELD_NAME], rule) || !read_who(reader, values[FIELD_WHO]))
        return false;
    if (!values[FIELD_WHAT])
        policy->about[ABOUT_ANYTHING] |= reader->rule;
    else if (!read_what(reader, values[FIELD_WHAT]))
        return false;

    int then = find_name(thens, THENS, value_of(values[FIELD_THEN]));
    if (then < 0)
        return refuse(reader->document, values[FIELD_THEN],
                      "then must be record, ignore, alert, escalate, deny or measure");
    policy->then[then] |= reader->rule;
    // A list of known code is rarely complete at first, so that rule reports until it is told otherwise.
    bool enforceable = !(reader->rule & policy->about[ABOUT_UNKNOWN_CODE]);
    if (values[FIELD_ENFORCE] && !parse_truth(value_of(values[FIELD_ENFORCE]), &enforceable))
        return refuse(reader->document, values[FIELD_ENFORCE], "enforce must be true or false");
    rules->enforceable |= enforceable ? reader->rule : 0;
    return check_fit(reader, values, then) && read_errno(reader, values[FIELD_ERRNO], rule) &&
           read_span(reader, values[FIELD_FOR], rule);
}

bool rules_have_key(const char *key)
{
    return find_name(keys, KEYS, key) >= 0;
}

bool rules_read_key(struct rules *rules, struct document *document, const yaml_node_t *key, const yaml_node_t *value)
{
    static const struct unit percent[] = {{"%", 1}, {}};
    struct rule_reader reader = {rules, document};
    const char *text = value_of(value);
    int which = find_name(keys, KEYS, value_of(key));
    if (which < 0)
        return refuse(document, key, "rules have no key called %.80s", value_of(key));
    if (rules->keys_given >> which & 1)
        return refuse(document, key, "%s is set twice", keys[which]);
    rules->keys_given |= 1 << which;

    if (which == KEY_LEVEL) {
        int level = find_name(level_names, LEVELS, text);
        rules->policy.level = level;
        return level >= 0 || refuse(document, value, "level must be vital, standard or full");
    }
    if (which == KEY_ENFORCE)
        return parse_truth(text, &rules->enforce) || refuse(document, value, "enforce must be true or false");
    if (which == KEY_CPU_BUDGET)
        return (parse_amount(text, percent, &rules->cpu_percent) && rules->cpu_percent >= 1 &&
                rules->cpu_percent <= 100) ||
               refuse(document, value, "cpu_budget must be from 1%% to 100%%");
    if (text_of(value) && !*text)
        return true;
    for (size_t i = 0; i < count_items(value); i++)
        if (!read_rule(&reader, item_of(document, value, i)))
            return false;
    return true;
}

static int by_precedence(const void *first, const void *second)
{
    const struct range *one = first;
    const struct range *other = second;
    int longer = memcmp(&other->mask, &one->mask, sizeof one->mask);
    if (longer || !one->except != !other->except)
        return longer ? longer : !one->except - !other->except;
    return (one->within > other->within) - (one->within < other->within);
}

static void set_version(struct rules *rules, crypto_hash_sha256_state *state)
{
    uint8_t digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256_final(state, digest);
    sodium_bin2hex(rules->version, sizeof rules->version, digest, VERSION_DIGITS / 2);
}

// The file may hold passwords, so the version is a digest of what the rules mean, and not of the text.
static void derive_version(struct rules *rules)
{
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    crypto_hash_sha256_update(&state, (const uint8_t *)&rules->policy, sizeof rules->policy);
    crypto_hash_sha256_update(&state, (const uint8_t *)&rules->cpu_percent, sizeof rules->cpu_percent);
    crypto_hash_sha256_update(&state, buffer_bytes(&rules->hashes).data, rules->hashes.size);
    EACH (struct named, named, &rules->named) {
        crypto_hash_sha256_update(&state, (const uint8_t *)named->text, strlen(named->text) + 1);
        crypto_hash_sha256_update(&state, (const uint8_t *)&named->mark, sizeof named->mark);
    }
    EACH (struct known_list, list, &rules->lists)
        crypto_hash_sha256_update(&state, (const uint8_t *)list->path, strlen(list->path) + 1);
    EACH (struct account_name, account, &rules->accounts)
        crypto_hash_sha256_update(&state, (const uint8_t *)account->name, strlen(account->name) + 1);
    set_version(rules, &state);
}

void rules_finish(struct rules *rules)
{
    static const enum outcome outcomes[THENS] = {[THEN_RECORD] = OUTCOME_RECORDED,
                                                 [THEN_ALERT] = OUTCOME_ALERT,
                                                 [THEN_ESCALATE] = OUTCOME_ESCALATED,
                                                 [THEN_DENY] = OUTCOME_WOULD_DENY};
    struct policy *policy = &rules->policy;
    const __u64 *then = policy->then;
    policy->enforced = rules->enforce ? then[THEN_DENY] & rules->enforceable : 0;
    policy->deciding |=
        then[THEN_DENY] | then[THEN_ALERT] | then[THEN_ESCALATE] | (then[THEN_RECORD] & ~about_flows(policy));
    policy->observed = about_outcomes(policy) | mere_alerts_about_changes(policy);
    for (size_t index = 0; index < rules->rule_count; index++)
        for (enum then kind = 0; kind < THENS; kind++)
            if (then[kind] >> index & 1)
                policy->rules[index].outcome = policy->enforced >> index & 1 ? OUTCOME_DENIED : outcomes[kind];
    qsort(policy->ranges, policy->range_count, sizeof *policy->ranges, by_precedence);
    derive_version(rules);
}

bool rules_are_needed(const struct rules *rules)
{
    return rules->rule_count || rules->policy.level != LEVEL_FULL || rules->cpu_percent;
}

static bool read_root(void *context, const yaml_node_t *root)
{
    struct rule_reader *reader = context;
    struct document *document = reader->document;
    if (root->type != YAML_MAPPING_NODE)
        return refuse(document, root, "the file must hold `key: value` lines");
    for (yaml_node_pair_t *pair = root->data.mapping.pairs.start; pair < root->data.mapping.pairs.top; pair++)
        if (!rules_read_key(reader->rules, document, node_at(document, pair->key), node_at(document, pair->value)))
            return false;
    return true;
}

static struct rules *parse_prepared(struct bytes text, const char *name)
{
    struct document document = {.name = name};
    struct rule_reader reader = {rules_new(), &document};
    yaml_parser_t input;
    check_alloc(yaml_parser_initialize(&input) ? &input : NULL);
    yaml_parser_set_input_string(&input, text.data, text.size);
    bool good = document_read(&document, &input, read_root, &reader);
    yaml_parser_delete(&input);
    if (!good) {
        rules_free(reader.rules);
        return NULL;
    }
    rules_finish(reader.rules);
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    crypto_hash_sha256_update(&state, text.data, text.size);
    set_version(reader.rules, &state);
    return reader.rules;
}

struct rules *rules_parse(struct bytes raw, const char *name)
{
    struct buffer text = {};
    struct rules *rules = rule_text_prepare(raw, name, &text) ? parse_prepared(buffer_bytes(&text), name) : NULL;
    buffer_free(&text);
    return rules;
}
