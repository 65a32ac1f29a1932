#include "policy/accounts.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>

static bool find_user(FILE *file, const char *name, __u64 *number)
{
    char line[16 * KIB];
    for (struct passwd entry, *found; fgetpwent_r(file, &entry, line, sizeof line, &found) == 0;) {
        if (strcmp(entry.pw_name, name) == 0) {
            *number = entry.pw_uid;
            return true;
        }
    }
    return false;
}

static bool find_group(FILE *file, const char *name, __u64 *number)
{
    char line[256 * KIB];
    for (struct group entry, *found; fgetgrent_r(file, &entry, line, sizeof line, &found) == 0;) {
        if (strcmp(entry.gr_name, name) == 0) {
            *number = entry.gr_gid;
            return true;
        }
    }
    return false;
}

bool accounts_resolve(struct rules *rules, const struct account_files *files)
{
    bool all_found = true;
    EACH (struct account_name, account, &rules->accounts) {
        struct test *test = &rules->policy.tests[account->test];
        bool user = test->fact < FACT_GID;
        const char *path = user ? files->passwd : files->group;
        FILE *file = fopen(path, "re");
        bool found = file && (user ? find_user : find_group)(file, account->name, &test->value);
        if (file)
            fclose(file);
        if (!found && all_found)
            all_found =
                log_error("%s: %s has no %s called %s", account->origin, path, user ? "user" : "group", account->name);
    }
    buffer_free(&rules->accounts);
    return all_found;
}
