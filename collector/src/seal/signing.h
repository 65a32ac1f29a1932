// Ed25519 signatures. Nearly all the work of one does not depend on the message, and can be done beforehand.
#pragma once

#include <sodium.h>

#include "core/support.h"

// As secret as the key, and good for one signature.
struct nonce {
    bool ready;
    uint8_t scalar[crypto_core_ed25519_SCALARBYTES];
    uint8_t point[crypto_core_ed25519_BYTES];
};

void nonce_prepare(struct nonce *nonce);

// Uses the nonce up if it is ready. A verifier cannot tell whether it was.
void sign(uint8_t signature[crypto_sign_BYTES], struct bytes message, const uint8_t key[crypto_sign_SECRETKEYBYTES],
          struct nonce *nonce);
