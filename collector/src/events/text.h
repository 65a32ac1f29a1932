// Turns the kernel's raw paths and strings into what the stream carries.
#pragma once

#include <arpa/inet.h>

#include "core/buffer.h"
#include "records.h"

// Takes the path that `info` describes off the front of `rest`, and spells it out in `path`.
// A path whose beginning is missing has no leading slash. Returns false if the bytes are no path.
bool take_path(struct bytes *rest, const struct path_info *info, struct buffer *path);

// Encodes an absolute path as the kernel's records do. It writes as many bytes as the path has.
void reverse_path(uint8_t *components, const char *path);

// Copies a string of at most `capacity` bytes, writing each byte that is not printable ASCII as \xNN.
// `out` needs room for four bytes for each, and a terminator.
void escape_text(char *out, const char *text, size_t capacity);

// Returns whether the text is a valid name for a rule or a group.
bool is_plain_name(const char *text);

// Whether `list`, which commas divide and which may be null, holds the name.
bool is_listed(const char *list, const char *name, size_t length);

void format_address(char text[INET6_ADDRSTRLEN], const union address *address);
