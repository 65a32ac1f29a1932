// Where frames go: a recording, the spool and from there Kafka, or both.
#pragma once

#include "output/kafka.h"
#include "output/segments.h"

struct outputs {
    const char *recording_path;
    int recording;  // or -1
    bool segmented; // the recording is a folder
    struct segments segments;
    bool spooling;
    struct spool spool;
    struct kafka kafka;
    bool refusing;
};

bool outputs_open(struct outputs *outputs, const struct config *config, const uint8_t *host_id);
struct sink outputs_sink(struct outputs *outputs);
bool outputs_nearly_full(const struct outputs *outputs);
void outputs_pump(struct outputs *outputs);

// Waits a while for Kafka to take what the spool holds; the rest stays for the next run.
void outputs_flush(struct outputs *outputs);
void outputs_close(struct outputs *outputs);
