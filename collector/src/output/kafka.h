// Sends the spool to Kafka.
#pragma once

#include <librdkafka/rdkafka.h>

#include "config/config.h"
#include "output/spool.h"

struct kafka {
    rd_kafka_t *producer;
    const char *topic;
    const uint8_t *key;
    struct spool *spool;
    size_t in_flight;
    bool out_of_reach; // there has been an error since the last acknowledgement
    bool failed;       // one of those in flight
    uint64_t retry_at, logged_at;
    uint64_t acknowledged, errors;
};

// Takes `conf` over. `extra_properties` ends with a null name.
rd_kafka_t *kafka_client(rd_kafka_type_t type, rd_kafka_conf_t *conf, const struct kafka_config *config,
                         const char *const extra_properties[][2]);

bool kafka_open(struct kafka *kafka, const struct kafka_config *config, const uint8_t *host_id, struct spool *spool);
void kafka_close(struct kafka *kafka);

// Takes in acknowledgements, waiting at most `timeout` for one, and sends what the spool holds.
void kafka_pump(struct kafka *kafka, uint64_t timeout);
