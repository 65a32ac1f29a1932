// Chains and signs the frames of one run, as docs/reference/stream.md defines.
#pragma once

#include "seal/keys.h"

enum { DIGEST_SIZE = crypto_generichash_BYTES, SEAL_SIZE = sizeof(struct key_path) + DIGEST_SIZE + crypto_sign_BYTES };

// Says what is wrong before it returns null. Times are stream time.
struct seal *seal_open(const char *state_folder, const uint8_t host[ID_SIZE], uint64_t time);
void seal_free(struct seal *seal);

// Appends the seal to a frame that is otherwise complete but for its checksum.
// A frame that could not be delivered leaves the chain when its sequence number is used again.
void seal_frame(struct seal *seal, struct buffer *frame, uint64_t sequence, uint64_t until);
