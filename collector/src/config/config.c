#include "config/config.h"

#include <ctype.h>
#include <errno.h>
#include <sched.h>
#include <strings.h>

#include "events/text.h"
#include "monitor/subscription.h"

#define ENVIRONMENT_PREFIX "BACKTRAIL_COLLECTOR_"
#define DAY (24 * (3600 * SECOND))

enum { KEY_SIZE = 128, MAX_TEXT = 4096 };

// Returns what is wrong with the value, or null.
typedef const char *parser(void *field, const char *value);

struct setting {
    const char *key;
    parser *parse;
    size_t offset;
    const char *default_value;
};

static bool parse_size(const char *value, uint64_t *size)
{
    static const struct unit units[] = {{"", 1}, {"KiB", KIB}, {"MiB", MIB}, {"GiB", KIB * MIB}, {}};
    return parse_amount(value, units, size);
}

static const char *parse_ring_size(void *field, const char *value)
{
    uint64_t *size = field;
    bool fits = parse_size(value, size) && *size >= 64 * KIB && *size <= KIB * MIB && !(*size & (*size - 1));
    return fits ? NULL : "must be a power of two from 64KiB to 1GiB, such as 8MiB";
}

static const char *parse_spool_size(void *field, const char *value)
{
    uint64_t *size = field;
    return parse_size(value, size) && *size >= MIB ? NULL : "must be a size of 1MiB or more, such as 512MiB or 2GiB";
}

static const char *parse_file_count(void *field, const char *value)
{
    return parse_number(value, KIB, MIB, field) ? NULL : "must be a number from 1024 to 1048576";
}

static const char *parse_interval(void *field, const char *value)
{
    static const struct unit units[] = {{"ms", MILLISECOND}, {"s", SECOND}, {}};
    uint64_t *interval = field;
    bool fits = parse_amount(value, units, interval) && *interval >= 100 * MILLISECOND && *interval <= 60 * SECOND;
    return fits ? NULL : "must be a time from 100ms to 60s";
}

static const char *parse_age(void *field, const char *value)
{
    static const struct unit units[] = {{"s", SECOND}, {"m", 60 * SECOND}, {"h", 3600 * SECOND}, {"d", DAY}, {}};
    uint64_t *age = field;
    return parse_amount(value, units, age) && *age >= SECOND && *age <= 3650 * DAY
               ? NULL
               : "must be a time from 1s to 3650d, such as 12h or 30d";
}

static const char *parse_priority(void *field, const char *value)
{
    return parse_number(value, 0, 99, field) ? NULL : "must be a real-time priority from 1 to 99, or 0 for none";
}

static const char *parse_cpu(void *field, const char *value)
{
    uint64_t *cpu = field;
    *cpu = 0;
    if (*value && !parse_number(value, 0, CPU_SETSIZE - 1, cpu))
        return "must be the number of a CPU";
    *cpu += *value != 0;
    return NULL;
}

static const char *parse_flag(void *field, const char *value)
{
    return parse_truth(value, field) ? NULL : "must be true or false";
}

// An empty text unsets the setting.
static const char *parse_text(void *field, const char *value)
{
    char **text = field;
    if (strlen(value) > MAX_TEXT)
        return "is longer than 4096 bytes";
    free(*text);
    *text = *value ? check_alloc(strdup(value)) : NULL;
    return NULL;
}

static const char *parse_needed_text(void *field, const char *value)
{
    return *value ? parse_text(field, value) : "must not be empty";
}

static const char *parse_ascii(void *field, const char *value)
{
    for (const char *letter = value; *letter; letter++)
        if (!isprint((unsigned char)*letter))
            return "must be printable ASCII";
    return parse_text(field, value);
}

static const char *parse_cgroup(void *field, const char *value)
{
    size_t length = strlen(value);
    if (length && (value[0] != '/' || value[length - 1] == '/' || strstr(value, "//") || length > MUTED_CGROUP_LIMIT))
        return "must be a path as /proc/PID/cgroup shows it, such as /system.slice/backup.service, of at most 128 "
               "bytes";
    return parse_ascii(field, value);
}

