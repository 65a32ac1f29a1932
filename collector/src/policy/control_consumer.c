#include "policy/control_consumer.h"

// The producer already says when the brokers are out of reach.
static void on_error(rd_kafka_t *consumer, int error, const char *reason, void *context)
{
}

bool control_open(struct control *control, const struct kafka_config *config, const char *topic)
{
    static const char *const properties[][2] = {
        {"auto.offset.reset", "earliest"},
        {"enable.auto.commit", "false"},
        {"fetch.wait.max.ms", "10000"},
        {"queued.max.messages.kbytes", "1024"},
        {"max.partition.fetch.bytes", "65536"},
        {"topic.metadata.refresh.interval.ms", "30000"},
        {NULL, NULL},
    };
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_error_cb(conf, on_error);
    *control = (struct control){kafka_client(RD_KAFKA_CONSUMER, conf, config, properties)};
    if (!control->consumer)
        return false;
    control->topic = rd_kafka_topic_new(control->consumer, topic, NULL);
    return (control->topic && rd_kafka_consume_start(control->topic, 0, RD_KAFKA_OFFSET_BEGINNING) == 0) ||
           log_error("Kafka: cannot read %s: %s", topic, rd_kafka_err2str(rd_kafka_last_error()));
}

static void drop_message(struct control *control)
{
    if (control->message)
        rd_kafka_message_destroy(control->message);
    control->message = NULL;
}

void control_close(struct control *control)
{
    drop_message(control);
    if (control->topic) {
        rd_kafka_consume_stop(control->topic, 0);
        rd_kafka_topic_destroy(control->topic);
    }
    if (control->consumer)
        rd_kafka_destroy(control->consumer);
}

struct bytes control_next(struct control *control)
{
    rd_kafka_poll(control->consumer, 0);
    for (drop_message(control); (control->message = rd_kafka_consume(control->topic, 0, 0)); drop_message(control)) {
        const rd_kafka_message_t *message = control->message;
        if (message->err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
            log_error("Kafka: this host may not read %s", rd_kafka_topic_name(control->topic));
        if (!message->err && message->payload)
            return (struct bytes){message->payload, message->len};
    }
    return (struct bytes){};
}
