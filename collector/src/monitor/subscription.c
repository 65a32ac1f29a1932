#include "monitor/subscription.h"

#include <inttypes.h>

#include "output/batch.h"
#include "policy/compiler.h"

enum { SHARE = 16, DEFAULT_DATA_SIZE = 256, MAX_PID = 1 << 22 };

enum key { KEY_PID, KEY_RULES, KEY_EVENTS, KEY_FIELDS, KEY_DATA, KEY_DELIVERY, KEY_WHEN_BEHIND };

static const char *const keys[] = {"pid", "rules", "events", "fields", "data", "delivery", "when_behind", NULL};

struct compilation {
    struct rule_reader reader;
    struct request *request;
    const struct monitors_config *config;
    size_t index;
    bool done;
};

uint64_t monitored_event(const char *name)
{
    for (enum op op = 0; op < OPS; op++)
        if (strcmp(op_name(op), name) == 0)
            return MONITORED_EVENTS & 1ULL << op;
    return 0;
}

static bool read_event(struct rule_reader *reader, const yaml_node_t *node, const char *text, void *events)
{
    *(uint64_t *)events |= monitored_event(text);
    return monitored_event(text) || refuse(reader->document, node, "there is no event called %.80s", text);
}

static bool read_field(struct rule_reader *reader, const yaml_node_t *node, const char *text, void *fields)
{
    static const char *const names[WANTS] = {"time", "pid", "thread", "rule", "path", "detail", "size", "data"};
    int field = find_name(names, WANTS, text);
    if (field < 0)
        return refuse(reader->document, node, "there is no field called %.80s", text);
    *(uint64_t *)fields |= 1 << field;
    return true;
}

// The first of `choices` is the default. Returns the index of the one that was chosen, or -1.
static int read_choice(struct rule_reader *reader, const yaml_node_t *node, const char *const choices[], size_t count,
                       const char *problem)
{
    int choice = node ? find_name(choices, count, text_of(node) ? text_of(node) : "") : 0;
    if (choice < 0)
        refuse(reader->document, node, "%s", problem);
    return choice;
}

static bool read_delivery(struct compilation *compilation, const yaml_node_t *values[], struct monitor *monitor)
{
    enum { LOSE, REFUSE, WAIT };
    static const char *const deliveries[] = {"buffered", "immediate"};
    static const char *const behaviours[] = {"lose", "refuse", "wait"};
    struct rule_reader *reader = &compilation->reader;
    struct request *request = compilation->request;
    int delivery = read_choice(reader, values[KEY_DELIVERY], deliveries, LENGTH(deliveries),
                               "delivery must be buffered or immediate");
    int behind = read_choice(reader, values[KEY_WHEN_BEHIND], behaviours, LENGTH(behaviours),
                             "when_behind must be lose, refuse or wait");
    if (delivery < 0 || behind < 0)
        return false;
    request->immediate = delivery;
    request->pauses = behind == WAIT;
    monitor->refuses = behind == REFUSE;
    if (behind != LOSE && !compilation->config->refusing)
        return log_error("this host does not let monitors refuse or pause operations");
    // Otherwise it could pause the process that reads its output.
    return !request->pauses || request->root || log_error("when_behind: wait needs a pid or a command");
}

static bool read_number(struct rule_reader *reader, const yaml_node_t *values[], enum key key, uint64_t least,
                        uint64_t *number)
{
    const yaml_node_t *node = values[key];
    return !node || (text_of(node) && parse_number(text_of(node), least, MAX_PID, number)) ||
           refuse(reader->document, node, "%s must be a number from %" PRIu64 " to %d", keys[key], least, MAX_PID);
}

static bool read_options(struct compilation *compilation, const yaml_node_t *values[], struct monitor *monitor)
{
    struct rule_reader *reader = &compilation->reader;
    struct request *request = compilation->request;
    const struct monitors_config *config = compilation->config;
    request->events = values[KEY_EVENTS] ? 0 : MONITORED_EVENTS;
    request->fields = values[KEY_FIELDS] ? 0 : 1 << WANT_TIME | 1 << WANT_PID | 1 << WANT_PATH | 1 << WANT_DETAIL;
    request->max_data = DEFAULT_DATA_SIZE;
    if (!read_number(reader, values, KEY_PID, 1, &request->root) ||
        !read_number(reader, values, KEY_DATA, 0, &request->max_data) ||
        (values[KEY_EVENTS] && !read_values(reader, values[KEY_EVENTS], "events", read_event, &request->events)) ||
        (values[KEY_FIELDS] && !read_values(reader, values[KEY_FIELDS], "fields", read_field, &request->fields)) ||
        !read_delivery(compilation, values, monitor))
        return false;
    request->events &= config->events ? config->events : MONITORED_EVENTS;
    if (!request->events)
        return log_error("this host lets monitors see none of those events");
    uint64_t most = request->fields >> WANT_DATA & 1 ? config->data : 0;
    request->max_data = request->max_data < most ? request->max_data : most;
    return true;
}

