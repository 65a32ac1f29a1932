#include "config/config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    // glibc's regcomp, which is not ours to test, can take minutes over a counted repeat.
    if (!size || memmem(data, size, "mask", strlen("mask")))
        return -1;
    FILE *file = check_alloc(fmemopen((void *)data, size, "r"));
    struct config config;
    config_init(&config);
    if (config_read(&config, file, "fuzz"))
        config_is_consistent(&config);
    config_free(&config);
    fclose(file);
    return 0;
}
