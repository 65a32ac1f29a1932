// Remembers which name each address was the answer for.
#pragma once

#include "core/support.h"
#include "records.h"

enum { DNS_SLOTS = 4096, DNS_NAME_SIZE = 256 };

// A newer answer takes the slot of an older one.
struct dns {
    struct dns_answer {
        union address address;
        char name[DNS_NAME_SIZE];
    } answers[DNS_SLOTS];
};

// Takes any bytes that came from port 53.
void dns_learn(struct dns *dns, struct bytes message);

// The name that was asked for, in lower case and with unusual bytes escaped, or null.
const char *dns_name(const struct dns *dns, const union address *address);
