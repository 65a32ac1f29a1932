#include "output/segment_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

struct segment_name segment_name(uint64_t segment)
{
    struct segment_name name;
    snprintf(name.text, sizeof name.text, "%012" PRIu64 ".btr", segment);
    return name;
}

uint64_t segment_size(const struct segment_files *files, uint64_t segment)
{
    struct stat status;
    return fstatat(files->folder, segment_name(segment).text, &status, 0) == 0 ? status.st_size : 0;
}

static void find_segments(struct segment_files *files, DIR *listing)
{
    files->oldest = UINT64_MAX;
    for (struct dirent *entry; (entry = readdir(listing));) {
        uint64_t segment = strtoull(entry->d_name, NULL, 10);
        if (strcmp(entry->d_name, segment_name(segment).text) != 0)
            continue;
        files->size += segment_size(files, segment);
        if (segment < files->oldest)
            files->oldest = segment;
        if (segment >= files->newest)
            files->newest = segment + 1;
    }
    if (files->oldest > files->newest)
        files->oldest = files->newest;
}

bool segment_files_open(struct segment_files *files, const char *folder, const char *purpose)
{
    *files = (struct segment_files){.folder = -1};
    DIR *listing = mkdir(folder, S_IRWXU) == 0 || errno == EEXIST ? opendir(folder) : NULL;
    if (!listing)
        return log_error("cannot open the %s %s: %s", purpose, folder, strerror(errno));
    files->folder = fcntl(dirfd(listing), F_DUPFD_CLOEXEC, 0);
    bool ours = flock(files->folder, LOCK_EX | LOCK_NB) == 0;
    if (ours)
        find_segments(files, listing);
    closedir(listing);
    return ours || log_error("another collector is using the %s %s; stop it, or name another folder", purpose, folder);
}

int segment_files_open_newest(const struct segment_files *files)
{
    // A setgid folder names the group that is meant to read it, so that the reader need not be root.
    struct stat folder;
    bool shared = fstat(files->folder, &folder) == 0 && folder.st_mode & S_ISGID;
    return openat(files->folder, segment_name(files->newest).text, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC,
                  S_IRUSR | S_IWUSR | (shared ? S_IRGRP : 0));
}

void segment_files_remove_oldest(struct segment_files *files)
{
    uint64_t size = segment_size(files, files->oldest);
    unlinkat(files->folder, segment_name(files->oldest++).text, 0);
    files->size -= size < files->size ? size : files->size;
}
