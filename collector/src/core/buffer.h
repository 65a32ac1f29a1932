// A growing array of bytes, and MessagePack packers that write to it.
#pragma once

#include <msgpack/pack_define.h>
#include <stdlib.h>
#include <string.h>

#include "core/support.h"

struct buffer {
    uint8_t *data;
    size_t size, capacity;
};

__attribute__((cold, noinline)) struct buffer buffer_grown(uint8_t *data, size_t size, size_t more);

// The buffer's address goes no further, so a local one can live in registers.
static inline __attribute__((always_inline)) void buffer_grow(struct buffer *buffer, size_t more)
{
    struct buffer grown = buffer_grown(buffer->data, buffer->size, more);
    buffer->data = grown.data;
    buffer->capacity = grown.capacity;
}

// The free end of a buffer, for at most `most` bytes. With a constant `most`, the compiler drops the checks for room.
static inline __attribute__((always_inline)) struct buffer buffer_tail(struct buffer *buffer, size_t most)
{
    if (most >= buffer->capacity - buffer->size)
        buffer_grow(buffer, most);
    return (struct buffer){buffer->data + buffer->size, 0, most + 1};
}

static inline __attribute__((always_inline)) int buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    if (size >= buffer->capacity - buffer->size)
        buffer_grow(buffer, size);
    size_t at = buffer->size;
    buffer->size = at + size;
    memcpy(buffer->data + at, data, size);
    return 0;
}

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){buffer->data ? buffer->data : (const uint8_t *)"", buffer->size};
}

static inline void buffer_add(struct buffer *buffer, struct bytes bytes)
{
    buffer_append(buffer, bytes.data, bytes.size);
}

static inline void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){};
}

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

enum { LONGEST_HEAD = 5 }; // of a string or a byte string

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

// A short text. Copying a fixed size is quicker than finding a length.
struct word {
    char text[15];
    uint8_t size;
};

#define WORD(text) {{text}, sizeof(text) - 1}

// Packs a text of under 256 bytes into a tail, which must have room for its head and all `capacity` bytes.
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

// Returns the buffer, for the value. A map holds at most 255 entries.
static inline __attribute__((always_inline)) struct buffer *put(struct map map, const char *key)
{
    map.buffer->data[map.count_at]++;
    pack_text(map.buffer, key);
    return map.buffer;
}

// Goes through a buffer that holds an array.
// NOLINTBEGIN(bugprone-macro-parentheses): it declares a name
#define EACH(type, item, buffer)                                                                                       \
    for (type *item = (type *)buffer_bytes(buffer).data; item < (type *)(buffer_bytes(buffer).data + (buffer)->size);  \
         item++)
// NOLINTEND(bugprone-macro-parentheses)