// A rule with no `what` is about all that a monitor can be told.
static void widen(struct policy *policy, uint64_t rules)
{
    static const enum about kinds[] = {ABOUT_READ, ABOUT_WRITE, ABOUT_EXEC, ABOUT_LISTEN, ABOUT_CONNECT, ABOUT_SIGNAL};
    for (size_t i = 0; i < LENGTH(kinds); i++)
        policy->about[kinds[i]] |= rules;
    for (size_t signal = 0; signal < SIGNALS; signal++)
        policy->by_signal[signal] |= rules;
    policy->everywhere |= rules;
    policy->any_port |= rules;
    policy->any_target |= rules;
}

static bool read_rules(struct rule_reader *reader, const yaml_node_t *list)
{
    struct rules *rules = reader->rules;
    struct policy *policy = &rules->policy;
    size_t count = list ? count_items(list) : 1;
    if (!count || count > MAX_MONITOR_RULES)
        return refuse(reader->document, list, "a monitor has 1 to %d rules", MAX_MONITOR_RULES);
    if (rules->rule_count + count > MAX_RULES)
        return log_error("this host's monitors have no room for more rules");
    if (!list) {
        reader->rule = 1ULL << rules->rule_count;
        strcpy(policy->rules[rules->rule_count++].name, "all");
        policy->about[ABOUT_ANYTHING] |= reader->rule;
        return read_who(reader, NULL);
    }
    // Each monitor gets a share of the tables, so that one cannot fill them.
    size_t values = rules->value_count;
    size_t paths = rules->path_count;
    size_t ranges = policy->range_count;
    size_t ancestors = rules->ancestor_count;
    for (size_t i = 0; i < count; i++) {
        const yaml_node_t *node = item_of(reader->document, list, i);
        if (!read_rule(reader, node))
            return false;
        if (!(policy->then[THEN_RECORD] & reader->rule) || policy->about[ABOUT_UNKNOWN_CODE] || about_outcomes(policy))
            return refuse(reader->document, node,
                          "a monitor's rule takes then: record, and no unknown_code, refused or sign_in");
    }
    return (rules->value_count - values <= SHARE && rules->path_count - paths <= SHARE &&
            policy->range_count - ranges <= SHARE && rules->ancestor_count - ancestors <= 2) ||
           refuse(reader->document, list,
                  "a monitor has at most %d each of values under who, paths, and networks and ports, and 2 of child_of",
                  SHARE);
}

static bool read_request(void *context, const yaml_node_t *root)
{
    struct compilation *compilation = context;
    struct rule_reader *reader = &compilation->reader;
    struct request *request = compilation->request;
    struct policy *policy = &reader->rules->policy;
    struct monitor *monitor = &policy->monitors[compilation->index];
    const yaml_node_t *values[LENGTH(keys)];
    uint16_t others = policy->first_test;
    if (compilation->done)
        return log_error("a request is one document");
    if (!read_fields(reader, root, "a request", keys, values) || !read_options(compilation, values, monitor) ||
        !read_rules(reader, values[KEY_RULES]) ||
        !confine_to_tree(reader, root, others, request->root, request->unseen, request->unseen_count))
        return false;
    if (!request->sees_all)
        confine_to_user(reader, others, request->uid, request->gid);

    for (size_t rule = reader->first_rule; rule < reader->rules->rule_count; rule++) {
        monitor->rules |= 1ULL << rule;
        policy->rules[rule].monitor = compilation->index;
        struct rule_name *name = &request->rule_names[rule - reader->first_rule];
        name->size = stpcpy(name->text, policy->rules[rule].name) - name->text;
    }
    widen(policy, monitor->rules & policy->about[ABOUT_ANYTHING]);
    policy->deciding |= monitor->rules;
    policy->with_data |= request->max_data || request->fields >> WANT_SIZE & 1 ? monitor->rules : 0;
    for (enum op op = 0; op < OPS; op++)
        policy->by_op[op] |= request->events >> op & 1 ? monitor->rules : 0;
    *monitor = (struct monitor){monitor->rules,
                                request->uid,
                                request->gid,
                                compilation->config->buffer,
                                request->max_data,
                                reader->first_rule,
                                request->fields >> WANT_TIME & 1,
                                request->fields >> WANT_PATH & 1,
                                request->immediate,
                                monitor->refuses,
                                request->pauses,
                                request->sees_all,
                                request->root != 0};
    return compilation->done = true;
}

// The daemon looks the paths up with its own rights, so none may lead through a folder and out again.
static bool has_plain_paths(const struct rules *rules)
{
    EACH (struct named, named, &rules->named)
        for (const char *dots = named->text; (dots = strstr(dots, "/..")); dots++)
            if (dots[3] == '/' || !dots[3])
                return log_error("%.80s must not go through ..", named->text);
    return true;
}

bool request_compile(struct request *request, const struct monitors_config *config, struct rules *rules, size_t index)
{
    struct document document = {.name = "request"};
    struct compilation compilation = {{rules, &document, .first_rule = rules->rule_count}, request, config, index};
    yaml_parser_t input;
    check_alloc(yaml_parser_initialize(&input) ? &input : NULL);
    yaml_parser_set_input_string(&input, (const uint8_t *)request->text, strlen(request->text));
    rules->untrusted = true;
    bool good = document_read(&document, &input, read_request, &compilation) &&
                (compilation.done || log_error("the request is empty; send {} for the defaults")) &&
                has_plain_paths(rules);
    yaml_parser_delete(&input);
    return good;
}
