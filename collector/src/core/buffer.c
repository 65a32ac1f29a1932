#include "core/buffer.h"

struct buffer buffer_grown(uint8_t *data, size_t size, size_t more)
{
    const size_t least = 64;
    size_t capacity = (2 * (size + more)) + least;
    return (struct buffer){check_alloc(realloc(data, capacity)), size, capacity};
}
