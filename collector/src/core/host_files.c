#include "core/host_files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/support.h"

static const char *host_root;

void use_host_root(const char *folder)
{
    host_root = folder;
}

static int resolve(int folder, const char *path, uint64_t restrictions)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = restrictions};
    return (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
}

bool host_root_is_mounted(void)
{
    return !host_root || access(host_root, F_OK) == 0 ||
           log_error("the rules name paths, but the host's files are not mounted at %s: %s", host_root,
                     strerror(errno));
}

int open_path(const char *path, bool follow_links)
{
    uint64_t restrictions = follow_links ? 0 : RESOLVE_NO_SYMLINKS;
    if (!host_root)
        return resolve(AT_FDCWD, path, restrictions);
    int root = resolve(AT_FDCWD, host_root, 0);
    if (root < 0)
        return -1;
    int file = resolve(root, path, restrictions | RESOLVE_IN_ROOT);
    close(root);
    return file;
}

int open_path_below(int folder, const char *path)
{
    return resolve(folder, path, RESOLVE_NO_SYMLINKS);
}

struct fd_path fd_path_of(int file)
{
    struct fd_path name;
    snprintf(name.text, sizeof name.text, "/proc/self/fd/%d", file);
    return name;
}
