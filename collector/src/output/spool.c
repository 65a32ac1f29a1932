#include "output/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "output/stream.h"

// One segment at most is on its way to Kafka, so this also bounds the producer's memory.
#define SEGMENT_SIZE (2 * MIB)

struct segment_name {
    char text[32];
};

static struct segment_name name_of(uint64_t segment)
{
    struct segment_name name;
    snprintf(name.text, sizeof name.text, "%012" PRIu64 ".btr", segment);
    return name;
}

static uint64_t size_of(const struct spool *spool, uint64_t segment)
{
    struct stat status;
    return fstatat(spool->folder, name_of(segment).text, &status, 0) == 0 ? status.st_size : 0;
}

// A new run starts a new segment, since the last one may end in half a frame.
static void find_segments(struct spool *spool, DIR *listing)
{
    spool->oldest = UINT64_MAX;
    for (struct dirent *entry; (entry = readdir(listing));) {
        uint64_t segment = strtoull(entry->d_name, NULL, 10);
        if (strcmp(entry->d_name, name_of(segment).text) != 0)
            continue;
        spool->size += size_of(spool, segment);
        if (segment < spool->oldest)
            spool->oldest = segment;
        if (segment >= spool->newest)
            spool->newest = segment + 1;
    }
    if (spool->oldest > spool->newest)
        spool->oldest = spool->newest;
}

bool spool_open(struct spool *spool, const char *folder, uint64_t limit)
{
    *spool = (struct spool){.folder = -1, .limit = limit, .writing = -1, .reading = -1};
    DIR *listing = mkdir(folder, S_IRWXU) == 0 || errno == EEXIST ? opendir(folder) : NULL;
    if (!listing)
        return log_error("cannot open the spool %s: %s", folder, strerror(errno));
    spool->folder = fcntl(dirfd(listing), F_DUPFD_CLOEXEC, 0);
    bool ours = flock(spool->folder, LOCK_EX | LOCK_NB) == 0;
    if (ours)
        find_segments(spool, listing);
    closedir(listing);
    return ours || log_error("another collector is using the spool %s; stop it, or set another state_dir", folder);
}

static void close_segment(int *file)
{
    if (*file >= 0)
        close(*file);
    *file = -1;
}

static void begin_segment(struct spool *spool)
{
    close_segment(&spool->writing);
    spool->newest++;
    spool->written = 0;
}

static void remove_oldest(struct spool *spool)
{
    uint64_t size = size_of(spool, spool->oldest);
    if (spool->oldest == spool->newest)
        begin_segment(spool);
    close_segment(&spool->reading);
    unlinkat(spool->folder, name_of(spool->oldest++).text, 0);
    spool->size -= size < spool->size ? size : spool->size;
    spool->acknowledged = spool->taken = 0;
}

void spool_close(struct spool *spool)
{
    if (spool->writing >= 0 && !spool_backlog(spool))
        remove_oldest(spool);
    if (spool->writing >= 0)
        fdatasync(spool->writing);
    close_segment(&spool->writing);
    close_segment(&spool->reading);
    close_segment(&spool->folder);
    buffer_free(&spool->frame);
}

bool spool_append(struct spool *spool, struct bytes frame, bool final)
{
    if (spool->size + frame.size > spool->limit && !final) {
        errno = EDQUOT;
        return false;
    }
    if (spool->written >= SEGMENT_SIZE || spool->written >= spool->limit / 8)
        begin_segment(spool);
    if (spool->writing < 0)
        spool->writing = openat(spool->folder, name_of(spool->newest).text, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC,
                                S_IRUSR | S_IWUSR);
    if (spool->writing < 0 || !append_whole(spool->writing, frame))
        return false;
    spool->written += frame.size;
    spool->size += frame.size;
    return true;
}

bool spool_nearly_full(const struct spool *spool)
{
    return spool->size > spool->limit / 4 * 3 || disk_nearly_full(spool->folder);
}

static bool read_frame(struct spool *spool)
{
    uint8_t header[FRAME_HEADER_SIZE];
    if (pread(spool->reading, header, sizeof header, (off_t)spool->taken) != sizeof header)
        return false;
    struct buffer *frame = &spool->frame;
    size_t size = frame_size(header);
    frame->size = 0;
    if (size >= frame->capacity)
        buffer_grow(frame, size);
    frame->size = size;
    return size && pread(spool->reading, frame->data, size, (off_t)spool->taken) == (ssize_t)size &&
           frame_is_intact(buffer_bytes(frame));
}

// Damage is skipped a byte at a time. Ingest knows by the sequence numbers which frames it took with it.
struct bytes spool_take(struct spool *spool)
{
    if (spool->reading < 0)
        spool->reading = openat(spool->folder, name_of(spool->oldest).text, O_RDONLY | O_CLOEXEC);
    uint64_t end = spool->oldest == spool->newest ? spool->written : size_of(spool, spool->oldest);
    for (uint64_t start = spool->taken; spool->reading >= 0 && spool->taken < end; spool->taken++) {
        if (read_frame(spool)) {
            spool->taken += spool->frame.size;
            return buffer_bytes(&spool->frame);
        }
        if (spool->taken == start)
            log_error("skipping damage at byte %" PRIu64 " of %s in the spool", start, name_of(spool->oldest).text);
    }
    return (struct bytes){};
}

void spool_settle(struct spool *spool, bool acknowledged)
{
    if (!acknowledged) {
        spool->taken = spool->acknowledged;
        return;
    }
    spool->acknowledged = spool->taken;
    // The segment being written stays, unless it is what keeps the disk full.
    bool finished = spool->oldest < spool->newest || (spool->taken && spool_nearly_full(spool));
    if (finished && spool->taken >= size_of(spool, spool->oldest))
        remove_oldest(spool);
}

uint64_t spool_backlog(const struct spool *spool)
{
    return spool->size > spool->acknowledged ? spool->size - spool->acknowledged : 0;
}
