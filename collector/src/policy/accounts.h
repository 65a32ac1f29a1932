// Looks up the users and groups that rules name. NSS is not asked: a slow directory server must not hold up the ring.
#pragma once

#include "policy/rules.h"

struct account_files {
    char *passwd, *group;
};

// Gives each test for a name its number. If a name is unknown, it logs where that stands and returns false.
bool accounts_resolve(struct rules *rules, const struct account_files *files);
