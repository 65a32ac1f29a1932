#include "output/segments.h"

#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SEGMENTS_PER_LIMIT = 16 };

#define MAX_SEGMENT_SIZE (16 * MIB)

static bool has_expired(const struct segments *segments, uint64_t segment)
{
    struct stat status;
    return fstatat(segments->files.folder, segment_name(segment).text, &status, 0) == 0 &&
           (status.st_mtim.tv_sec * SECOND) + segments->config->max_age < clock_ns(CLOCK_REALTIME);
}

// The segments are only chosen here. They are removed once a frame has recorded the choice.
static void choose_oldest(struct segments *segments)
{
    uint64_t *oldest = &segments->position.oldest;
    while (*oldest < segments->files.newest &&
           (segments->kept_size > segments->config->max_size || has_expired(segments, *oldest))) {
        uint64_t size = segment_size(&segments->files, (*oldest)++);
        segments->kept_size -= MIN(size, segments->kept_size);
    }
}

bool segments_open(struct segments *segments, const char *folder, const struct segments_config *config)
{
    *segments = (struct segments){.config = config, .writing = -1};
    if (!segment_files_open(&segments->files, folder, "recording"))
        return false;
    segments->position = (struct segment_position){segments->files.newest, segments->files.oldest, true};
    segments->kept_size = segments->files.size;
    choose_oldest(segments);
    return true;
}

static void end_segment(struct segments *segments)
{
    if (segments->writing >= 0)
        close(segments->writing);
    segments->writing = -1;
    segments->written = 0;
    segments->position.number = ++segments->files.newest;
}

void segments_close(struct segments *segments)
{
    if (segments->writing >= 0)
        fdatasync(segments->writing);
    end_segment(segments);
    if (segments->files.folder >= 0)
        close(segments->files.folder);
}

bool segments_append(struct segments *segments, struct bytes frame)
{
    const struct segments_config *config = segments->config;
    uint64_t now = clock_ns(CLOCK_BOOTTIME);
    if (segments->writing < 0)
        segments->writing = segment_files_open_newest(&segments->files);
    if (segments->writing < 0 || !append_whole(segments->writing, frame))
        return false;
    segments->begun_at = segments->written ? segments->begun_at : now;
    segments->written += frame.size;
    segments->files.size += frame.size;
    segments->kept_size += frame.size;
    while (segments->files.oldest < segments->position.oldest)
        segment_files_remove_oldest(&segments->files);

    if (segments->written >= MIN(config->max_size / SEGMENTS_PER_LIMIT, MAX_SEGMENT_SIZE) ||
        now - segments->begun_at >= config->max_age / SEGMENTS_PER_LIMIT)
        end_segment(segments);
    segments->position.begins = !segments->written;
    choose_oldest(segments);
    return true;
}
