// Compares the inlined packers with msgpack-c's ordinary ones, over seeded random values.

#include <msgpack/pack.h>

#include "unit.h"

enum { ROUNDS = 2000, MAX_TEXT_BITS = 17, PADDED_SIZE = 48 };

static int append_expected(void *buffer, const char *data, size_t size)
{
    return buffer_append(buffer, data, size);
}

// Returns a number of at most `bits` bits. Every width is as likely as any other, since each has its own encoding.
static uint64_t next_number(uint64_t *seed, unsigned bits)
{
    uint64_t width = 1 + (mix(++*seed, 1) % bits);
    return mix(*seed, 2) >> (64 - width);
}

static void pack_reference_string(msgpack_packer *reference, const char *text, size_t size)
{
    msgpack_pack_str(reference, size);
    msgpack_pack_str_body(reference, text, size);
}

static void pack_strings(struct buffer *actual, msgpack_packer *reference, uint64_t *seed)
{
    static char text[(1 << MAX_TEXT_BITS) + 1];
    size_t size = next_number(seed, MAX_TEXT_BITS);
    memset(text, (int)('a' + (*seed % 26)), size);
    text[size] = '\0';
    pack_text(actual, text);
    pack_reference_string(reference, text, size);
    pack_bytes(actual, bytes_of(text));
    msgpack_pack_bin(reference, size);
    msgpack_pack_bin_body(reference, text, size);

    struct word word = {.size = size % sizeof word};
    memcpy(word.text, text, word.size);
    struct buffer tail = buffer_tail(actual, (2 * LONGEST_HEAD) + sizeof word + PADDED_SIZE);
    pack_word(&tail, &word);
    pack_reference_string(reference, text, word.size);
    pack_padded(&tail, text, PADDED_SIZE, size % PADDED_SIZE);
    pack_reference_string(reference, text, size % PADDED_SIZE);
    actual->size += tail.size;
}

static void values_are_packed_as_msgpack_packs_them(void **state)
{
    uint64_t seed = 0;
    for (int round = 0; round < ROUNDS; round++) {
        struct buffer actual = {};
        struct buffer expected = {};
        msgpack_packer reference = {&expected, append_expected};
        pack_strings(&actual, &reference, &seed);
        uint64_t number = next_number(&seed, 64);
        pack_uint64(&actual, number);
        msgpack_pack_uint64(&reference, number);
        pack_int64(&actual, (int64_t)~number);
        msgpack_pack_int64(&reference, (int64_t)~number);
        pack_array(&actual, (uint32_t)number);
        msgpack_pack_array(&reference, (uint32_t)number);
        assert_holds(&actual, buffer_bytes(&expected));
        buffer_free(&actual);
        buffer_free(&expected);
    }
}

// From 16 entries on, msgpack-c uses the header of three bytes that `begin_map` always does.
static void a_map_counts_its_entries_while_its_buffer_moves(void **state)
{
    for (unsigned count = 16; count <= UINT8_MAX; count++) {
        struct buffer actual = {};
        struct buffer expected = {};
        msgpack_packer reference = {&expected, append_expected};
        struct map map = begin_map(&actual);
        msgpack_pack_map(&reference, count);
        for (unsigned entry = 0; entry < count; entry++) {
            pack_uint32(put(map, "key"), entry);
            pack_reference_string(&reference, "key", strlen("key"));
            msgpack_pack_uint32(&reference, entry);
        }
        assert_holds(&actual, buffer_bytes(&expected));
        buffer_free(&actual);
        buffer_free(&expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_packed_as_msgpack_packs_them),
        cmocka_unit_test(a_map_counts_its_entries_while_its_buffer_moves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
