// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Tells programs by their names. Up to eight bytes of text are compared as one word.
#pragma once

#include "lib/kernel.h"

enum { WORD_SIZE = 8 };

#define WORD_OF(text) (*(const __u64 *)(const char[WORD_SIZE + 1]){text})
#define BITS_OF(text) (8 * (sizeof(text) - 1))
#define STARTS_WITH(word, text) ((word) << (64 - BITS_OF(text)) == WORD_OF(text) << (64 - BITS_OF(text)))
#define ENDS_WITH(word, text) ((word) >> (64 - BITS_OF(text)) == WORD_OF(text))

// Returns the first seven bytes of the file's name.
static __always_inline __u64 name_word_of(struct file *program)
{
    __u64 name = 0;
    bpf_probe_read_kernel_str(&name, sizeof name, program->f_path.dentry->d_name.name);
    return name;
}

static __always_inline bool is_shell(__u64 name)
{
    return name == WORD_OF("sh") || name == WORD_OF("ash") || name == WORD_OF("bash") || name == WORD_OF("dash") ||
           name == WORD_OF("ksh") || name == WORD_OF("zsh");
}

static __always_inline bool is_interpreter(__u64 name)
{
    return is_shell(name) || name == WORD_OF("node") || STARTS_WITH(name, "python") || STARTS_WITH(name, "perl") ||
           STARTS_WITH(name, "ruby") || STARTS_WITH(name, "php");
}
