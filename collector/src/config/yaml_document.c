#include "config/yaml_document.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <strings.h>

bool document_read(struct document *document, yaml_parser_t *input, bool (*read)(void *, const yaml_node_t *),
                   void *context)
{
    for (bool good = true, more = true; more;) {
        if (!yaml_parser_load(input, &document->yaml)) {
            if (input->error == YAML_READER_ERROR)
                return log_error("%s: byte %zu: %s", document->name, input->problem_offset, input->problem);
            return log_error("%s:%zu: %s", document->name, input->problem_mark.line + 1, input->problem);
        }
        const yaml_node_t *root = yaml_document_get_root_node(&document->yaml);
        more = root;
        good = !root || read(context, root);
        yaml_document_delete(&document->yaml);
        if (!good)
            return false;
    }
    return true;
}

const yaml_node_t *node_at(struct document *document, int index)
{
    return yaml_document_get_node(&document->yaml, index);
}

const char *origin_of(struct document *document, const yaml_node_t *node)
{
    snprintf(document->origin, sizeof document->origin, "%s:%zu", document->name, node->start_mark.line + 1);
    return document->origin;
}

bool refuse(struct document *document, const yaml_node_t *node, const char *format, ...)
{
    char problem[ORIGIN_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    return log_error("%s: %s", origin_of(document, node), problem);
}

const char *text_of(const yaml_node_t *node)
{
    if (node->type != YAML_SCALAR_NODE)
        return NULL;
    const char *text = (const char *)node->data.scalar.value;
    if (strlen(text) != node->data.scalar.length)
        return NULL;
    bool null = node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && (!strcmp(text, "~") || !strcmp(text, "null"));
    return null ? "" : text;
}

size_t count_items(const yaml_node_t *node)
{
    return node->type == YAML_SEQUENCE_NODE ? node->data.sequence.items.top - node->data.sequence.items.start : 1;
}

const yaml_node_t *item_of(struct document *document, const yaml_node_t *node, size_t index)
{
    return node->type == YAML_SEQUENCE_NODE ? node_at(document, node->data.sequence.items.start[index]) : node;
}

bool parse_amount(const char *value, const struct unit *units, uint64_t *amount)
{
    char *suffix = NULL;
    errno = 0;
    uint64_t number = strtoull(value, &suffix, 10);
    suffix += *suffix == ' ' && suffix[1];
    for (; isdigit((unsigned char)*value) && !errno && units->suffix; units++)
        if (strcasecmp(suffix, units->suffix) == 0)
            return !__builtin_mul_overflow(number, units->scale, amount);
    return false;
}

bool parse_number(const char *value, uint64_t least, uint64_t most, uint64_t *number)
{
    static const struct unit units[] = {{"", 1}, {}};
    return parse_amount(value, units, number) && *number >= least && *number <= most;
}

bool parse_truth(const char *value, bool *truth)
{
    *truth = strcasecmp(value, "true") == 0 || strcasecmp(value, "yes") == 0;
    return *truth || strcasecmp(value, "false") == 0 || strcasecmp(value, "no") == 0;
}
