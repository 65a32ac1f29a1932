#include "masking/secret_forms.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "masking/shell_words.h"

enum { MAX_SCRIPT_DEPTH = 6, PREVIOUS_WORDS = 3, MAX_GROUPS = 16, MATCH_LIMIT = 1000000 };

#define WHITE_SPACE " \t\n\r\f\v"
#define SHELL_SYNTAX WHITE_SPACE ";&|<>()$`\"'"

enum column { PROGRAM, AFTER, UNLESS_AFTER, PIPED_TO, SECRET, COLUMNS };

// A row with no SECRET says which words are scripts.
static const struct {
    bool ignore_case;
    const char *expressions[COLUMNS];
} rows[] = {
#include "secret_forms.inc"
};

struct secret_finder {
    pcre2_code *patterns[LENGTH(rows)][COLUMNS];
    pcre2_match_context *limits;
    pcre2_match_data *match;
};

// The words of one command, as spans of a text in which single spaces join them.
struct command {
    const uint8_t *text;
    const struct span *words;
    size_t count;
    struct bytes piped_to;
};

static pcre2_code *compile(size_t row, enum column column)
{
    static const char *const frames[COLUMNS][2] = {
        [PROGRAM] = {"^(?:", ")\\z"},
        [AFTER] = {"(?:^|[ /])(?:", ")\\z"},
        [UNLESS_AFTER] = {"(?:^|[ /])(?:", ")\\z"},
        [PIPED_TO] = {"", ""},
        [SECRET] = {"", ""},
    };
    char *expression = xasprintf("%s%s%s", frames[column][0], rows[row].expressions[column], frames[column][1]);
    pcre2_code *pattern =
        pcre2_compile((PCRE2_SPTR)expression, PCRE2_ZERO_TERMINATED,
                      PCRE2_DOTALL | (rows[row].ignore_case ? PCRE2_CASELESS : 0), &(int){0}, &(size_t){0}, NULL);
    free(expression);
    pcre2_jit_compile(check_alloc(pattern), PCRE2_JIT_COMPLETE);
    return pattern;
}

struct secret_finder *secret_finder_open(void)
{
    struct secret_finder *finder = check_alloc(calloc(1, sizeof *finder));
    for (size_t row = 0; row < LENGTH(rows); row++)
        for (enum column column = 0; column < COLUMNS; column++)
            finder->patterns[row][column] = rows[row].expressions[column] ? compile(row, column) : NULL;
    finder->match = check_alloc(pcre2_match_data_create(MAX_GROUPS, NULL));
    finder->limits = check_alloc(pcre2_match_context_create(NULL));
    pcre2_set_match_limit(finder->limits, MATCH_LIMIT);
    return finder;
}

void secret_finder_free(struct secret_finder *finder)
{
    if (!finder)
        return;
    for (size_t row = 0; row < LENGTH(rows); row++)
        for (enum column column = 0; column < COLUMNS; column++)
            pcre2_code_free(finder->patterns[row][column]);
    pcre2_match_data_free(finder->match);
    pcre2_match_context_free(finder->limits);
    free(finder);
}

static bool search(struct secret_finder *finder, const pcre2_code *pattern, struct bytes text, size_t from)
{
    return pcre2_match(pattern, text.data, text.size, from, 0, finder->match, finder->limits) >= 0;
}

// Returns the words from `first` up to `end`, joined by spaces.
static struct bytes words_of(const struct command *command, size_t first, size_t end)
{
    if (first == end)
        return bytes_of("");
    size_t start = command->words[first].start;
    return (struct bytes){command->text + start, command->words[end - 1].end - start};
}

static bool holds_any(struct bytes text, const char *letters)
{
    for (size_t i = 0; i < text.size; i++)
        if (strchr(letters, text.data[i]))
            return true;
    return false;
}

static struct bytes base_name(struct bytes path)
{
    const uint8_t *slash = memrchr(path.data, '/', path.size);
    return slash ? (struct bytes){slash + 1, path.data + path.size - slash - 1} : path;
}

// Returns the index of the first word to which the row's `program` and `piped_to` let it apply.
static size_t first_candidate(struct secret_finder *finder, pcre2_code *const row[], const struct command *command)
{
    size_t first = 0;
    while (row[PROGRAM] && first < command->count) {
        first++;
        if (first == command->count || search(finder, row[PROGRAM], base_name(words_of(command, first - 1, first)), 0))
            break;
    }
    bool piped = first < command->count && (!row[PIPED_TO] || search(finder, row[PIPED_TO], command->piped_to, 0));
    return piped ? first : command->count;
}

