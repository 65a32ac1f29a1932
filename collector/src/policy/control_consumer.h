// Reads the control topic from its start. It joins no consumer group, since every host needs every message.
#pragma once

#include "output/kafka.h"

struct control {
    rd_kafka_t *consumer;
    rd_kafka_topic_t *topic;
    rd_kafka_message_t *message;
};

bool control_open(struct control *control, const struct kafka_config *config, const char *topic);
void control_close(struct control *control);

// The next message, which lasts until the next call. Its data is null if none is waiting.
struct bytes control_next(struct control *control);