static const char *parse_mechanism(void *field, const char *value)
{
    static const char *const known[] = {"", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"};
    for (size_t i = 0; i < LENGTH(known); i++)
        if (strcasecmp(value, known[i]) == 0)
            return parse_text(field, known[i]);
    return "must be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512";
}

static const char *parse_mask(void *field, const char *value)
{
    static char problem[256];
    struct masks *masks = field;
    if (!*value)
        return NULL;
    if (masks->count == MAX_MASKS)
        return "holds more than 32 patterns";
    regex_t *pattern = &masks->patterns[masks->count];
    int error = regcomp(pattern, value, REG_EXTENDED | REG_ICASE);
    if (!error) {
        masks->count++;
        return NULL;
    }
    size_t size = snprintf(problem, sizeof problem, "holds a bad pattern: ");
    regerror(error, pattern, problem + size, sizeof problem - size);
    return problem;
}

static const char *parse_key(void *field, const char *value)
{
    struct public_key *key = field;
    size_t size = 0;
    key->given = *value;
    bool fits = sodium_hex2bin(key->bytes, sizeof key->bytes, value, strlen(value), NULL, &size, NULL) == 0;
    return !*value || (fits && size == sizeof key->bytes) ? NULL : "must be a public key of 64 hex digits";
}

// An empty text empties the list.
static bool add_to_list(void *field, const char *value, bool (*fits)(const char *))
{
    char **list = field;
    char *copy = check_alloc(strdup(value));
    bool good = *value || !parse_text(field, value);
    for (char *rest = copy, *item; good && (item = strtok_r(NULL, ", ", &rest));) {
        char *longer = xasprintf("%s%s%s", *list ? *list : "", *list ? "," : "", item);
        good = fits(item) && !parse_text(field, longer);
        free(longer);
    }
    free(copy);
    return good;
}

static const char *parse_groups(void *field, const char *value)
{
    return add_to_list(field, value, is_plain_name) ? NULL
                                                    : "must be names of letters, digits, dots, dashes or underscores";
}

static bool is_uid(const char *text)
{
    return parse_number(text, 0, UINT32_MAX - 1, &(uint64_t){0}) && (text[0] != '0' || !text[1]);
}

static const char *parse_users(void *field, const char *value)
{
    return add_to_list(field, value, is_uid) ? NULL : "must be the users' numbers";
}

static const char *parse_events(void *field, const char *value)
{
    uint64_t *events = field;
    char *copy = check_alloc(strdup(value));
    char *name = NULL;
    *events = *value ? *events : 0;
    for (char *rest = copy; (name = strtok_r(NULL, ", ", &rest)) && monitored_event(name);)
        *events |= monitored_event(name);
    bool good = !name;
    free(copy);
    return good ? NULL : "must be names of events, such as exec and open";
}

static const char *parse_socket(void *field, const char *value)
{
    return strlen(value) < UNIX_ADDRESS_SIZE ? parse_text(field, value) : "must be a path of under 108 bytes";
}

static const char *parse_data_size(void *field, const char *value)
{
    return parse_number(value, 0, MONITOR_DATA_LIMIT, field) ? NULL : "must be a number from 0 to 4096";
}

static const char *parse_monitor_count(void *field, const char *value)
{
    return parse_number(value, 1, MAX_MONITORS, field) ? NULL : "must be a number from 1 to 32";
}

static bool takes_list(const struct setting *setting)
{
    return setting->parse == parse_groups || setting->parse == parse_users || setting->parse == parse_events;
}

static const struct setting settings[] = {
#define SETTING(key, parse, field, default_value, meaning) {key, parse, offsetof(struct config, field), default_value},
#include "config/settings.h"
#undef SETTING
};

static void *field_of(struct config *config, const struct setting *setting)
{
    return (char *)config + setting->offset;
}

static const struct setting *find_setting(const char *key)
{
    for (size_t i = 0; i < LENGTH(settings); i++)
        if (strcmp(settings[i].key, key) == 0)
            return &settings[i];
    return NULL;
}

static bool is_section(const char *key)
{
    for (size_t i = 0; i < LENGTH(settings); i++)
        if (strncmp(settings[i].key, key, strlen(key)) == 0 && settings[i].key[strlen(key)] == '.')
            return true;
    return false;
}

void config_init(struct config *config)
{
    *config = (struct config){.rules = rules_new()};
    for (size_t i = 0; i < LENGTH(settings); i++)
        if (settings[i].default_value)
            settings[i].parse(field_of(config, &settings[i]), settings[i].default_value);
}

void config_free(struct config *config)
{
    for (size_t i = 0; i < LENGTH(settings); i++) {
        parser *parse = settings[i].parse;
        if (parse == parse_text || parse == parse_needed_text || parse == parse_ascii || parse == parse_cgroup ||
            parse == parse_mechanism || parse == parse_groups || parse == parse_users || parse == parse_socket)
            parse_text(field_of(config, &settings[i]), "");
    }
    rules_free(config->rules);
    masks_free(&config->masks);
}

bool config_set(struct config *config, const char *key, const char *value, const char *origin)
{
    const struct setting *setting = find_setting(key);
    const char *problem = setting->parse(field_of(config, setting), value);
    return !problem || log_error("%s: %s %s", origin, key, problem);
}

struct reader {
    struct config *config;
    struct document document;
    bool given[LENGTH(settings)];
};

static bool read_scalar(struct reader *reader, const char *key, const yaml_node_t *node)
{
    if (!text_of(node))
        return log_error("%s: %s takes a single value", origin_of(&reader->document, node), key);
    return config_set(reader->config, key, text_of(node), origin_of(&reader->document, node));
}

static bool read_setting(struct reader *reader, const struct setting *setting, const yaml_node_t *node)
{
    if (reader->given[setting - settings])
        return log_error("%s: %s is set twice", origin_of(&reader->document, node), setting->key);
    reader->given[setting - settings] = true;
    if (node->type != YAML_SEQUENCE_NODE || (setting->parse != parse_mask && !takes_list(setting)))
        return read_scalar(reader, setting->key, node);
    // It would mean no limit, which is the opposite of what it says.
    if (takes_list(setting) && setting->parse != parse_groups && !count_items(node))
        return refuse(&reader->document, node, "%s must not be empty", setting->key);
    for (yaml_node_item_t *item = node->data.sequence.items.start; item < node->data.sequence.items.top; item++)
        if (!read_scalar(reader, setting->key, node_at(&reader->document, *item)))
            return false;
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than the keys in `settings`
static bool read_section(struct reader *reader, const char *section, const yaml_node_t *node)
{
    if (text_of(node) && !*text_of(node))
        return true;
    if (node->type != YAML_MAPPING_NODE)
        return log_error("%s: %s must hold `key: value` lines", origin_of(&reader->document, node),
                         *section ? section : "the file");
    for (yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top; pair++) {
        const yaml_node_t *name = node_at(&reader->document, pair->key);
        const yaml_node_t *value = node_at(&reader->document, pair->value);
        char key[KEY_SIZE];
        snprintf(key, sizeof key, "%s%s%s", section, *section ? "." : "", text_of(name) ? text_of(name) : "?");
        if (rules_have_key(key)) {
            if (!rules_read_key(reader->config->rules, &reader->document, name, value))
                return false;
            continue;
        }
        const struct setting *setting = find_setting(key);
        if (!setting && !is_section(key))
            return log_error("%s: there is no setting called %s", origin_of(&reader->document, name), key);
        if (!(setting ? read_setting(reader, setting, value) : read_section(reader, key, value)))
            return false;
    }
    return true;
}

static bool read_root(void *reader, const yaml_node_t *root)
{
    return read_section(reader, "", root);
}

bool config_read(struct config *config, FILE *file, const char *name)
{
    struct reader reader = {.config = config, .document.name = name};
    yaml_parser_t yaml;
    check_alloc(yaml_parser_initialize(&yaml) ? &yaml : NULL);
    yaml_parser_set_input_file(&yaml, file);
    bool good = document_read(&reader.document, &yaml, read_root, &reader);
    yaml_parser_delete(&yaml);
    return good;
}

bool config_read_file(struct config *config, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return log_error("cannot read %s: %s", path, strerror(errno));
    config->file = path;
    bool good = config_read(config, file, path);
    fclose(file);
    return good;
}

struct rules *config_take_rules(struct config *config)
{
    struct rules *rules = config->rules;
    config->rules = NULL;
    rules_finish(rules);
    return rules;
}

bool config_read_environment(struct config *config)
{
    for (size_t i = 0; i < LENGTH(settings); i++) {
        char variable[KEY_SIZE];
        snprintf(variable, sizeof variable, ENVIRONMENT_PREFIX "%s", settings[i].key);
        for (char *letter = variable; *letter; letter++)
            *letter = (char)(*letter == '.' ? '_' : toupper((unsigned char)*letter));
        const char *value = getenv(variable);
        if (value && takes_list(&settings[i]))
            settings[i].parse(field_of(config, &settings[i]), "");
        if (value && !config_set(config, settings[i].key, value, variable))
            return false;
    }
    return true;
}

bool config_is_consistent(const struct config *config)
{
    const struct kafka_config *kafka = &config->kafka;
    if (!kafka->mechanism != !kafka->username || !kafka->mechanism != !kafka->password)
        return log_error("kafka.sasl needs all of mechanism, username and password");
    if (config->control.groups && !config->control.key.given)
        return log_error("control.groups needs control.key, which says whose rules to take");
    if (!kafka->certificate_file != !kafka->key_file)
        return log_error("kafka.tls needs both certificate_file and key_file, or neither");
    if (!kafka->tls && (kafka->ca_file || kafka->certificate_file))
        return log_error("kafka.tls names files, but kafka.tls.enabled is not true");
    return true;
}
