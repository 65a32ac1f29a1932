#include "events/measurements.h"

#include <fcntl.h>
#include <sodium.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/host_files.h"

static const char *const result_names[MEASURED_RESULTS] = {
    [MEASURED_CLEAN] = "clean",           [MEASURED_OPEN_FOR_WRITING] = "open_for_writing",
    [MEASURED_TOO_LARGE] = "too_large",   [MEASURED_FAILED] = "failed",
    [MEASURED_AFTERWARDS] = "afterwards",
};

bool measurements_add(struct batch *batch, const struct measurement_record *record)
{
    if (record->result >= MEASURED_RESULTS || !result_names[record->result])
        return false;
    struct map facts = batch_describe(batch, &record->file, record->header.time);
    pack_text(put(facts, "measured"), result_names[record->result]);
    if (record->result != MEASURED_TOO_LARGE && record->result != MEASURED_FAILED) {
        char hex[(2 * SHA256_SIZE) + 1];
        pack_text(put(facts, "sha256"), sodium_bin2hex(hex, sizeof hex, record->sha256, SHA256_SIZE));
    }
    if (record->list_full)
        log_error("the list of hashed files is full, so some will be hashed again; raise measure.files");
    return true;
}

// Merely opening a device can do harm. The hook comes before the kernel's own checks, so it does not matter whether the
// mapping is made.
static void request(const char *path, bool follow_links)
{
    int found = open_path(path, follow_links);
    if (found < 0)
        return;
    struct stat status;
    bool regular = fstat(found, &status) == 0 && S_ISREG(status.st_mode);
    int file = regular ? open(fd_path_of(found).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    close(found);
    if (file < 0)
        return;
    void *mapping = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
    if (mapping != MAP_FAILED)
        munmap(mapping, 1);
    close(file);
}

// Links are not followed, since whoever opened the file may have put one at its path.
void measurements_request_opened(struct bytes path)
{
    char *text = check_alloc(strndup((const char *)path.data, path.size));
    request(text, false);
    free(text);
}

void measurements_request(const char *paths)
{
    if (!paths)
        return;
    char *copy = check_alloc(strdup(paths));
    for (char *rest = copy; rest;)
        request(strsep(&rest, ":"), true);
    free(copy);
}
