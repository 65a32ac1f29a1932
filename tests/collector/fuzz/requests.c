#include "monitor/subscription.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct monitors_config config = {.data = 256, .buffer = 64 * KIB, .refusing = true};
    struct request request = {check_alloc(strndup((const char *)data, size)), .unseen = {1}, .unseen_count = 1};
    struct rules *rules = rules_new();
    // Twice, as for two monitors. Neither may take the whole of a table.
    if (request_compile(&request, &config, rules, 0) && !request_compile(&request, &config, rules, 1))
        abort();
    rules_free(rules);
    free(request.text);
    return 0;
}
