#include "policy/rule_text.h"

#include <iconv.h>
#include <yaml.h>

#include "policy/rules.h"

enum { MAX_NESTING = 64 };

static bool has_prefix(struct bytes text, const char *prefix)
{
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

static size_t line_at(struct bytes text, size_t offset)
{
    size_t line = 1;
    for (size_t at = 0; at < offset && at < text.size; at++)
        line += text.data[at] == '\n';
    return line;
}

static void append_with_unix_line_ends(struct buffer *text, struct bytes utf8)
{
    static const char mark[] = "\xef\xbb\xbf";
    for (size_t at = has_prefix(utf8, mark) ? strlen(mark) : 0; at < utf8.size; at++)
        if (!has_prefix((struct bytes){utf8.data + at, utf8.size - at}, "\r\n"))
            buffer_append(text, utf8.data + at, 1);
}

static bool append_utf16(struct buffer *text, struct bytes raw, const char *name)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return log_error("%s: this system cannot convert UTF-16; save the file as UTF-8", name);
    size_t room = 2 * raw.size;
    uint8_t *utf8 = check_alloc(malloc(room));
    char *from = (char *)raw.data;
    char *to = (char *)utf8;
    bool whole = iconv(converter, &from, &raw.size, &to, &room) != (size_t)-1;
    append_with_unix_line_ends(text, (struct bytes){utf8, (uint8_t *)to - utf8});
    free(utf8);
    iconv_close(converter);
    return whole || log_error("%s:%zu: this is not UTF-16 text", name, line_at(buffer_bytes(text), text->size));
}

// The nesting is checked before the document is loaded, because libyaml's time grows with the square of it.
static bool check_structure(struct bytes text, const char *name)
{
    yaml_parser_t input;
    check_alloc(yaml_parser_initialize(&input) ? &input : NULL);
    yaml_parser_set_input_string(&input, text.data, text.size);
    const char *problem = NULL;
    size_t line = 1;
    size_t depth = 0;
    size_t documents = 0;
    for (yaml_event_type_t type = YAML_NO_EVENT; !problem && type != YAML_STREAM_END_EVENT;) {
        yaml_event_t event;
        if (!yaml_parser_parse(&input, &event)) {
            problem = input.problem ? input.problem : "out of memory";
            line = input.error == YAML_READER_ERROR ? line_at(text, input.problem_offset) : input.problem_mark.line + 1;
            break;
        }
        type = event.type;
        line = event.start_mark.line + 1;
        yaml_event_delete(&event);
        documents += type == YAML_DOCUMENT_START_EVENT;
        depth += type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT;
        depth -= type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT;
        if (documents > 1)
            problem = "there may be only one document";
        else if (depth > MAX_NESTING)
            problem = "this is nested too deeply";
    }
    yaml_parser_delete(&input);
    if (problem)
        return log_error("%s:%zu: %s", name, line, problem);
    return documents || log_error("%s:1: the rule document is empty; `level: full` alone records everything", name);
}

bool rule_text_prepare(struct bytes raw, const char *name, struct buffer *text)
{
    if (raw.size > MAX_RULES_SIZE)
        return log_error("%s: the rules are longer than %d bytes", name, MAX_RULES_SIZE);
    if (!has_prefix(raw, "\xff\xfe") && !has_prefix(raw, "\xfe\xff"))
        append_with_unix_line_ends(text, raw);
    else if (!append_utf16(text, raw, name))
        return false;
    if (text->size > MAX_RULES_SIZE)
        return log_error("%s: the rules are longer than %d bytes in UTF-8", name, MAX_RULES_SIZE);
    return check_structure(buffer_bytes(text), name);
}
