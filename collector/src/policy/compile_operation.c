// Compiles `what` into the policy's sets, ranges and marks.

#include <arpa/inet.h>

#include "policy/compiler.h"

enum { ADDRESS_BITS = 128, IPV4_BITS = 32, MAX_PORT = 65535 };

static bool is_any(const yaml_node_t *node)
{
    return text_of(node) && strcmp(text_of(node), "any") == 0;
}

static bool read_mode(struct rule_reader *reader, const yaml_node_t *node, const char *text, void *context)
{
    static const char *const names[MODE_KINDS] = {"setuid", "setgid", "world_writable"};
    int kind = find_name(names, MODE_KINDS, text);
    if (kind < 0)
        return refuse(reader->document, node, "set_mode takes setuid, setgid or world_writable, not %.80s", text);
    reader->rules->policy.by_mode[kind] |= reader->rule;
    return true;
}

static bool read_set_mode(struct rule_reader *reader, const yaml_node_t *node)
{
    return read_values(reader, node, "set_mode", read_mode, NULL);
}

// A rule on "/" marks no inode, because it must also cover containers and files that are in no folder.
static bool read_path(struct rule_reader *reader, const yaml_node_t *node, const char *text, void *excepted)
{
    struct rules *rules = reader->rules;
    if (!check_path(reader, node, text))
        return false;
    if (rules->path_count++ == MAX_PATHS)
        return refuse(reader->document, node, "the rules have more than %d paths", MAX_PATHS);
    bool root = !text[strspn(text, "/")];
    if (root && excepted)
        rules->policy.everywhere &= ~reader->rule;
    else if (root)
        rules->policy.everywhere |= reader->rule;
    else if (excepted)
        mark_for(rules, text)->except |= reader->rule;
    else
        mark_for(rules, text)->under |= reader->rule;
    return true;
}

static bool read_exceptions(struct rule_reader *reader, const yaml_node_t *list, value_reader *read)
{
    return !list || read_values(reader, list, "except", read, reader);
}

static bool read_exec_setuid(struct rule_reader *reader, const yaml_node_t *node)
{
    const yaml_node_t *except = NULL;
    reader->rules->policy.everywhere |= reader->rule;
    return is_any(node) || (read_fields(reader, node, "exec_setuid", (const char *[]){"except", NULL}, &except) &&
                            read_exceptions(reader, except, read_path));
}

static bool add_range(struct rule_reader *reader, const yaml_node_t *node, struct range range)
{
    struct policy *policy = &reader->rules->policy;
    if (policy->range_count == MAX_RANGES)
        return refuse(reader->document, node, "the rules have more than %d networks and ports", MAX_RANGES);
    policy->ranges[policy->range_count++] = range;
    return true;
}

static bool read_port(struct rule_reader *reader, const yaml_node_t *node, const char *text, void *context)
{
    uint64_t port = 0;
    if (!parse_number(text, 1, MAX_PORT, &port))
        return refuse(reader->document, node, "a port is a number from 1 to 65535, not %.80s", text);
    return add_range(reader, node, (struct range){.within = reader->rule, .port = port});
}

static bool read_ports(struct rule_reader *reader, const yaml_node_t *list, const char *subject)
{
    if (list && !is_any(list))
        return read_values(reader, list, subject, read_port, NULL);
    reader->rules->policy.any_port |= reader->rule;
    return true;
}

static bool read_listen(struct rule_reader *reader, const yaml_node_t *node)
{
    reader->rules->policy.everywhere |= reader->rule;
    return read_ports(reader, node, "listen");
}

static bool parse_network(const char *text, struct range *range)
{
    char address[INET6_ADDRSTRLEN];
    size_t length = strcspn(text, "/");
    snprintf(address, sizeof address, "%.*s", (int)length, text);
    bool ipv4 = inet_pton(AF_INET, address, &range->address.words[3]) == 1;
    if (ipv4)
        range->address.words[2] = htonl(0xffff);
    uint64_t most = ipv4 ? IPV4_BITS : ADDRESS_BITS;
    uint64_t prefix = most;
    if (length >= sizeof address || (!ipv4 && inet_pton(AF_INET6, address, &range->address) != 1) ||
        (text[length] && !parse_number(text + length + 1, 0, most, &prefix)))
        return false;
    for (size_t bit = 0; bit < prefix + ADDRESS_BITS - most; bit++)
        ((uint8_t *)&range->mask)[bit / 8] |= 0x80 >> bit % 8;
    return true;
}

