// Plays the flows that standard input lists, as the daemon would take them from the kernel, and writes the recording.
// A line is: op flags thread time count position, then kind and number of the source, and the same of the target.

#include <stdio.h>

#include "harness.h"

enum { FIELDS = 10 };

static bool read_flow(struct flow_record *record)
{
    char line[256];
    if (!fgets(line, sizeof line, stdin))
        return false;
    uint64_t field[FIELDS];
    char *rest = line;
    for (size_t i = 0; i < FIELDS; i++)
        field[i] = strtoull(rest, &rest, 10);
    *record = (struct flow_record){{RECORD_FLOW, field[0], field[1], field[2], field[3]},
                                   {field[7], .kind = field[6]},
                                   {field[9], .kind = field[8]},
                                   field[3],
                                   field[4],
                                   field[5]};
    return true;
}

int main(void)
{
    static struct harness harness;
    harness_open(&harness, 0);
    struct flows *flows = &harness.translator->flows;
    struct flow_record record = {};
    uint64_t cut_at = 0;
    while (read_flow(&record)) {
        uint64_t now = record.header.time;
        if (now - cut_at >= SECOND / 2) {
            flows_release(flows, harness.stream, now - (SECOND / 4));
            intervals_review(&flows->intervals, harness.stream, now);
            if (stream_has_pending(harness.stream))
                stream_cut(harness.stream, now, false);
            cut_at = now;
        }
        feed(&harness, &record, sizeof record, NULL);
    }
    flows_settle(flows, harness.stream, record.header.time);
    stream_cut(harness.stream, record.header.time, true);
    fwrite(harness.frames.data, harness.frames.size, 1, stdout);
    harness_close(&harness);
    return 0;
}
