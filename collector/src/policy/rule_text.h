// Prepares the text of a rule document for parsing, in the same way as the server does.
#pragma once

#include "core/buffer.h"

// Appends the document to `text` as UTF-8, with no byte-order mark and with Unix line ends. Returns false, after
// logging why, unless it is one YAML document within the limits on size and nesting.
bool rule_text_prepare(struct bytes raw, const char *name, struct buffer *text);
