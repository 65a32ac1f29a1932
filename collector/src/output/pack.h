// Appends MessagePack values to a buffer. Packing is much of the daemon's work, so everything here is inlined.
// tests/collector/unit/test_pack.c checks that the bytes are those that msgpack-c's ordinary packer writes.
#pragma once

#include <msgpack/pack_define.h>

#include "core/buffer.h"

// msgpack-c's own packers call through a pointer for each value. Its template gives us the same ones, inlined.
#define msgpack_pack_inline_func(name) static inline __attribute__((always_inline)) int pack##name
#define msgpack_pack_inline_func_cint(name) static inline __attribute__((always_inline)) int pack##name
#define msgpack_pack_inline_func_fixint(name) static inline __attribute__((always_inline)) int pack_fix##name
#define msgpack_pack_user struct buffer *
#define msgpack_pack_append_buffer(buffer, data, size) return buffer_append(buffer, data, size)
#define msgpack_pack_ext pack_ext
#define msgpack_pack_ext_body pack_ext_body
#include <msgpack/timestamp.h>

#include <msgpack/pack_template.h>

enum { LONGEST_HEAD = 5 }; // the longest header of a string or a byte string

static inline __attribute__((always_inline)) void pack_text(struct buffer *buffer, const char *text)
{
    size_t size = strlen(text);
    struct buffer tail = buffer_tail(buffer, LONGEST_HEAD + size);
    pack_str(&tail, size);
    buffer_append(&tail, text, size);
    buffer->size += tail.size;
}

static inline __attribute__((always_inline)) void pack_bytes(struct buffer *buffer, struct bytes bytes)
{
    struct buffer tail = buffer_tail(buffer, LONGEST_HEAD + bytes.size);
    pack_bin(&tail, bytes.size);
    buffer->size += tail.size + bytes.size;
    memcpy(tail.data + tail.size, bytes.data, bytes.size);
}

// A short string with its length. Copying a fixed size is quicker than finding the length each time.
struct word {
    char text[15];
    uint8_t size;
};

#define WORD(text) {{text}, sizeof(text) - 1}

// Packs the first `size` bytes of `text` into a view from `buffer_tail`, which must have room for the header and
// all `capacity` bytes.
static inline __attribute__((always_inline)) void pack_padded(struct buffer *tail, const char *text, size_t capacity,
                                                              uint8_t size)
{
    size_t used = size < capacity ? size : capacity;
    pack_str(tail, used);
    memcpy(tail->data + tail->size, text, capacity);
    tail->size += used;
}

static inline __attribute__((always_inline)) void pack_word(struct buffer *tail, const struct word *word)
{
    pack_padded(tail, (const char *)word, sizeof *word, word->size % sizeof *word);
}

// A map whose entries are counted as they are added.
struct map {
    struct buffer *buffer;
    size_t count_at;
};

static inline struct map begin_map(struct buffer *buffer)
{
    const uint8_t empty_map16[] = {0xde, 0, 0};
    buffer_append(buffer, empty_map16, sizeof empty_map16);
    return (struct map){buffer, buffer->size - 1};
}

// Adds a key to the map, and returns the buffer to which its value must be appended. A map holds at most 255 entries.
static inline __attribute__((always_inline)) struct buffer *put(struct map map, const char *key)
{
    map.buffer->data[map.count_at]++;
    pack_text(map.buffer, key);
    return map.buffer;
}
