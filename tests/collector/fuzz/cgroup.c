#include <assert.h>

#include "events/containers.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct container found = container_of_cgroup((struct bytes){data, size});
    assert(!found.id[0] || memmem(data, size, found.id, CONTAINER_ID_LENGTH));
    assert(strspn(found.pod_uid, "0123456789abcdef-") == strlen(found.pod_uid));
    return 0;
}
