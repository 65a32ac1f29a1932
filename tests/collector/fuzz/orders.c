#include "policy/control_message.h"

// The input is signed here, or none would get past the check.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t key[crypto_sign_PUBLICKEYBYTES];
    uint8_t secret[crypto_sign_SECRETKEYBYTES];
    crypto_sign_seed_keypair(key, secret, (uint8_t[crypto_sign_SEEDBYTES]){});
    uint8_t *message = check_alloc(malloc(size + crypto_sign_BYTES));
    crypto_sign(message, NULL, data, size, secret);
    struct control_message control_message;
    struct recipient recipient = {key, (const uint8_t *)"hhhhhhhhhhhhhhhh", "eu,web"};
    if (control_message_read(&control_message, (struct bytes){message, size + crypto_sign_BYTES}, &recipient) ==
        MESSAGE_FORGED)
        abort();
    free(message);
    return 0;
}