static bool follows_as_needed(struct secret_finder *finder, pcre2_code *const row[], const struct command *command,
                              size_t index)
{
    struct bytes previous = words_of(command, index > PREVIOUS_WORDS ? index - PREVIOUS_WORDS : 0, index);
    return !row[AFTER] || (search(finder, row[AFTER], previous, 0) &&
                           !(row[UNLESS_AFTER] && search(finder, row[UNLESS_AFTER], previous, 0)));
}

static void mark_matches(struct secret_finder *finder, const pcre2_code *pattern, struct bytes word, bool *secret)
{
    const size_t *found = pcre2_get_ovector_pointer(finder->match);
    for (size_t from = 0; from < word.size && search(finder, pattern, word, from);) {
        uint32_t groups = 0;
        pcre2_pattern_info(pattern, PCRE2_INFO_CAPTURECOUNT, &groups);
        const size_t *last_group = found + ((size_t)2 * groups);
        for (size_t i = last_group[0]; i < last_group[1]; i++)
            secret[i] = true;
        from = found[1] > from ? found[1] : from + 1;
    }
}

static void mark_script(struct secret_finder *finder, struct bytes source, int depth, bool *secret);

// `secret` runs parallel to the command's text. The rows for scripts come first in the table.
// NOLINTNEXTLINE(misc-no-recursion): no deeper than MAX_SCRIPT_DEPTH
static void mark_command(struct secret_finder *finder, const struct command *command, int depth, bool *secret)
{
    bool *is_script = check_alloc(calloc(command->count + 1, sizeof *is_script));
    for (size_t row = 0; row < LENGTH(rows); row++) {
        pcre2_code *const *patterns = finder->patterns[row];
        for (size_t index = first_candidate(finder, patterns, command); index < command->count; index++) {
            struct bytes word = words_of(command, index, index + 1);
            if (is_script[index] || !follows_as_needed(finder, patterns, command, index))
                continue;
            if (patterns[SECRET])
                mark_matches(finder, patterns[SECRET], word, secret + command->words[index].start);
            else
                is_script[index] = holds_any(word, SHELL_SYNTAX);
        }
    }
    for (size_t index = 0; index < command->count; index++) {
        struct bytes word = words_of(command, index, index + 1);
        if (is_script[index] || holds_any(word, WHITE_SPACE))
            mark_script(finder, word, depth + 1, secret + command->words[index].start);
    }
    free(is_script);
}

static struct command command_in(const struct script *script, const struct shell_command *part)
{
    const struct span *words = (const struct span *)buffer_bytes(&script->words).data;
    return (struct command){script->text.data, words + part->first_word, part->word_count, bytes_of("")};
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than MAX_SCRIPT_DEPTH
static void mark_script(struct secret_finder *finder, struct bytes source, int depth, bool *secret)
{
    if (depth > MAX_SCRIPT_DEPTH)
        return;
    struct script script = script_split(source);
    bool *in_text = check_alloc(calloc(script.text.size + 1, sizeof *in_text));
    EACH (struct shell_command, part, &script.commands) {
        struct command command = command_in(&script, part);
        if (part->piped) {
            struct command next = command_in(&script, part + 1);
            command.piped_to = words_of(&next, 0, next.count);
        }
        if (command.count)
            mark_command(finder, &command, depth, in_text);
    }
    const bool *marked = in_text;
    EACH (struct span, spelling, &script.sources)
        if (*marked++)
            memset(secret + spelling->start, true, spelling->end - spelling->start);
    EACH (struct span, inside, &script.substitutions)
        mark_script(finder, (struct bytes){source.data + inside->start, inside->end - inside->start}, depth + 1,
                    secret + inside->start);
    free(in_text);
    script_free(&script);
}

void secret_finder_mark(struct secret_finder *finder, struct bytes arguments, const char *line, bool *secret)
{
    struct buffer words = {};
    for (struct span word = {}; word.start < arguments.size; word.start = word.end + 1) {
        word.end = word.start + strnlen((const char *)arguments.data + word.start, arguments.size - word.start);
        buffer_append(&words, &word, sizeof word);
    }
    struct command command = {(const uint8_t *)line, (const struct span *)words.data, words.size / sizeof(struct span),
                              bytes_of("")};
    mark_command(finder, &command, 0, secret);
    buffer_free(&words);
}
