#include "events/arguments.h"

enum { MAX_GROUPS = 16 };

static void mark_matches(const regex_t *pattern, const char *line, size_t size, bool *secret)
{
    size_t group = pattern->re_nsub < MAX_GROUPS ? pattern->re_nsub : 0;
    for (regoff_t at = 0; (size_t)at < size;) {
        regmatch_t found[MAX_GROUPS] = {{at, (regoff_t)size}};
        if (regexec(pattern, line, group + 1, found, REG_STARTEND) != 0)
            return;
        for (regoff_t i = found[group].rm_so; i < found[group].rm_eo; i++)
            secret[i] = true;
        at = found[0].rm_eo > at ? found[0].rm_eo : at + 1;
    }
}

static void mask(struct buffer *masked, struct bytes arguments, const struct masks *masks)
{
    char *line = check_alloc(calloc(arguments.size + 1, 1));
    bool *secret = check_alloc(calloc(arguments.size + 1, sizeof *secret));
    for (size_t i = 0; i < arguments.size; i++)
        line[i] = (char)(arguments.data[i] ? arguments.data[i] : ' ');
    for (size_t i = 0; i < masks->count; i++)
        mark_matches(&masks->patterns[i], line, arguments.size, secret);

    // A secret that begins an argument or follows "=" is hidden to the argument's end, spaces and all.
    bool hiding = false;
    for (size_t i = 0; i < arguments.size; i++) {
        bool whole_value = hiding && arguments.data[i];
        if (!arguments.data[i] || !(secret[i] || whole_value)) {
            buffer_append(masked, &arguments.data[i], 1);
            hiding = false;
        } else if (!hiding && (i == 0 || !secret[i - 1] || !arguments.data[i - 1])) {
            buffer_add(masked, bytes_of("***"));
            hiding = i == 0 || !arguments.data[i - 1] || arguments.data[i - 1] == '=';
        }
    }
    free(secret);
    free(line);
}

static size_t argument_length(struct bytes arguments, size_t at)
{
    return strnlen((const char *)arguments.data + at, arguments.size - at);
}

static void pack_split(struct buffer *out, struct bytes arguments)
{
    size_t count = 0;
    for (size_t at = 0; at < arguments.size; at += argument_length(arguments, at) + 1)
        count++;
    pack_array(out, count);
    for (size_t at = 0, length = 0; at < arguments.size; at += length + 1) {
        length = argument_length(arguments, at);
        pack_bytes(out, (struct bytes){arguments.data + at, length});
    }
}

void pack_arguments(struct buffer *out, struct bytes arguments, const struct masks *masks)
{
    if (!masks->count) {
        pack_split(out, arguments);
        return;
    }
    struct buffer masked = {};
    mask(&masked, arguments, masks);
    pack_split(out, buffer_bytes(&masked));
    buffer_free(&masked);
}
