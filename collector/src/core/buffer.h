// A growing array of bytes.
#pragma once

#include <stdlib.h>
#include <string.h>

#include "core/support.h"

struct buffer {
    uint8_t *data;
    size_t size, capacity;
};

__attribute__((cold, noinline)) struct buffer buffer_grown(uint8_t *data, size_t size, size_t more);

// Passes the fields by value, so that the compiler can keep a local buffer in registers.
static inline __attribute__((always_inline)) void buffer_grow(struct buffer *buffer, size_t more)
{
    struct buffer grown = buffer_grown(buffer->data, buffer->size, more);
    buffer->data = grown.data;
    buffer->capacity = grown.capacity;
}

// Reserves `most` bytes, and returns a view of the buffer's free end. With a constant `most`, the compiler drops the
// view's checks for room. The caller adds the view's size to the buffer's once it is filled.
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

static inline void buffer_copy(struct buffer *to, const struct buffer *from)
{
    to->size = 0;
    buffer_add(to, buffer_bytes(from));
}

static inline bool buffers_are_equal(const struct buffer *one, const struct buffer *other)
{
    return one->size == other->size && memcmp(buffer_bytes(one).data, buffer_bytes(other).data, one->size) == 0;
}

static inline void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){};
}

// Iterates over a buffer that holds an array.
// NOLINTBEGIN(bugprone-macro-parentheses): it declares a name
#define EACH(type, item, buffer)                                                                                       \
    for (type *item = (type *)buffer_bytes(buffer).data; item < (type *)(buffer_bytes(buffer).data + (buffer)->size);  \
         item++)
// NOLINTEND(bugprone-macro-parentheses)
