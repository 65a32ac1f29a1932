#include "events/users.h"

#include <pwd.h>
#include <stdio.h>

// NOLINTNEXTLINE(readability-identifier-naming): user ids are consecutive, and need no mixing
#define HASH_FUNCTION(key, size, hash) ((hash) = *(const uint32_t *)(key))
#include <uthash.h>

struct user {
    uint32_t uid;
    char *name;
    UT_hash_handle hh;
};

const char *user_name(const struct users *users, uint32_t uid)
{
    struct user *user = NULL;
    HASH_FIND_INT(users->by_uid, &uid, user);
    return user ? user->name : NULL;
}

void users_free(struct users *users)
{
    struct user *user = users->by_uid;
    HASH_CLEAR(hh, users->by_uid);
    while (user) {
        struct user *next = user->hh.next;
        free(user->name);
        free(user);
        user = next;
    }
}

void users_refresh(struct users *users)
{
    struct stat status;
    if (stat(users->file, &status) != 0 ||
        (status.st_mtim.tv_sec == users->modified.tv_sec && status.st_mtim.tv_nsec == users->modified.tv_nsec))
        return;
    FILE *file = fopen(users->file, "re");
    if (!file)
        return;
    users->modified = status.st_mtim;
    users_free(users);
    for (struct passwd *entry; (entry = fgetpwent(file));) {
        if (user_name(users, entry->pw_uid))
            continue;
        struct user *user = check_alloc(malloc(sizeof *user));
        *user = (struct user){.uid = entry->pw_uid, .name = check_alloc(strdup(entry->pw_name))};
        HASH_ADD_INT(users->by_uid, uid, user);
    }
    fclose(file);
}