static bool read_network(struct rule_reader *reader, const yaml_node_t *node, const char *text, void *excepted)
{
    struct range range = {.within = excepted ? 0 : reader->rule, .except = excepted ? reader->rule : 0};
    if (!parse_network(text, &range))
        return refuse(reader->document, node, "%.80s is no address or network, such as 192.0.2.0/24", text);
    if (range.address.halves[0] & ~range.mask.halves[0] || range.address.halves[1] & ~range.mask.halves[1])
        return refuse(reader->document, node, "%s has bits set beyond its prefix", text);
    return add_range(reader, node, range);
}

static bool read_connect(struct rule_reader *reader, const yaml_node_t *node)
{
    enum { TO, EXCEPT, PORTS, FIELDS };
    const yaml_node_t *fields[FIELDS] = {node};
    if (node->type == YAML_MAPPING_NODE &&
        !read_fields(reader, node, "connect", (const char *[]){"to", "except", "ports", NULL}, fields))
        return false;
    if (!fields[TO] || is_any(fields[TO]))
        reader->rules->policy.everywhere |= reader->rule;
    else if (!read_values(reader, fields[TO], "connect", read_network, NULL))
        return false;
    return read_exceptions(reader, fields[EXCEPT], read_network) && read_ports(reader, fields[PORTS], "ports");
}

static bool read_signal_name(struct rule_reader *reader, const yaml_node_t *node, const char *text, void *context)
{
    const char *name = strncmp(text, "SIG", strlen("SIG")) == 0 ? text + strlen("SIG") : text;
    uint64_t signal = 0;
    if (!parse_number(text, 1, SIGNALS, &signal))
        for (signal = SIGNALS; signal; signal--)
            if (sigabbrev_np((int)signal) && strcmp(sigabbrev_np((int)signal), strcmp(name, "IO") ? name : "POLL") == 0)
                break;
    if (!signal)
        return refuse(reader->document, node, "there is no signal called %.80s", text);
    reader->rules->policy.by_signal[signal - 1] |= reader->rule;
    return true;
}

static bool read_signal(struct rule_reader *reader, const yaml_node_t *node)
{
    enum { TO, NAMES, FIELDS };
    struct policy *policy = &reader->rules->policy;
    const yaml_node_t *fields[FIELDS] = {};
    if (!is_any(node) && !read_fields(reader, node, "signal", (const char *[]){"to", "signals", NULL}, fields))
        return false;
    if (!fields[TO] || is_any(fields[TO]))
        policy->any_target |= reader->rule;
    else if (text_of(fields[TO]) && strcmp(text_of(fields[TO]), "collector") != 0)
        return refuse(reader->document, fields[TO], "to must be collector, any or a who");
    else if (!text_of(fields[TO]) && !read_target(reader, fields[TO]))
        return false;
    if (fields[NAMES])
        return read_values(reader, fields[NAMES], "signals", read_signal_name, NULL);
    for (size_t signal = 0; signal < SIGNALS; signal++)
        policy->by_signal[signal] |= reader->rule;
    return true;
}

enum file_op { FILE_READ, FILE_WRITE, FILE_EXEC, FILE_OPS };
enum file_field { FILE_UNDER, FILE_EXCEPT, FILE_OPERATIONS, FILE_FIELDS };

static const char *const file_fields[] = {"under", "except", "ops", NULL};

static bool read_op(struct rule_reader *reader, const yaml_node_t *node, const char *text, void *by_op)
{
    static const char *const names[FILE_OPS] = {"read", "write", "exec"};
    int op = find_name(names, FILE_OPS, text);
    if (op < 0)
        return refuse(reader->document, node, "ops takes read, write or exec, not %.80s", text);
    ((__u64 *)by_op)[op] |= reader->rule;
    return true;
}

// `reading` is the kind for a read, which those for a write and an exec follow.
static bool read_file_fields(struct rule_reader *reader, const yaml_node_t *fields[], enum about reading)
{
    __u64 *by_op = &reader->rules->policy.about[reading];
    for (enum file_op op = 0; op < FILE_OPS && !fields[FILE_OPERATIONS]; op++)
        by_op[op] |= reader->rule;
    return (!fields[FILE_UNDER] || read_values(reader, fields[FILE_UNDER], "under", read_path, NULL)) &&
           read_exceptions(reader, fields[FILE_EXCEPT], read_path) &&
           (!fields[FILE_OPERATIONS] || read_values(reader, fields[FILE_OPERATIONS], "ops", read_op, by_op));
}

