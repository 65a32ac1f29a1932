// Splits a script into commands and words, and remembers where each literal character came from.
// It must split as graph/backtrail_graph/masking/words.py does, which is on purpose less than a shell's grammar.
#pragma once

#include "core/buffer.h"

struct span {
    size_t start, end;
};

struct shell_command {
    size_t first_word, word_count;
    bool piped; // its output goes to the next command
};

struct script {
    struct buffer text;          // the words without their quotes, each followed by a space
    struct buffer sources;       // for each byte of `text`, the span of the script that spells it, which may be empty
    struct buffer words;         // spans of `text`
    struct buffer commands;      // of `struct shell_command`
    struct buffer substitutions; // the spans of the script within $(...), <(...) and backticks
};

struct script script_split(struct bytes source);
void script_free(struct script *script);
