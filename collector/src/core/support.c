#include "core/support.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define DISK_MARGIN (4 * MIB)

static _Thread_local char line[LOG_LINE_SIZE];
static _Thread_local bool quiet;

void log_silence_thread(void)
{
    quiet = true;
}

const char *last_error(void)
{
    return line;
}

bool log_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (!quiet)
        fprintf(stderr, "backtrail-collector: %s\n", line);
    return false;
}

void *check_alloc(void *memory)
{
    if (!memory) {
        log_error("out of memory");
        abort();
    }
    return memory;
}

char *xasprintf(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    return check_alloc(size < 0 ? NULL : text);
}

struct bytes bytes_of(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

uint64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (now.tv_sec * SECOND) + now.tv_nsec;
}

long read_file(const char *path, void *into, size_t capacity)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return -1;
    long size = read(file, into, capacity);
    int cause = errno;
    close(file);
    errno = cause;
    return size;
}

bool append_whole(int file, struct bytes data)
{
    for (size_t done = 0; done < data.size;) {
        ssize_t written = write(file, data.data + done, data.size - done);
        if (written < 0) {
            int cause = errno;
            if (done && ftruncate(file, lseek(file, 0, SEEK_END) - (off_t)done) != 0)
                log_error("part of a frame stays behind; readers will skip it");
            errno = cause;
            return false;
        }
        done += written;
    }
    return true;
}

bool disk_nearly_full(int file)
{
    struct statvfs disk;
    return fstatvfs(file, &disk) == 0 && disk.f_blocks && disk.f_bfree * disk.f_frsize < DISK_MARGIN;
}
