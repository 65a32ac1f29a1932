// Messages, memory and clocks.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define MILLISECOND UINT64_C(1000000)
#define SECOND (1000 * MILLISECOND)
#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)

enum { EXIT_CANNOT_RUN = 1, EXIT_BAD_INPUT = 2, LOG_LINE_SIZE = 1024 };

struct bytes {
    const uint8_t *data;
    size_t size;
};

// Writes one line to standard error, and returns false so that a failing function can end with it.
__attribute__((format(printf, 1, 2))) bool log_error(const char *format, ...);

// These return the calling thread's last message, and keep its messages out of the log.
const char *last_error(void);
void log_silence_thread(void);

// Ends the process if an allocation has failed.
__attribute__((returns_nonnull)) void *check_alloc(void *memory);

__attribute__((format(printf, 1, 2), returns_nonnull)) char *xasprintf(const char *format, ...);

struct bytes bytes_of(const char *text);

uint64_t clock_ns(clockid_t clock);

// Reads at most `capacity` bytes of a file; a negative result leaves the cause in errno.
long read_file(const char *path, void *into, size_t capacity);

// Appends all of `data` or, if that fails, none of it.
bool append_whole(int file, struct bytes data);

bool disk_nearly_full(int file);
