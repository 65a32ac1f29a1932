// The keys that sign frames: one for each period of stream time, and none for a period that has passed.
//
// They are the leaves of a tree. Each key above them certifies its children when it is made, and is erased at once.
// The children's secrets come from a one-way chain, so a later one can be derived and an earlier one cannot.
#pragma once

#include <sodium.h>

#include "output/stream.h"

// A period lasts 17 s, and four digits number all periods until the year 2116.
enum { PERIOD_SHIFT = 34, KEY_LEVELS = 4, DIGIT_BITS = 7, CHILDREN = 1 << DIGIT_BITS };

struct certificate {
    uint8_t key[crypto_sign_PUBLICKEYBYTES];
    uint8_t signature[crypto_sign_BYTES];
};

// All that a verifier needs to get from the host's key to the key of one period.
struct key_path {
    uint32_t period;
    uint8_t host_key[crypto_sign_PUBLICKEYBYTES];
    struct certificate certificates[KEY_LEVELS];
};

struct keys;

// Makes the host's key on first use. Says what is wrong before it returns null.
struct keys *keys_open(const char *folder, const uint8_t host[ID_SIZE], uint64_t time);
void keys_free(struct keys *keys);

// Moves on to the period of `time`, in memory and on disk. Keys never move back.
void keys_advance(struct keys *keys, uint64_t time);

struct key_path keys_path(const struct keys *keys);

void keys_sign(struct keys *keys, struct bytes message, uint8_t signature[crypto_sign_BYTES]);
