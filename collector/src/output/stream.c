#include "output/stream.h"

#include <assert.h>
#include <isa-l/crc.h>
#include <stdio.h>
#include <sys/param.h>

#include "seal/seal.h"

// A reader of the first version would take an open interval for a flow that has ended, and would skip the short forms.
enum { FIRST_VERSION = 1, SECOND_VERSION = 2 };
enum { THOROUGH_COMPRESSION = 1, QUICK_COMPRESSION = -60, COMPRESSION_SHARE = 400 };

#define SMALL_BODY (16 * KIB)

static const uint8_t frame_magic[] = {0x89, 'B', 'T', 'R'};

struct frame_header {
    uint8_t magic[sizeof frame_magic];
    uint16_t version, seal_size;
    uint32_t envelope_size, body_size;
    uint32_t checksum;
};

static_assert(sizeof(struct frame_header) == FRAME_HEADER_SIZE, "the header has no padding");
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "headers and keys are written as they lie in memory");

const char *const loss_names[LOSS_REASONS] = {
    [LOSS_RING_FULL] = "ring_full",         [LOSS_RING_FULL_VITAL] = "ring_full_processes",
    [LOSS_NO_MEMORY] = "kernel_memory",     [LOSS_HOOK_SKIPPED] = "hook_skipped",
    [LOSS_BAD_RECORD] = "malformed_record", [LOSS_DISK_FULL] = "disk_full",
};

struct stream *stream_open(const struct writer *writer, struct sink sink, uint64_t clock_offset, uint64_t now)
{
    struct stream *stream = check_alloc(calloc(1, sizeof *stream));
    stream->writer = writer;
    stream->sink = sink;
    stream->compressor = check_alloc(ZSTD_createCCtx());
    stream->batch.clock_offset = clock_offset;
    batch_begin(&stream->batch, now);
    return stream;
}

void stream_free(struct stream *stream)
{
    ZSTD_freeCCtx(stream->compressor);
    batch_free(&stream->batch);
    buffer_free(&stream->hidden);
    buffer_free(&stream->body);
    buffer_free(&stream->frame);
    free(stream);
}

void stream_lose(struct stream *stream, enum loss_reason reason, uint64_t count, uint64_t first, uint64_t last)
{
    struct loss *loss = &stream->unreported[reason];
    if (!count)
        return;
    if (!loss->count || first < loss->first)
        loss->first = first;
    if (!loss->count || last > loss->last)
        loss->last = last;
    loss->count += count;
    stream->lost[reason] += count;
}

struct hiding {
    char cause[CAUSE_SIZE];
    struct loss loss;
};

void stream_hide(struct stream *stream, const char *cause, uint64_t count, uint64_t first, uint64_t last)
{
    EACH (struct hiding, hiding, &stream->hidden) {
        if (strcmp(hiding->cause, cause) == 0) {
            hiding->loss = (struct loss){hiding->loss.count + count, hiding->loss.first, last};
            return;
        }
    }
    struct hiding hiding = {.loss = {count, first, last}};
    snprintf(hiding.cause, sizeof hiding.cause, "%s", cause);
    buffer_append(&stream->hidden, &hiding, sizeof hiding);
}

static size_t count_losses(const struct stream *stream)
{
    size_t count = 0;
    for (size_t reason = 0; reason < LOSS_REASONS; reason++)
        count += stream->unreported[reason].count > 0;
    return count;
}

bool stream_has_pending(const struct stream *stream)
{
    return stream->batch.event_count || count_losses(stream);
}

static void pack_loss(struct buffer *out, const struct stream *stream, const char *reason, const struct loss *loss)
{
    pack_array(out, 4);
    pack_text(out, reason);
    pack_uint64(out, loss->count);
    pack_uint64(out, loss->first + stream->batch.clock_offset);
    pack_uint64(out, loss->last + stream->batch.clock_offset);
}

