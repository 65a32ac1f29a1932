// Users' names, from a passwd file. NSS is left alone: a slow directory server must not hold up the ring.
#pragma once

#include <sys/stat.h>

#include "core/support.h"

struct users {
    const char *file;
    struct timespec modified;
    struct user *by_uid;
};

// Reads the file again if it has changed.
void users_refresh(struct users *users);
void users_free(struct users *users);

// Null for a user that the file does not list.
const char *user_name(const struct users *users, uint32_t uid);
