#include "seal/signing.h"

#include <string.h>

void nonce_prepare(struct nonce *nonce)
{
    if (nonce->ready)
        return;
    crypto_core_ed25519_scalar_random(nonce->scalar);
    nonce->ready = crypto_scalarmult_ed25519_base_noclamp(nonce->point, nonce->scalar) == 0;
}

// RFC 8032, 5.1.6, from its fourth step on.
static void complete(uint8_t *signature, struct bytes message, const uint8_t *key, const struct nonce *nonce)
{
    uint8_t public_key[crypto_sign_PUBLICKEYBYTES];
    uint8_t hash[crypto_hash_sha512_BYTES];
    crypto_hash_sha512_state state;
    crypto_sign_ed25519_sk_to_pk(public_key, key);
    crypto_hash_sha512_init(&state);
    crypto_hash_sha512_update(&state, nonce->point, sizeof nonce->point);
    crypto_hash_sha512_update(&state, public_key, sizeof public_key);
    crypto_hash_sha512_update(&state, message.data, message.size);
    crypto_hash_sha512_final(&state, hash);

    uint8_t challenge[crypto_core_ed25519_SCALARBYTES];
    uint8_t secret[crypto_core_ed25519_SCALARBYTES];
    uint8_t product[crypto_core_ed25519_SCALARBYTES];
    crypto_core_ed25519_scalar_reduce(challenge, hash);
    // An X25519 secret key is just this scalar.
    crypto_sign_ed25519_sk_to_curve25519(secret, key);
    crypto_core_ed25519_scalar_mul(product, challenge, secret);
    memcpy(signature, nonce->point, sizeof nonce->point);
    crypto_core_ed25519_scalar_add(signature + sizeof nonce->point, nonce->scalar, product);
    sodium_memzero(secret, sizeof secret);
    sodium_memzero(product, sizeof product);
}

void sign(uint8_t signature[crypto_sign_BYTES], struct bytes message, const uint8_t key[crypto_sign_SECRETKEYBYTES],
          struct nonce *nonce)
{
    if (nonce->ready)
        complete(signature, message, key, nonce);
    else
        crypto_sign_detached(signature, NULL, message.data, message.size, key);
    sodium_memzero(nonce, sizeof *nonce);
}
