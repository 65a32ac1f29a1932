// What outlives a run, in the state folder: the host's id, and the clock offset of this boot.
#pragma once

#include "output/stream.h"

// Fills in the three ids, making the folder and the host id the first time, and a new id on a clone.
bool state_identify(const char *folder, struct writer *writer);

// The file appears whole or not at all. A failure leaves its cause in errno.
bool state_save(const char *path, struct bytes content, bool replace);

// The distance from the boot-time clock to UTC.
int64_t boottime_to_utc(void);

// The offset of stream time: the one that this boot has used so far, unless the wall clock has since leapt ahead.
uint64_t state_clock_offset(const char *folder, const struct writer *writer);

// A smaller lead of the wall clock is only noted in the envelope.
#define CLOCK_LEAP SECOND
