#include "monitor/process_status.h"

#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct status {
    char text[16 * KIB];
    bool dumpable; // by a user other than root
    bool in_initial_user_namespace;
};

static void read_status(struct status *status, uint32_t pid)
{
    char path[32];
    char map[64] = "";
    struct stat file;
    *status = (struct status){};
    snprintf(path, sizeof path, "/proc/%u/status", pid);
    read_file(path, status->text, sizeof status->text - 1);
    status->dumpable = stat(path, &file) == 0 && file.st_uid != 0;
    snprintf(path, sizeof path, "/proc/%u/uid_map", pid);
    status->in_initial_user_namespace = read_file(path, map, sizeof map - 1) < 0 || strstr(map, " 4294967295\n");
}

// The kernel escapes a line break in a process's name, so no process can forge a line.
static uint64_t number_after(const struct status *status, const char *label, int base)
{
    const char *line = strstr(status->text, label);
    return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

static bool has_only_id(const struct status *status, const char *label, uint32_t id)
{
    char line[64];
    snprintf(line, sizeof line, "\n%s:\t%u\t%u\t%u\t", label, id, id, id);
    return strstr(status->text, line);
}

uint32_t parent_of(uint32_t pid)
{
    struct status status;
    read_status(&status, pid);
    return number_after(&status, "\nPPid:", 10);
}

bool may_trace_all(uint32_t pid)
{
    struct status status;
    read_status(&status, pid);
    return has_only_id(&status, "Uid", 0) && status.in_initial_user_namespace &&
           number_after(&status, "\nCapEff:", 16) >> CAP_SYS_PTRACE & 1;
}

bool may_be_traced_by(uint32_t pid, uint32_t uid, uint32_t gid)
{
    struct status status;
    read_status(&status, pid);
    bool capable = status.in_initial_user_namespace && number_after(&status, "\nCapPrm:", 16);
    return has_only_id(&status, "Uid", uid) && has_only_id(&status, "Gid", gid) &&
           (!uid || (status.dumpable && !capable));
}
