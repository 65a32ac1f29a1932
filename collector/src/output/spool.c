#include "output/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "output/stream.h"

// One segment at most is on its way to Kafka, so this also bounds the producer's memory.
#define SEGMENT_SIZE (2 * MIB)

bool spool_open(struct spool *spool, const char *folder, uint64_t limit)
{
    *spool = (struct spool){.limit = limit, .writing = -1, .reading = -1};
    return segment_files_open(&spool->files, folder, "spool");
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
    spool->files.newest++;
    spool->written = 0;
}

static void remove_oldest(struct spool *spool)
{
    if (spool->files.oldest == spool->files.newest)
        begin_segment(spool);
    close_segment(&spool->reading);
    segment_files_remove_oldest(&spool->files);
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
    close_segment(&spool->files.folder);
    buffer_free(&spool->frame);
}

bool spool_append(struct spool *spool, struct bytes frame, bool final)
{
    if (spool->files.size + frame.size > spool->limit && !final) {
        errno = EDQUOT;
        return false;
    }
    if (spool->written >= SEGMENT_SIZE || spool->written >= spool->limit / 8)
        begin_segment(spool);
    if (spool->writing < 0)
        spool->writing = segment_files_open_newest(&spool->files);
    if (spool->writing < 0 || !append_whole(spool->writing, frame))
        return false;
    spool->written += frame.size;
    spool->files.size += frame.size;
    return true;
}

bool spool_nearly_full(const struct spool *spool)
{
    return spool->files.size > spool->limit / 4 * 3 || disk_nearly_full(spool->files.folder);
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
        spool->reading = openat(spool->files.folder, segment_name(spool->files.oldest).text, O_RDONLY | O_CLOEXEC);
    uint64_t end =
        spool->files.oldest == spool->files.newest ? spool->written : segment_size(&spool->files, spool->files.oldest);
    for (uint64_t start = spool->taken; spool->reading >= 0 && spool->taken < end; spool->taken++) {
        if (read_frame(spool)) {
            spool->taken += spool->frame.size;
            return buffer_bytes(&spool->frame);
        }
        if (spool->taken == start)
            log_error("skipping damage at byte %" PRIu64 " of %s in the spool", start,
                      segment_name(spool->files.oldest).text);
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
    bool finished = spool->files.oldest < spool->files.newest || (spool->taken && spool_nearly_full(spool));
    if (finished && spool->taken >= segment_size(&spool->files, spool->files.oldest))
        remove_oldest(spool);
}

uint64_t spool_backlog(const struct spool *spool)
{
    return spool->files.size > spool->acknowledged ? spool->files.size - spool->acknowledged : 0;
}
