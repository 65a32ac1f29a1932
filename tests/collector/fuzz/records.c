// The input is records, each after two bytes of length.

#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct harness harness;
    harness_open(&harness, 0);
    for (uint16_t length = 0; size > sizeof length; data += length, size -= length) {
        memcpy(&length, data, sizeof length);
        data += sizeof length;
        size -= sizeof length;
        length = length < size ? length : size;
        // An allocation of the exact size, so that reading past the record is caught.
        void *record = memcpy(check_alloc(malloc(length)), data, length);
        translate(harness.translator, record, length);
        free(record);
    }
    flows_release(&harness.translator->flows, harness.stream, UINT64_MAX);
    processes_describe_all(&harness.translator->processes, harness.stream, SECOND);
    stream_cut(harness.stream, SECOND, true);
    harness_close(&harness);
    return 0;
}