static bool read_file_rule(struct rule_reader *reader, const yaml_node_t *node)
{
    const yaml_node_t *fields[FILE_FIELDS];
    if (!read_fields(reader, node, "file", file_fields, fields))
        return false;
    if (!fields[FILE_UNDER])
        return refuse(reader->document, node, "file needs under: the files or folders that it is about");
    return read_file_fields(reader, fields, ABOUT_READ);
}

static bool read_refused(struct rule_reader *reader, const yaml_node_t *node)
{
    const yaml_node_t *fields[FILE_FIELDS] = {};
    if (!is_any(node) && !read_fields(reader, node, "refused", file_fields, fields))
        return false;
    reader->rules->policy.everywhere |= fields[FILE_UNDER] ? 0 : reader->rule;
    return read_file_fields(reader, fields, ABOUT_REFUSED_READ);
}

static bool read_sign_in(struct rule_reader *reader, const yaml_node_t *node)
{
    enum { ANY, SUCCEEDED, FAILED, CHOICES };
    static const char *const names[CHOICES] = {"any", "succeeded", "failed"};
    int choice = find_name(names, CHOICES, text_of(node) ? text_of(node) : "");
    if (choice < 0)
        return refuse(reader->document, node, "sign_in must be any, succeeded or failed");
    reader->rules->policy.about[ABOUT_SIGN_IN] |= choice == FAILED ? 0 : reader->rule;
    reader->rules->policy.about[ABOUT_FAILED_SIGN_IN] |= choice == SUCCEEDED ? 0 : reader->rule;
    return true;
}

static bool read_list(struct rule_reader *reader, const yaml_node_t *node, const char *text, void *context)
{
    if (!check_path(reader, node, text))
        return false;
    struct known_list list = {check_alloc(strdup(text)), check_alloc(strdup(origin_of(reader->document, node))),
                              reader->rule};
    buffer_append(&reader->rules->lists, &list, sizeof list);
    return true;
}

static bool read_hash(struct rule_reader *reader, const yaml_node_t *node, const char *text, void *context)
{
    struct known_hash hash = {.rule = reader->rule};
    if (strlen(text) != 2 * SHA256_SIZE || !parse_hash(text, &hash.key))
        return refuse(reader->document, node, "sha256 takes 64 hex digits");
    buffer_append(&reader->rules->hashes, &hash, sizeof hash);
    return true;
}

static bool read_unknown_code(struct rule_reader *reader, const yaml_node_t *node)
{
    enum { LISTS, HASHES, EXCEPT, FIELDS };
    const yaml_node_t *fields[FIELDS];
    if (!read_fields(reader, node, "unknown_code", (const char *[]){"lists", "sha256", "except", NULL}, fields))
        return false;
    if (!fields[LISTS] && !fields[HASHES])
        return refuse(reader->document, node, "unknown_code needs lists or sha256, to say what is known");
    reader->rules->policy.everywhere |= reader->rule;
    return (!fields[LISTS] || read_values(reader, fields[LISTS], "lists", read_list, NULL)) &&
           (!fields[HASHES] || read_values(reader, fields[HASHES], "sha256", read_hash, NULL)) &&
           read_exceptions(reader, fields[EXCEPT], read_path);
}

bool read_what(struct rule_reader *reader, const yaml_node_t *what)
{
    static const char *const names[] = {"set_mode",     "exec_setuid", "listen",  "connect", "signal",
                                        "unknown_code", "file",        "refused", "sign_in", NULL};
    static bool (*const readers[])(struct rule_reader *, const yaml_node_t *) = {
        read_set_mode,     read_exec_setuid, read_listen,  read_connect, read_signal,
        read_unknown_code, read_file_rule,   read_refused, read_sign_in};
    const yaml_node_t *values[LENGTH(names)];
    if (!read_fields(reader, what, "what", names, values))
        return false;
    if (what->data.mapping.pairs.top - what->data.mapping.pairs.start != 1)
        return refuse(reader->document, what, "what takes one kind of operation; write a rule for each");
    size_t kind = 0;
    while (!values[kind])
        kind++;
    // They are listed in the order of `enum about`. The last three say themselves what they are about.
    if (ABOUT_SET_MODE + kind <= ABOUT_UNKNOWN_CODE)
        reader->rules->policy.about[ABOUT_SET_MODE + kind] |= reader->rule;
    return readers[kind](reader, values[kind]);
}
