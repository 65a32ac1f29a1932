#include <assert.h>

#include "masking/arguments.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct masks masks = {.known_forms = true};
    if (!masks.count) {
        regcomp(&masks.patterns[masks.count++], "zzz", REG_EXTENDED);
        regcomp(&masks.patterns[masks.count++], "-p[= ]([^ ]*)|x", REG_EXTENDED);
    }
    struct buffer packed = {};
    pack_arguments(&packed, (struct bytes){data, size}, &masks);
    // A byte of length can itself be a z.
    assert(!memmem(packed.data, packed.size, "zzzzz", strlen("zzzzz")));
    buffer_free(&packed);
    return 0;
}
