// What a user's monitor asks for, as docs/guides/monitors.md defines it, and the one policy that serves all monitors.
#pragma once

#include "config/config.h"

enum { MAX_REQUEST_SIZE = 8192, MAX_MONITOR_RULES = 8 };

// The fields from WANT_PATH on are packed by `put_details`.
enum event_field { WANT_TIME, WANT_PID, WANT_THREAD, WANT_RULE, WANT_PATH, WANT_DETAIL, WANT_SIZE, WANT_DATA, WANTS };

struct request {
    char *text;
    uint32_t uid, gid;
    bool sees_all;
    uint32_t unseen[MAX_MONITORS]; // pids
    size_t unseen_count;

    // Read from the text.
    uint64_t root; // or 0, for all the user's processes
    uint64_t events, fields, max_data;
    bool immediate, pauses;
    struct rule_name {
        char text[RULE_NAME_SIZE];
        uint8_t size;
    } rule_names[MAX_MONITOR_RULES];
};

#define MONITORED_EVENTS                                                                                               \
    (1ULL << OP_FORK | 1ULL << OP_EXEC | 1ULL << OP_EXIT | 1ULL << OP_OPEN | 1ULL << OP_READ | 1ULL << OP_WRITE |      \
     1ULL << OP_MAP | 1ULL << OP_LOAD | 1ULL << OP_CREATE | 1ULL << OP_UNLINK | 1ULL << OP_RENAME | 1ULL << OP_LINK |  \
     1ULL << OP_TRUNCATE | 1ULL << OP_CHMOD | 1ULL << OP_CHOWN | 1ULL << OP_SETXATTR | 1ULL << OP_CONNECT |            \
     1ULL << OP_SEND | 1ULL << OP_LISTEN | 1ULL << OP_SIGNAL)

// The event's bit, or 0 if there is none of that name.
uint64_t monitored_event(const char *name);

// Adds the request to `rules`, as the monitor `index`. On an error it logs the cause and returns false, and `rules`
// must then be thrown away.
bool request_compile(struct request *request, const struct monitors_config *config, struct rules *rules, size_t index);
