// Turns the messages that PAM, sshd and login send about users into one sign-in, or one failure for each try.
#pragma once

#include "events/users.h"
#include "output/batch.h"

enum { SIGN_IN_SLOTS = 1 << 10, ACCOUNT_SIZE = 128 };

// One try, as its message tells it.
struct sign_in {
    struct record_header header;
    struct object_key source; // the connection, or with no peer the process
    union address peer;       // set if the record has no connection with it, so that `source` is made up
    char account[ACCOUNT_SIZE];
};

struct sign_ins {
    // What each process has said so far, by pid.
    struct sign_in_state {
        struct object_key process;
        const char *method; // of the last check that was passed
        bool has_failed, has_signed_in;
        // sshd reports each key that it turns down. That is a failed sign-in only if nothing else comes of it.
        struct sign_in doubtful;
    } states[SIGN_IN_SLOTS];
};

// Returns false, and adds nothing, for a malformed record.
bool sign_ins_add(struct sign_ins *sign_ins, struct batch *batch, const struct users *users,
                  const struct sign_in_record *record);

void sign_ins_exit(struct sign_ins *sign_ins, struct batch *batch, const struct exit_record *record);
