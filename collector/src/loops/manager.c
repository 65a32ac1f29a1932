#include "loops/manager.h"

#include <bpf/bpf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/host_files.h"
#include "loops/events.h"
#include "loops/templates.h"

#include "collector.skel.h"

enum { READ_ATTEMPTS = 8 };

struct looping {
    struct loop_file file;
    const char *learning;
    uint64_t reported_at;
    uint64_t moved[FOLLOWERS]; // as last reported
};

struct looping *looping_open(const struct loops_config *config)
{
    struct looping *looping = allocated(calloc(1, sizeof *looping));
    looping->learning = config->learn;
    if (!config->file || loop_file_read(&looping->file, config->file))
        return looping;
    looping_free(looping);
    return NULL;
}

void looping_free(struct looping *looping)
{
    if (looping)
        loop_file_free(&looping->file);
    free(looping);
}

// A file that is missing matches nothing until it appears.
static uint64_t inode_at(const char *path)
{
    if (!path)
        return 0;
    struct stat status = {.st_ino = UINT64_MAX};
    int file = open_path(path, true);
    if (file >= 0) {
        fstat(file, &status);
        close(file);
    }
    return status.st_ino;
}

void looping_install(struct looping *looping, struct probes *probes)
{
    struct loop_templates *installed = &probes_object(probes)->bss->templates;
    installed->learning = inode_at(looping->learning);
    for (size_t i = 0; i < looping->file.count; i++) {
        struct loop_template *loop = &installed->loops[i];
        if (!loop->length)
            *loop = looping->file.templates.loops[i];
        for (size_t step = 0; step < loop->length; step++)
            loop->steps[step].inode = inode_at(looping->file.files[i][step]);
        __atomic_store_n(&loop->program, inode_at(looping->file.programs[i]), __ATOMIC_RELEASE);
    }
}

// The thread may be writing to its slot, which has held still if two copies in a row agree.
static bool read_follower(int table, uint32_t slot, struct follower *follower)
{
    struct follower again = {};
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        if (bpf_map_lookup_elem(table, &slot, follower) || !follower->thread)
            return false;
        // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the kernel copies the padding too
        if (bpf_map_lookup_elem(table, &slot, &again) == 0 && memcmp(follower, &again, sizeof again) == 0)
            return true;
    }
    return false;
}

void looping_report(struct looping *looping, struct probes *probes, struct batch *batch, uint64_t interval)
{
    uint64_t now = clock_ns(CLOCK_BOOTTIME);
    if (!looping->file.count || now - looping->reported_at < interval)
        return;
    looping->reported_at = now;
    for (uint32_t slot = 0; slot < FOLLOWERS; slot++) {
        struct follower follower = {};
        if (!read_follower(bpf_map__fd(probes_object(probes)->maps.followers), slot, &follower) ||
            follower.moved == looping->moved[slot])
            continue;
        looping->moved[slot] = follower.moved;
        follower.run.deviation = DEVIATION_NONE; // that comes through the ring
        loop_runs_add(batch, &follower.run);
    }
}
