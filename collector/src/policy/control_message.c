#include "policy/control_message.h"

#include "events/text.h"
#include "policy/compiler.h"

#define FIRST_LINE "backtrail-control 1\n"

static bool is_among(const char *groups, const struct recipient *recipient)
{
    for (const char *own = recipient->groups; own; own = strchr(own, ',') ? strchr(own, ',') + 1 : NULL)
        if (is_listed(groups, own, strcspn(own, ",")))
            return true;
    return is_listed(groups, "all", strlen("all"));
}

static enum message_status read_headers(struct control_message *parsed, char *headers,
                                        const struct recipient *recipient)
{
    enum { COMMAND, ISSUED, EXPIRES, GROUPS, HOST, PID, STARTED, HEADERS };
    static const char *const names[HEADERS] = {"command", "issued", "expires", "groups", "host", "pid", "started"};
    static const char *const commands[COMMANDS] = {"rules", "withdraw", "escalate"};
    const char *values[HEADERS] = {"", "", "", "", "", "", ""};
    for (char *value; (value = strsep(&headers, "\n"));) {
        int header = find_name(names, HEADERS, strsep(&value, ":"));
        if (header >= 0 && value)
            values[header] = value + strspn(value, " ");
    }
    int command = find_name(commands, COMMANDS, values[COMMAND]);
    if (command < 0 || !parse_number(values[ISSUED], 1, INT64_MAX, &parsed->issued) ||
        !parse_number(values[EXPIRES], 1, INT64_MAX, &parsed->expires))
        return MESSAGE_MALFORMED;
    parsed->command = command;
    if (command != COMMAND_ESCALATE)
        return is_among(values[GROUPS], recipient) ? MESSAGE_GOOD : MESSAGE_FOR_OTHERS;

    char host[(2 * ID_SIZE) + 1];
    if (strcmp(values[HOST], sodium_bin2hex(host, sizeof host, recipient->host, ID_SIZE)) != 0)
        return MESSAGE_FOR_OTHERS;
    return parse_number(values[PID], 1, INT32_MAX, &parsed->pid) &&
                   parse_number(values[STARTED], 0, INT64_MAX, &parsed->started)
               ? MESSAGE_GOOD
               : MESSAGE_MALFORMED;
}

enum message_status control_message_read(struct control_message *parsed, struct bytes message,
                                         const struct recipient *recipient)
{
    if (message.size < crypto_sign_BYTES)
        return MESSAGE_FORGED;
    const char *text = (const char *)message.data + crypto_sign_BYTES;
    size_t size = message.size - crypto_sign_BYTES;
    if (crypto_sign_verify_detached(message.data, (const uint8_t *)text, size, recipient->key) != 0)
        return MESSAGE_FORGED;
    const char *gap = memmem(text, size, "\n\n", 2);
    if (!gap || size < strlen(FIRST_LINE) || memcmp(text, FIRST_LINE, strlen(FIRST_LINE)) != 0)
        return MESSAGE_MALFORMED;
    *parsed = (struct control_message){.body = {(const uint8_t *)gap + 2, text + size - gap - 2}};
    char *headers = check_alloc(strndup(text, gap - text));
    enum message_status check = read_headers(parsed, headers, recipient);
    free(headers);
    return check;
}
