#include "events/intervals.h"

#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "events/actions.h"

#define LONGEST_PAUSE (10 * SECOND)
#define LONGEST_SILENCE (64 * SECOND) // between two reports of an open interval

// A connection is routine from its third report. Anything else must go on for a second, or be very frequent, so that
// the short bursts of ordinary commands keep their exact times.
enum { REPORTS_OF_CONNECTION = 3, REPORTS_IF_LASTING = 4, LASTING_MILLISECONDS = 1000, REPORTS_OF_BURST = 32 };

enum { NO_VALUE = UINT16_MAX };

struct interval {
    struct object_key source, target;
    uint64_t first, last, count;
    uint64_t reported_at;
    uint64_t run_first, run_count; // of the kernel's latest report, whose count may grow
    uint32_t thread;
    uint16_t streak;
    uint16_t value; // a signal or a mode
    uint8_t op;
};

void intervals_free(struct intervals *intervals)
{
    buffer_free(&intervals->open);
}

static struct interval *open_intervals(const struct intervals *intervals)
{
    return (struct interval *)intervals->open.data;
}

static size_t count_open(const struct intervals *intervals)
{
    return intervals->open.size / sizeof(struct interval);
}

static void report(struct batch *batch, const struct interval *interval, enum interval_state state)
{
    char detail[DETAIL_SIZE];
    if (interval->op == OP_SIGNAL)
        format_signal(detail, interval->value);
    else if (interval->value != NO_VALUE)
        snprintf(detail, sizeof detail, "%04o", interval->value);
    struct flow flow = {
        interval->op,     &interval->source, &interval->target, interval->first,
        interval->last,   interval->count,   interval->thread,  .detail = interval->value == NO_VALUE ? NULL : detail,
        .interval = state};
    batch_add_flow(batch, &flow);
}

// Returns the flow's streak, or a slot that can take it, or null if both of its slots hold open intervals.
static inline struct streak *streak_of(struct intervals *intervals, uint64_t hash)
{
    uint32_t fingerprint = hash >> 32;
    struct streak *one = &intervals->streaks[hash % STREAK_SLOTS];
    struct streak *other = &intervals->streaks[(hash % STREAK_SLOTS) ^ 1];
    if (other->fingerprint == fingerprint)
        return other;
    if (one->fingerprint == fingerprint || !one->interval)
        return one;
    return other->interval ? NULL : other;
}

static bool is_routine(const struct streak *streak, const struct flow_record *record)
{
    if (record->position)
        return streak->reports >= REPORTS_OF_CONNECTION;
    return streak->reports >=
           (streak->last - streak->began >= LASTING_MILLISECONDS ? REPORTS_IF_LASTING : REPORTS_OF_BURST);
}

// A report that continues a run names the run's beginning, which an earlier report has covered.
static uint64_t beginning_of(const struct flow_record *record)
{
    return record->count > 1 ? record->header.time : record->first;
}

// The interval begins a nanosecond early, since its first flow may yet be reported singly, as the cause of another.
static void open_interval(struct intervals *intervals, struct batch *batch, struct streak *streak,
                          const struct flow_record *record, uint16_t value)
{
    const struct record_header *header = &record->header;
    struct interval interval = {record->source,
                                record->target,
                                beginning_of(record) - 1,
                                header->time,
                                1,
                                header->time,
                                record->first,
                                record->count,
                                header->thread,
                                streak - intervals->streaks,
                                value,
                                header->op};
    buffer_append(&intervals->open, &interval, sizeof interval);
    streak->interval = count_open(intervals);
    report(batch, &interval, INTERVAL_OPEN);
}

static bool widen(struct interval *interval, const struct flow_record *record)
{
    if (!same_object(&interval->source, &record->source) || !same_object(&interval->target, &record->target) ||
        beginning_of(record) < interval->first)
        return false;
    bool same_run = record->first == interval->run_first && record->count > interval->run_count;
    interval->count += same_run ? record->count - interval->run_count : 1;
    interval->run_first = record->first;
    interval->run_count = record->count;
    interval->last = MAX(interval->last, record->header.time);
    return true;
}

