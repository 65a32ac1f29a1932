#include "masking/arguments.h"

#include <sys/param.h>

#include "records.h"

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

// What a pattern finds at the start of an argument or after "=" is hidden to the argument's end, spaces and all.
static void extend_to_whole_values(struct bytes arguments, bool *secret)
{
    bool whole = false;
    for (size_t i = 0; i < arguments.size; i++) {
        bool begins_value = i == 0 || !arguments.data[i - 1] || (arguments.data[i - 1] == '=' && !secret[i - 1]);
        whole = arguments.data[i] && (whole || (secret[i] && begins_value));
        secret[i] = arguments.data[i] && (whole || secret[i]);
    }
}

// Returns whether there was a secret.
static bool mask(struct buffer *masked, struct bytes arguments, struct masks *masks)
{
    char *line = check_alloc(calloc(arguments.size + 1, 1));
    bool *secret = check_alloc(calloc(arguments.size + 1, sizeof *secret));
    for (size_t i = 0; i < arguments.size; i++)
        line[i] = (char)(arguments.data[i] ? arguments.data[i] : ' ');
    for (size_t i = 0; i < masks->count; i++)
        mark_matches(&masks->patterns[i], line, arguments.size, secret);
    extend_to_whole_values(arguments, secret);
    if (masks->known_forms) {
        masks->finder = masks->finder ? masks->finder : secret_finder_open();
        secret_finder_mark(masks->finder, arguments, line, secret);
    }

    bool found = memchr(secret, true, arguments.size);
    for (size_t i = 0; found && i < arguments.size; i++) {
        if (!secret[i])
            buffer_append(masked, &arguments.data[i], 1);
        else if (i == 0 || !secret[i - 1])
            buffer_add(masked, bytes_of("***"));
    }
    free(secret);
    free(line);
    return found;
}

static uint64_t hash_line(struct bytes arguments)
{
    uint64_t hash = mix(1, arguments.size);
    for (size_t at = 0; at < arguments.size; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, arguments.data + at, MIN(sizeof word, arguments.size - at));
        hash = mix(hash, word);
    }
    return hash;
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

void pack_arguments(struct buffer *out, struct bytes arguments, struct masks *masks)
{
    uint64_t hash = hash_line(arguments);
    uint64_t *clean = &masks->clean_lines[hash % CLEAN_LINES];
    struct buffer masked = {};
    if (*clean != hash && mask(&masked, arguments, masks)) {
        pack_split(out, buffer_bytes(&masked));
        buffer_free(&masked);
    } else {
        *clean = hash;
        pack_split(out, arguments);
    }
}

void masks_free(struct masks *masks)
{
    while (masks->count)
        regfree(&masks->patterns[--masks->count]);
    secret_finder_free(masks->finder);
    masks->finder = NULL;
}
