#include "policy/rules.h"

// The kernel follows a test to a lower one, and so comes to an end.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rules *rules = rules_parse((struct bytes){data, size}, "fuzz");
    for (size_t i = 1; rules && i <= rules->test_count; i++)
        if (rules->policy.tests[i].pass >= i || rules->policy.tests[i].fail >= i)
            abort();
    rules_free(rules);
    return 0;
}
