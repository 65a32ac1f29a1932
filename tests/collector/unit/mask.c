// Masks command lines as the collector does by default, for test_masking.py. Each comes on standard input as a length
// of four bytes and the arguments, and leaves on standard output as a MessagePack array.

#include <stdio.h>

#include "masking/arguments.h"
#include "records.h"

int main(void)
{
    static struct masks masks = {.known_forms = true};
    static uint8_t arguments[ARGUMENTS_LIMIT];
    struct buffer packed = {};
    for (uint32_t size = 0; fread(&size, sizeof size, 1, stdin) == 1;) {
        if (size > sizeof arguments || fread(arguments, 1, size, stdin) != size)
            break;
        pack_arguments(&packed, (struct bytes){arguments, size}, &masks);
    }
    fwrite(packed.data, packed.size, 1, stdout);
    buffer_free(&packed);
    masks_free(&masks);
    return 0;
}
