// The signed messages of the control topic, as docs/reference/rules.md defines them.
#pragma once

#include <sodium.h>

#include "output/stream.h"

enum command { COMMAND_RULES, COMMAND_WITHDRAW, COMMAND_ESCALATE, COMMANDS };

struct control_message {
    enum command command;
    uint64_t issued, expires; // UTC
    uint64_t pid, started;
    struct bytes body;
};

// The collector that reads the messages.
struct recipient {
    const uint8_t *key, *host;
    const char *groups; // separated by commas, or null
};

enum message_status { MESSAGE_GOOD, MESSAGE_FOR_OTHERS, MESSAGE_FORGED, MESSAGE_MALFORMED };

// Nothing is parsed until the signature has been checked.
enum message_status control_message_read(struct control_message *parsed, struct bytes message,
                                         const struct recipient *recipient);
