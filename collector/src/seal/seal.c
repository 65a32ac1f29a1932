#include "seal/seal.h"

enum { CHECKSUM_OFFSET = FRAME_HEADER_SIZE - sizeof(uint32_t) };

struct seal {
    struct keys *keys;
    uint64_t sequence;
    uint8_t previous[DIGEST_SIZE], latest[DIGEST_SIZE];
};

struct seal *seal_open(const char *state_folder, const uint8_t host[ID_SIZE], uint64_t time)
{
    struct keys *keys = keys_open(state_folder, host, time);
    if (!keys)
        return NULL;
    struct seal *seal = check_alloc(calloc(1, sizeof *seal));
    seal->keys = keys;
    return seal;
}

void seal_free(struct seal *seal)
{
    if (seal)
        keys_free(seal->keys);
    free(seal);
}

static void digest_frame(uint8_t digest[DIGEST_SIZE], struct bytes frame)
{
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, DIGEST_SIZE);
    crypto_generichash_update(&state, frame.data, CHECKSUM_OFFSET);
    crypto_generichash_update(&state, frame.data + FRAME_HEADER_SIZE, frame.size - FRAME_HEADER_SIZE);
    crypto_generichash_final(&state, digest, DIGEST_SIZE);
}

void seal_frame(struct seal *seal, struct buffer *frame, uint64_t sequence, uint64_t until)
{
    if (sequence != seal->sequence)
        memcpy(seal->previous, seal->latest, DIGEST_SIZE);
    seal->sequence = sequence;

    keys_advance(seal->keys, until);
    struct key_path path = keys_path(seal->keys);
    buffer_append(frame, &path, sizeof path);
    buffer_append(frame, seal->previous, DIGEST_SIZE);

    uint8_t signature[crypto_sign_BYTES];
    digest_frame(seal->latest, buffer_bytes(frame));
    keys_sign(seal->keys, (struct bytes){seal->latest, DIGEST_SIZE}, signature);
    buffer_append(frame, signature, sizeof signature);
}
