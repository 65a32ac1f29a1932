// Finds the well-known forms of secret in a command line. The forms are the server's, from
// graph/backtrail_graph/masking/forms.toml, whose header says how they apply.
#pragma once

#include "core/support.h"

struct secret_finder;

struct secret_finder *secret_finder_open(void);
void secret_finder_free(struct secret_finder *finder);

// `arguments` each end in a NUL, except perhaps the last, and `line` is the same with spaces for the NULs.
// Sets `secret[i]` for each byte that is literal text of a secret.
void secret_finder_mark(struct secret_finder *finder, struct bytes arguments, const char *line, bool *secret);
