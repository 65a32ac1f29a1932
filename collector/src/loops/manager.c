#include "loops/manager.h"

#include <bpf/bpf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/host_files.h"
#include "loops/events.h"
#include "loops/templates.h"

#include "collector.skel.h"

enum { READ_ATTEMPTS = 8 };

struct loop_manager {
    struct loop_file file;
    const char *learning;
    uint64_t reported_at;
    uint64_t moved[LOOP_THREADS]; // as last reported
};

struct loop_manager *loop_manager_open(const struct loops_config *config)
{
    struct loop_manager *manager = check_alloc(calloc(1, sizeof *manager));
    manager->learning = config->learn;
    if (!config->file || loop_file_read(&manager->file, config->file))
        return manager;
    loop_manager_free(manager);
    return NULL;
}

void loop_manager_free(struct loop_manager *manager)
{
    if (manager)
        loop_file_free(&manager->file);
    free(manager);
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

void loop_manager_install(struct loop_manager *manager, struct probes *probes)
{
    struct loop_templates *installed = &probes_object(probes)->bss->templates;
    installed->learning = inode_at(manager->learning);
    for (size_t i = 0; i < manager->file.count; i++) {
        struct loop_template *loop = &installed->loops[i];
        if (!loop->length)
            *loop = manager->file.templates.loops[i];
        for (size_t step = 0; step < loop->length; step++)
            loop->steps[step].inode = inode_at(manager->file.files[i][step]);
        __atomic_store_n(&loop->program, inode_at(manager->file.programs[i]), __ATOMIC_RELEASE);
    }
}

// The thread may be writing to its slot, so the slot is copied until two copies in a row agree.
static bool read_follower(int table, uint32_t slot, struct loop_thread *loop_thread)
{
    struct loop_thread again = {};
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        if (bpf_map_lookup_elem(table, &slot, loop_thread) || !loop_thread->thread)
            return false;
        // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the kernel copies the padding too
        if (bpf_map_lookup_elem(table, &slot, &again) == 0 && memcmp(loop_thread, &again, sizeof again) == 0)
            return true;
    }
    return false;
}

void loop_manager_report(struct loop_manager *manager, struct probes *probes, struct batch *batch, uint64_t interval)
{
    uint64_t now = clock_ns(CLOCK_BOOTTIME);
    if (!manager->file.count || now - manager->reported_at < interval)
        return;
    manager->reported_at = now;
    for (uint32_t slot = 0; slot < LOOP_THREADS; slot++) {
        struct loop_thread loop_thread = {};
        if (!read_follower(bpf_map__fd(probes_object(probes)->maps.loop_threads), slot, &loop_thread) ||
            loop_thread.moved == manager->moved[slot])
            continue;
        manager->moved[slot] = loop_thread.moved;
        loop_thread.run.deviation = DEVIATION_NONE; // that comes through the ring
        loop_runs_add(batch, &loop_thread.run);
    }
}
