#include "masking/shell_words.h"

#include <ctype.h>

struct splitter {
    struct bytes source;
    size_t at;
    size_t here_string; // where that of the current command begins, or 0
    struct script script;
};

// Returns the byte that lies so far ahead, or 0 beyond the end.
static char peek(const struct splitter *splitter, size_t ahead)
{
    return (char)(splitter->at + ahead < splitter->source.size ? splitter->source.data[splitter->at + ahead] : 0);
}

static bool is_one_of(char letter, const char *letters)
{
    return letter && strchr(letters, letter);
}

static bool opens_substitution(const struct splitter *splitter)
{
    return peek(splitter, 0) == '`' || (is_one_of(peek(splitter, 0), "$<>") && peek(splitter, 1) == '(');
}

// Each of these three returns the length of what begins here, or 0. One that is never closed runs to the end.
static size_t substitution_length(const struct splitter *splitter)
{
    bool backtick = peek(splitter, 0) == '`';
    size_t length = 1;
    for (int depth = 0; peek(splitter, length); length++) {
        char letter = peek(splitter, length);
        depth += (letter == '(') - (letter == ')');
        if (backtick ? letter == '`' : depth == 0)
            break;
    }
    return length + 1;
}

static size_t variable_length(const struct splitter *splitter)
{
    size_t length = 1;
    if (peek(splitter, 0) != '$')
        return 0;
    if (is_one_of(peek(splitter, 1), "-@*#?$!"))
        return 2;
    if (peek(splitter, 1) == '{') {
        while (peek(splitter, length) && peek(splitter, length) != '}')
            length++;
        return length + 1;
    }
    while (isalnum((unsigned char)peek(splitter, length)) || peek(splitter, length) == '_')
        length++;
    return length > 1 ? length : 0;
}

static size_t redirection_length(const struct splitter *splitter)
{
    bool both_outputs = peek(splitter, 0) == '&' && peek(splitter, 1) == '>';
    size_t length = both_outputs;
    while (is_one_of(peek(splitter, length), both_outputs ? ">" : "<>"))
        length++;
    return length + (length && !both_outputs && is_one_of(peek(splitter, length), "&|"));
}

static void add_to_text(struct script *script, char letter, struct span source)
{
    buffer_append(&script->text, &letter, 1);
    buffer_append(&script->sources, &source, sizeof source);
}

static void take_literal(struct splitter *splitter, size_t length)
{
    add_to_text(&splitter->script, peek(splitter, length - 1), (struct span){splitter->at, splitter->at + length});
    splitter->at += length;
}

// An expansion stands in its word as a "$" that has no source, so that it is never masked.
static void take_expansion(struct splitter *splitter, size_t length)
{
    add_to_text(&splitter->script, '$', (struct span){});
    splitter->at += length;
}

static void take_substitution(struct splitter *splitter)
{
    size_t length = substitution_length(splitter);
    struct span inside = {splitter->at + (peek(splitter, 0) == '`' ? 1 : 2), splitter->at + length - 1};
    buffer_append(&splitter->script.substitutions, &inside, sizeof inside);
    take_expansion(splitter, length);
}

static void read_word(struct splitter *splitter)
{
    for (char letter, quote = 0; (letter = peek(splitter, 0));) {
        bool expands = quote != '\'';
        if (letter == quote || (!quote && is_one_of(letter, "'\""))) {
            quote = (char)(quote ? 0 : letter);
            splitter->at++;
        } else if (expands && letter == '\\' && (quote ? is_one_of(peek(splitter, 1), "$`\"\\") : peek(splitter, 1))) {
            take_literal(splitter, 2);
        } else if (expands && opens_substitution(splitter) && !(quote && is_one_of(letter, "<>"))) {
            take_substitution(splitter);
        } else if (expands && variable_length(splitter)) {
            take_expansion(splitter, variable_length(splitter));
        } else if (!quote && is_one_of(letter, " \t\n;&|<>()")) {
            return;
        } else {
            take_literal(splitter, 1);
        }
    }
}

// The target of a redirection is no word of its command, and nor is the number of the descriptor.
static void take_word(struct splitter *splitter, struct shell_command *command, bool redirected)
{
    struct script *script = &splitter->script;
    struct span word = {script->text.size};
    read_word(splitter);
    word.end = script->text.size;
    bool is_descriptor =
        word.end == word.start + 1 && isdigit(script->text.data[word.start]) && is_one_of(peek(splitter, 0), "<>");
    if (redirected || is_descriptor) {
        script->text.size = word.start;
        script->sources.size = word.start * sizeof(struct span);
        return;
    }
    add_to_text(script, ' ', (struct span){});
    buffer_append(&script->words, &word, sizeof word);
    command->word_count++;
}

// A here-string becomes an `echo` of its word, which is piped to its command.
static void add_echo(struct splitter *splitter)
{
    struct script *script = &splitter->script;
    struct shell_command echo = {script->words.size / sizeof(struct span), 1, true};
    struct span program = {script->text.size, script->text.size + strlen("echo")};
    for (const char *letter = "echo "; *letter; letter++)
        add_to_text(script, *letter, (struct span){});
    buffer_append(&script->words, &program, sizeof program);

    size_t end = splitter->at;
    size_t substitutions = script->substitutions.size;
    splitter->at = splitter->here_string;
    take_word(splitter, &echo, false);
    buffer_append(&script->commands, &echo, sizeof echo);
    script->substitutions.size = substitutions;
    splitter->at = end;
    splitter->here_string = 0;
}

static void end_command(struct splitter *splitter, struct shell_command *command)
{
    if (splitter->here_string)
        add_echo(splitter);
    bool bar = peek(splitter, 0) == '|';
    command->piped = bar && peek(splitter, 1) != '|';
    splitter->at += bar && is_one_of(peek(splitter, 1), "|&") ? 2 : 1;
    buffer_append(&splitter->script.commands, command, sizeof *command);
    *command = (struct shell_command){splitter->script.words.size / sizeof(struct span)};
}

struct script script_split(struct bytes source)
{
    struct splitter splitter = {source};
    struct shell_command command = {};
    bool redirected = false;
    bool is_here_string = false;
    for (char letter; (letter = peek(&splitter, 0));) {
        if (is_one_of(letter, " \t")) {
            splitter.at++;
        } else if (letter == '\\' && peek(&splitter, 1) == '\n') {
            splitter.at += 2;
        } else if (!opens_substitution(&splitter) && redirection_length(&splitter)) {
            is_here_string = redirection_length(&splitter) == 3 && memcmp(source.data + splitter.at, "<<<", 3) == 0;
            splitter.at += redirection_length(&splitter);
            redirected = true;
        } else if (is_one_of(letter, ";&|()\n")) {
            end_command(&splitter, &command);
            redirected = false;
        } else {
            if (redirected && is_here_string)
                splitter.here_string = splitter.at;
            take_word(&splitter, &command, redirected);
            redirected = false;
        }
    }
    end_command(&splitter, &command);
    return splitter.script;
}

void script_free(struct script *script)
{
    buffer_free(&script->text);
    buffer_free(&script->sources);
    buffer_free(&script->words);
    buffer_free(&script->commands);
    buffer_free(&script->substitutions);
}
