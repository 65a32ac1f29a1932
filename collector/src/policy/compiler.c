#include "policy/compiler.h"

bool read_fields(struct rule_reader *reader, const yaml_node_t *map, const char *subject, const char *const names[],
                 const yaml_node_t *values[])
{
    struct document *document = reader->document;
    size_t count = 0;
    for (; names[count]; count++)
        values[count] = NULL;
    if (map->type != YAML_MAPPING_NODE)
        return refuse(document, map, "%s must hold `key: value` pairs", subject);
    for (yaml_node_pair_t *pair = map->data.mapping.pairs.start; pair < map->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = node_at(document, pair->key);
        const char *text = text_of(key) ? text_of(key) : "?";
        int index = find_name(names, count, text);
        if (index < 0)
            return refuse(document, key, "%s has no key called %s", subject, text);
        if (values[index])
            return refuse(document, key, "%s is set twice", text);
        values[index] = node_at(document, pair->value);
    }
    return true;
}

bool read_values(struct rule_reader *reader, const yaml_node_t *list, const char *subject, value_reader *read,
                 void *context)
{
    if (!count_items(list))
        return refuse(reader->document, list, "%s must not be empty", subject);
    for (size_t i = 0; i < count_items(list); i++) {
        const yaml_node_t *node = item_of(reader->document, list, i);
        const char *text = text_of(node);
        if (!text || !*text)
            return refuse(reader->document, node, "%s takes a value, or a list of values", subject);
        if (!read(reader, node, text, context))
            return false;
    }
    return true;
}

int find_name(const char *const names[], size_t count, const char *text)
{
    for (size_t i = 0; i < count; i++)
        if (names[i] && strcmp(names[i], text) == 0)
            return (int)i;
    return -1;
}

bool check_path(struct rule_reader *reader, const yaml_node_t *node, const char *text)
{
    if (strchr(text, '*'))
        return refuse(reader->document, node, "%.80s has a *, which is no pattern here; name the folder", text);
    if (strstr(text, ",/") || strstr(text, ";/") || strstr(text, " /"))
        return refuse(reader->document, node, "%.80s holds several paths; write them as a list", text);
    return (text[0] == '/' && strlen(text) < PATH_LIMIT) ||
           refuse(reader->document, node, "%.80s must be an absolute path of under 4096 bytes", text);
}

struct mark *mark_for(struct rules *rules, const char *text)
{
    EACH (struct named, named, &rules->named)
        if (strcmp(named->text, text) == 0)
            return &named->mark;
    buffer_append(&rules->named, &(struct named){check_alloc(strdup(text))}, sizeof(struct named));
    return &((struct named *)(rules->named.data + rules->named.size) - 1)->mark;
}
