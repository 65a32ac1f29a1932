// The signed messages of the control topic, as docs/rules.md defines them.
#pragma once

#include <sodium.h>

#include "output/stream.h"

enum command { COMMAND_RULES, COMMAND_WITHDRAW, COMMAND_ESCALATE, COMMANDS };

struct order {
    enum command command;
    uint64_t issued, expires; // UTC
    uint64_t pid, started;
    struct bytes body;
};

// Who reads the orders.
struct addressee {
    const uint8_t *key, *host;
    const char *groups; // separated by commas, or null
};

enum order_check { ORDER_GOOD, ORDER_FOR_OTHERS, ORDER_FORGED, ORDER_MALFORMED };

// Nothing is parsed until the signature has been checked.
enum order_check order_read(struct order *order, struct bytes message, const struct addressee *addressee);