static inline __attribute__((always_inline)) bool absorb(struct intervals *intervals, struct batch *batch,
                                                         const struct flow_record *record, uint16_t value)
{
    const struct object_key *source = &record->source;
    const struct object_key *target = &record->target;
    uint64_t action = (uint64_t)record->header.thread << 32 | (uint32_t)value << 8 | record->header.op;
    uint64_t hash = mix(mix(mix(0, action), source->number + ((source->scope + source->generation) << 32)),
                        target->number + ((target->scope + target->generation) << 32));
    struct streak *streak = streak_of(intervals, hash);
    if (!streak)
        return false;
    if (streak->interval)
        return widen(&open_intervals(intervals)[streak->interval - 1], record);

    uint32_t fingerprint = hash >> 32;
    uint32_t now = record->header.time / MILLISECOND;
    if (streak->fingerprint != fingerprint || (int32_t)(now - streak->last) > (int32_t)(LONGEST_PAUSE / MILLISECOND)) {
        *streak = (struct streak){fingerprint, now, now, 1};
        return false;
    }
    streak->last = MAX(streak->last, now);
    streak->reports += streak->reports < REPORTS_OF_BURST;
    if (!is_routine(streak, record) || count_open(intervals) == MAX_INTERVALS)
        return false;
    open_interval(intervals, batch, streak, record, value);
    return true;
}

bool intervals_absorb_flow(struct intervals *intervals, struct batch *batch, const struct flow_record *record)
{
    const uint64_t moves_data = 1 << OP_READ | 1 << OP_WRITE | 1 << OP_SEND | 1 << OP_RECEIVE | 1 << OP_TRANSFER;
    return moves_data >> record->header.op & 1 && !(record->header.flags & FLAG_UNREDUCED) &&
           absorb(intervals, batch, record, NO_VALUE);
}

bool intervals_absorb_signal(struct intervals *intervals, struct batch *batch, const struct action_record *record)
{
    struct flow_record flow = {record->header, record->source, record->target, record->header.time, 1};
    return absorb(intervals, batch, &flow, (uint8_t)record->values[0]);
}

// A new mode is always reported, unless the file has no name left by which anyone could open it.
bool intervals_absorb_chmod(struct intervals *intervals, struct batch *batch, const struct file_record *record)
{
    uint64_t file = hash_key(&record->file.key);
    uint16_t mode = record->header.flags & FLAG_GONE ? NO_VALUE : record->file.mode & ALLPERMS;
    uint64_t *known = &intervals->modes[file % MODE_SLOTS];
    if (mode != NO_VALUE && *known != file + mode) {
        *known = file + mode;
        return false;
    }
    struct flow_record flow = {record->header, record->actor, record->file.key, record->header.time, 1};
    return absorb(intervals, batch, &flow, mode);
}

static void close_interval(struct intervals *intervals, struct stream *stream, struct interval *interval)
{
    report(&stream->batch, interval, INTERVAL_CLOSED);
    stream_cut_if_full(stream);
    struct streak *streak = &intervals->streaks[interval->streak];
    streak->last = interval->last / MILLISECOND;
    *interval = open_intervals(intervals)[count_open(intervals) - 1];
    intervals->streaks[interval->streak].interval = streak->interval;
    streak->interval = 0;
    intervals->open.size -= sizeof *interval;
}

// Reports fall on multiples of their period, so those of many intervals share a frame.
static bool is_due(const struct interval *interval, uint64_t now)
{
    uint64_t period = 2 * SECOND;
    while (period < LONGEST_SILENCE && 2 * period <= now - interval->first)
        period *= 2;
    return interval->last > interval->reported_at && now / period != interval->reported_at / period;
}

void intervals_review(struct intervals *intervals, struct stream *stream, uint64_t now)
{
    for (size_t place = count_open(intervals); place--;) {
        struct interval *interval = &open_intervals(intervals)[place];
        if (now > interval->last + LONGEST_PAUSE) {
            close_interval(intervals, stream, interval);
        } else if (is_due(interval, now)) {
            interval->reported_at = now;
            report(&stream->batch, interval, INTERVAL_OPEN);
            stream_cut_if_full(stream);
        }
    }
}

void intervals_close_all(struct intervals *intervals, struct stream *stream)
{
    for (size_t place = count_open(intervals); place--;)
        close_interval(intervals, stream, &open_intervals(intervals)[place]);
}