static void pack_losses(struct buffer *out, const struct stream *stream)
{
    pack_array(out, count_losses(stream));
    for (size_t reason = 0; reason < LOSS_REASONS; reason++)
        if (stream->unreported[reason].count)
            pack_loss(out, stream, loss_names[reason], &stream->unreported[reason]);
}

static void pack_groups(struct buffer *out, const char *groups)
{
    size_t count = *groups != 0;
    for (const char *letter = groups; *letter; letter++)
        count += *letter == ',';
    pack_array(out, count);
    for (size_t length = 0; count--; groups += length + 1) {
        length = strcspn(groups, ",");
        pack_str(out, length);
        buffer_append(out, groups, length);
    }
}

static void put_rules(struct map envelope, const struct stream *stream)
{
    const struct active_rules *rules = &stream->rules;
    if (rules->version[0] || rules->refused[0]) {
        struct map map = begin_map(put(envelope, "rules"));
        pack_text(put(map, "version"), rules->version);
        pack_text(put(map, "level"), rules->level);
        rules->enforce ? pack_true(put(map, "enforce")) : pack_false(put(map, "enforce"));
        pack_text(put(map, "source"), rules->published ? "published" : "file");
        if (rules->refused[0])
            pack_text(put(map, "refused"), rules->refused);
    }
    if (stream->writer->groups)
        pack_groups(put(envelope, "groups"), stream->writer->groups);
    if (stream->hidden.size)
        pack_array(put(envelope, "hidden"), stream->hidden.size / sizeof(struct hiding));
    EACH (struct hiding, hiding, &stream->hidden)
        pack_loss(envelope.buffer, stream, hiding->cause, &hiding->loss);
}

static void pack_envelope(struct buffer *out, const struct stream *stream, uint64_t now, bool final)
{
    const struct writer *writer = stream->writer;
    struct map envelope = begin_map(out);
    pack_bytes(put(envelope, "host"), (struct bytes){writer->host, ID_SIZE});
    pack_bytes(put(envelope, "boot"), (struct bytes){writer->boot, ID_SIZE});
    pack_bytes(put(envelope, "run"), (struct bytes){writer->run, ID_SIZE});
    pack_uint64(put(envelope, "seq"), stream->sequence);
    pack_uint64(put(envelope, "base"), stream->batch.began + stream->batch.clock_offset);
    pack_uint64(put(envelope, "until"), now + stream->batch.clock_offset);
    pack_bytes(put(envelope, "name"), bytes_of(writer->name));
    pack_text(put(envelope, "version"), writer->version);
    pack_text(put(envelope, "kernel"), writer->kernel);
    if (writer->site)
        pack_text(put(envelope, "site"), writer->site);
    if (stream->utc_offset)
        pack_int64(put(envelope, "utc_offset"), stream->utc_offset);
    if (writer->delta != SECOND)
        pack_uint64(put(envelope, "delta"), writer->delta);
    if (final)
        pack_true(put(envelope, "final"));
    if (count_losses(stream))
        pack_losses(put(envelope, "lost"), stream);
    if (writer->segment) {
        pack_array(put(envelope, "segment"), 3);
        pack_uint64(out, writer->segment->number);
        pack_uint64(out, writer->segment->oldest);
        writer->segment->begins ? pack_true(out) : pack_false(out);
    }
    put_rules(envelope, stream);
    if (writer->blind_count) {
        pack_array(put(envelope, "blind"), writer->blind_count);
        for (size_t i = 0; i < writer->blind_count; i++)
            pack_text(out, writer->blind[i]);
    }
}

// Compression is most of our work. It is done roughly while doing it well would take over a 400th of one CPU.
static bool can_afford_compression(const struct stream *stream, uint64_t now)
{
    uint64_t expected = stream->body.size / KIB * stream->compression_time;
    return stream->body.size < SMALL_BODY || expected * COMPRESSION_SHARE <= now - stream->batch.earliest;
}

