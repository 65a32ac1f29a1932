// Turns a flow that is reported again and again into one interval, which stays open until the flow pauses.
#pragma once

#include "output/stream.h"

enum { STREAK_SLOTS = 1 << 15, MODE_SLOTS = 1 << 8, MAX_INTERVALS = 1 << 14 };

// How often one flow has been reported without a long pause. Flows that share a slot only become intervals later.
struct streak {
    uint32_t fingerprint;
    uint32_t began, last; // in milliseconds
    uint16_t reports;
    uint16_t interval; // its place among the open ones, plus one
};

struct intervals {
    struct streak streaks[STREAK_SLOTS];
    uint64_t modes[MODE_SLOTS]; // each file's hash plus the mode that it was last given
    struct buffer open;
};

void intervals_free(struct intervals *intervals);

// These return whether an interval stands for the report, so that it needs no event of its own.
bool intervals_absorb_flow(struct intervals *intervals, struct batch *batch, const struct flow_record *record);
bool intervals_absorb_signal(struct intervals *intervals, struct batch *batch, const struct action_record *record);
bool intervals_absorb_chmod(struct intervals *intervals, struct batch *batch, const struct file_record *record);

// Closes the intervals whose flows have paused, and reports the others again, ever more rarely.
void intervals_review(struct intervals *intervals, struct stream *stream, uint64_t now);

// Closes every interval. A flow that goes on opens another with its next report.
void intervals_close_all(struct intervals *intervals, struct stream *stream);
