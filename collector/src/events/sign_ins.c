#include "events/sign_ins.h"

#include <ctype.h>
#include <sodium.h>
#include <stdio.h>

#include "events/text.h"

static const char password[] = "password";

// Returns what follows the field's name, which is given with the space before it and its equals sign, or "".
static const char *value_of(const char *message, const char *field)
{
    const char *found = strstr(message, field);
    return found ? found + strlen(field) : "";
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

// A name is in quotes, or in hex if it has odd bytes. A number stands for it in some messages, and a remark such as
// "(invalid user)" in others.
static void read_account(char account[ACCOUNT_SIZE], const char *message, const struct users *users)
{
    const char *name = value_of(message, " acct=");
    const char *uid = value_of(message, " id=");
    if (*name == '"') {
        snprintf(account, ACCOUNT_SIZE, "%.*s", (int)strcspn(name + 1, "\""), name + 1);
    } else if (*name) {
        size_t digits = strnlen(name, 2 * (ACCOUNT_SIZE - 1UL));
        sodium_hex2bin((uint8_t *)account, ACCOUNT_SIZE - 1, name, digits, NULL, NULL, &(const char *){NULL});
    } else if (isdigit((unsigned char)*uid)) {
        uint32_t number = strtoul(uid, NULL, 10);
        if (user_name(users, number))
            snprintf(account, ACCOUNT_SIZE, "%s", user_name(users, number));
        else
            snprintf(account, ACCOUNT_SIZE, "%u", number);
    }
    if (account[0] == '(')
        account[0] = '\0';
}

static bool read_peer(union address *peer, const char *message)
{
    const char *value = value_of(message, " addr=");
    char text[INET6_ADDRSTRLEN];
    snprintf(text, sizeof text, "%.*s", (int)strcspn(value, " ,%"), value);
    *peer = (union address){.words = {0, 0, htonl(0xffff)}};
    return inet_pton(AF_INET, text, &peer->words[3]) == 1 || inet_pton(AF_INET6, text, peer) == 1;
}

// A server may leave the check to a helper that does not hold the connection. The peer then gets a node of its own.
static void find_source(struct sign_in *sign_in, const struct sign_in_record *record)
{
    union address peer;
    sign_in->source = record->process;
    if (record->header.flags & FLAG_LOCAL || !read_peer(&peer, record->ending))
        return;
    for (size_t i = 0; i < record->connection_count; i++) {
        if (memcmp(&record->connections[i].peer, &peer, sizeof peer) == 0) {
            sign_in->source = record->connections[i].socket;
            return;
        }
    }
    sign_in->source = (struct object_key){record->header.time, hash_side(&peer, 0), record->header.thread, KIND_SOCKET};
    sign_in->peer = peer;
}

// Returns null if the message does not say. PAM never does, but nearly always checks a password.
static const char *method_of(const struct sign_in_record *record)
{
    if (record->message_type != AUDIT_USER_AUTH)
        return NULL;
    if (starts_with(record->beginning, "op=PAM:authentication"))
        return password;
    return starts_with(record->beginning, "op=pubkey") ? "publickey" : NULL;
}

static void report(struct batch *batch, const struct object_key *process, const struct sign_in *sign_in,
                   const char *method)
{
    struct map facts = batch_describe(batch, &sign_in->source, sign_in->header.time);
    if (sign_in->account[0])
        pack_bytes(put(facts, "account"), bytes_of(sign_in->account));
    if (method)
        pack_text(put(facts, "auth_method"), method);
    if (sign_in->peer.halves[0] || sign_in->peer.halves[1]) {
        char address[INET6_ADDRSTRLEN];
        format_address(address, &sign_in->peer);
        pack_text(put(facts, "protocol"), "tcp");
        pack_text(put(facts, "role"), "server");
        pack_text(put(facts, "remote_ip"), address);
    }
    char account[(4 * ACCOUNT_SIZE) + 1] = "an unknown user";
    if (sign_in->account[0])
        escape_text(account, sign_in->account, sizeof sign_in->account);
    char *detail = xasprintf("%s%s%s", account, method ? " by " : "", method ? method : "");
    batch_add_edge(batch, &sign_in->header, sign_in->header.op, &sign_in->source, process, detail);
    free(detail);
}

static void close_state(struct sign_in_state *state, struct batch *batch)
{
    if (state->doubtful.header.op != OP_NONE && !state->has_failed && !state->has_signed_in)
        report(batch, &state->process, &state->doubtful, NULL);
    *state = (struct sign_in_state){};
}

static struct sign_in_state *state_of(struct sign_ins *sign_ins, struct batch *batch, const struct object_key *process)
{
    struct sign_in_state *state = &sign_ins->states[process->generation % SIGN_IN_SLOTS];
    if (!same_object(&state->process, process)) {
        close_state(state, batch);
        state->process = *process;
    }
    return state;
}

static void note_check(struct sign_in_state *state, const struct sign_in_record *record)
{
    if (record->header.op == OP_LOGIN_FAILED)
        state->has_failed = true;
    else if (method_of(record))
        state->method = method_of(record);
}

bool sign_ins_add(struct sign_ins *sign_ins, struct batch *batch, const struct users *users,
                  const struct sign_in_record *record)
{
    enum op op = record->header.op;
    if ((op != OP_NONE && op != OP_LOGIN && op != OP_LOGIN_FAILED) || record->connection_count > SIGN_IN_CONNECTIONS ||
        !memchr(record->beginning, '\0', sizeof record->beginning) ||
        !memchr(record->ending, '\0', sizeof record->ending))
        return false;
    struct sign_in sign_in = {record->header};
    read_account(sign_in.account, record->beginning, users);
    find_source(&sign_in, record);
    bool by_sshd = record->header.flags & FLAG_SSHD;
    bool by_pam = method_of(record) == password || record->message_type == AUDIT_USER_ACCT;

    // For keyboard-interactive sign-ins, sshd has a child talk to PAM.
    if (by_sshd && by_pam && op != OP_LOGIN)
        note_check(state_of(sign_ins, batch, &record->parent), record);
    struct sign_in_state *state = state_of(sign_ins, batch, &record->process);
    if (op == OP_LOGIN) {
        if (!by_sshd || !state->has_signed_in)
            report(batch, &record->process, &sign_in, state->method);
        state->has_signed_in = true;
    } else if (op == OP_NONE || by_pam) {
        if (op == OP_LOGIN_FAILED)
            report(batch, &record->process, &sign_in, method_of(record));
        note_check(state, record);
    } else if (by_sshd) {
        if (sign_in.account[0] || state->doubtful.header.op == OP_NONE)
            state->doubtful = sign_in;
    } else {
        // login reports again each failure that PAM has just reported.
        if (!state->has_failed)
            report(batch, &record->process, &sign_in, NULL);
        state->has_failed = false;
    }
    return true;
}

void sign_ins_exit(struct sign_ins *sign_ins, struct batch *batch, const struct exit_record *record)
{
    struct sign_in_state *state = &sign_ins->states[record->process.generation % SIGN_IN_SLOTS];
    if (state->process.generation == record->process.generation)
        close_state(state, batch);
}