static void append_body(struct stream *stream, uint64_t now)
{
    struct buffer *body = &stream->body;
    struct buffer *frame = &stream->frame;
    body->size = 0;
    batch_pack(&stream->batch, body);
    size_t bound = ZSTD_compressBound(body->size);
    if (frame->capacity - frame->size < bound)
        buffer_grow(frame, bound);

    bool thorough = !stream->urgent && can_afford_compression(stream, now);
    uint64_t began = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    size_t size = ZSTD_compressCCtx(stream->compressor, frame->data + frame->size, bound, body->data, body->size,
                                    thorough ? THOROUGH_COMPRESSION : QUICK_COMPRESSION);
    if (thorough && body->size >= SMALL_BODY)
        stream->compression_time = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began) / (body->size / KIB);
    // With room for the worst case, only a failed allocation is left to go wrong.
    check_alloc(ZSTD_isError(size) ? NULL : frame);
    frame->size += size;
}

static uint32_t checksum(struct bytes frame)
{
    uint8_t *data = (uint8_t *)frame.data;
    uint32_t sum = crc32_iscsi(data, offsetof(struct frame_header, checksum), UINT32_MAX);
    return ~crc32_iscsi(data + FRAME_HEADER_SIZE, (int)(frame.size - FRAME_HEADER_SIZE), sum);
}

static void build_frame(struct stream *stream, uint64_t now, bool final)
{
    struct buffer *frame = &stream->frame;
    struct seal *seal = stream->writer->seal;
    struct frame_header header = {.version = stream->batch.needs_second_version ? SECOND_VERSION : FIRST_VERSION,
                                  .seal_size = seal ? SEAL_SIZE : 0};
    memcpy(header.magic, frame_magic, sizeof frame_magic);
    frame->size = 0;
    buffer_append(frame, &header, sizeof header);
    pack_envelope(frame, stream, now, final);
    header.envelope_size = frame->size - sizeof header;
    if (stream->batch.event_count)
        append_body(stream, now);
    header.body_size = frame->size - sizeof header - header.envelope_size;
    memcpy(frame->data, &header, sizeof header);
    if (seal)
        seal_frame(seal, frame, stream->sequence, now + stream->batch.clock_offset);
    header.checksum = checksum(buffer_bytes(frame));
    memcpy(frame->data, &header, sizeof header);
}

void stream_cut(struct stream *stream, uint64_t now, bool final)
{
    struct batch *batch = &stream->batch;
    build_frame(stream, now, final);
    enum delivery delivery = stream->sink.deliver(stream->sink.context, buffer_bytes(&stream->frame), final);
    if (delivery != NOT_DELIVERED) {
        stream->sequence++;
        stream->events += batch->event_count;
        stream->bytes += stream->frame.size;
    }
    if (delivery == DELIVERED) {
        memset(stream->unreported, 0, sizeof stream->unreported);
        stream->hidden.size = 0;
    } else {
        stream_lose(stream, LOSS_DISK_FULL, batch->event_count, batch->earliest, now);
    }
    if (stream->waiting_since)
        stream->longest_delay = MAX(stream->longest_delay, clock_ns(CLOCK_BOOTTIME) - stream->waiting_since);
    stream->waiting_since = 0;
    stream->urgent = false;
    batch_begin(batch, now);
}

size_t frame_size(const uint8_t bytes[FRAME_HEADER_SIZE])
{
    struct frame_header header;
    memcpy(&header, bytes, sizeof header);
    size_t size = sizeof header + header.seal_size + header.envelope_size + header.body_size;
    return memcmp(header.magic, frame_magic, sizeof frame_magic) == 0 && size <= MAX_FRAME ? size : 0;
}

bool frame_is_intact(struct bytes frame)
{
    struct frame_header header;
    memcpy(&header, frame.data, sizeof header);
    return header.checksum == checksum(frame);
}
