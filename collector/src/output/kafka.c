#include "output/kafka.h"

#include "output/stream.h"

#define RETRY_PAUSE (2 * SECOND)
#define LOG_INTERVAL (30 * SECOND)

enum { SCRAM_FIXED_IN = 0x02060100 }; // earlier versions repeat the client's nonce

static void note_error(struct kafka *kafka, const char *reason)
{
    uint64_t now = clock_ns(CLOCK_BOOTTIME);
    kafka->out_of_reach = true;
    if (!kafka->errors++ || now - kafka->logged_at > LOG_INTERVAL) {
        log_error("Kafka: %s; frames wait in the spool", reason);
        kafka->logged_at = now;
    }
}

static void on_error(rd_kafka_t *producer, int error, const char *reason, void *kafka)
{
    note_error(kafka, reason);
}

static void fail(struct kafka *kafka, rd_kafka_resp_err_t error)
{
    kafka->failed = true;
    kafka->retry_at = clock_ns(CLOCK_BOOTTIME) + RETRY_PAUSE;
    note_error(kafka, rd_kafka_err2str(error));
}

static void on_delivery(rd_kafka_t *producer, const rd_kafka_message_t *message, void *context)
{
    struct kafka *kafka = context;
    kafka->in_flight--;
    if (message->err) {
        fail(kafka, message->err);
    } else {
        kafka->acknowledged++;
        kafka->out_of_reach = false;
    }
}

static const char *security_protocol(const struct kafka_config *config)
{
    if (config->mechanism)
        return config->tls ? "sasl_ssl" : "sasl_plaintext";
    return config->tls ? "ssl" : "plaintext";
}

static bool configure(rd_kafka_conf_t *conf, const char *const properties[][2], char *problem, size_t size)
{
    for (size_t i = 0; properties[i][0]; i++)
        if (properties[i][1] && rd_kafka_conf_set(conf, properties[i][0], properties[i][1], problem, size))
            return false;
    return true;
}

rd_kafka_t *kafka_client(rd_kafka_type_t type, rd_kafka_conf_t *conf, const struct kafka_config *config,
                         const char *const extra_properties[][2])
{
    const char *const properties[][2] = {
        {"bootstrap.servers", config->brokers},
        {"client.id", "backtrail-collector"},
        {"reconnect.backoff.max.ms", "2000"},
        {"socket.keepalive.enable", "true"},
        {"log_level", "0"},
        {"security.protocol", security_protocol(config)},
        {"ssl.endpoint.identification.algorithm", "https"},
        {"ssl.ca.location", config->ca_file},
        {"ssl.certificate.location", config->certificate_file},
        {"ssl.key.location", config->key_file},
        {"sasl.mechanism", config->mechanism},
        {"sasl.username", config->username},
        {"sasl.password", config->password},
        {NULL, NULL},
    };
    char problem[512] = "";
    rd_kafka_t *client = NULL;
    if (configure(conf, properties, problem, sizeof problem) &&
        configure(conf, extra_properties, problem, sizeof problem))
        client = rd_kafka_new(type, conf, problem, sizeof problem);
    if (!client) {
        rd_kafka_conf_destroy(conf);
        log_error("Kafka: %s", problem);
    }
    return client;
}

bool kafka_open(struct kafka *kafka, const struct kafka_config *config, const uint8_t *host_id, struct spool *spool)
{
    // A frame that is sent twice does no harm, so the producer need not be idempotent.
    static const char *const properties[][2] = {
        {"acks", "all"},
        {"allow.auto.create.topics", "false"}, // ingest creates the topic, with the settings that it needs
        {"linger.ms", "0"},
        {"message.timeout.ms", "0"},
        {"message.max.bytes", "1048000"},
        {"max.in.flight.requests.per.connection", "1"},
        {NULL, NULL},
    };
    if (config->mechanism && strcmp(config->mechanism, "PLAIN") != 0 && rd_kafka_version() < SCRAM_FIXED_IN)
        log_error(
            "Kafka 4 and later refuse SCRAM from librdkafka %s; for those, use PLAIN over TLS or librdkafka 2.6.1",
            rd_kafka_version_str());
    *kafka = (struct kafka){.topic = config->topic, .key = host_id, .spool = spool};
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_opaque(conf, kafka);
    rd_kafka_conf_set_error_cb(conf, on_error);
    rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    kafka->producer = kafka_client(RD_KAFKA_PRODUCER, conf, config, properties);
    return kafka->producer;
}

void kafka_close(struct kafka *kafka)
{
    if (kafka->producer)
        rd_kafka_destroy(kafka->producer);
    kafka->producer = NULL;
}

static void send_segment(struct kafka *kafka)
{
    for (struct bytes frame; !kafka->failed && (frame = spool_take(kafka->spool)).size;) {
        rd_kafka_resp_err_t error = rd_kafka_producev(
            kafka->producer, RD_KAFKA_V_TOPIC(kafka->topic), RD_KAFKA_V_KEY(kafka->key, ID_SIZE),
            RD_KAFKA_V_VALUE((void *)frame.data, frame.size), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_END);
        if (error)
            fail(kafka, error);
        else
            kafka->in_flight++;
    }
}

// Frames go out in rounds. If any of a round fails, the whole round is sent again.
void kafka_pump(struct kafka *kafka, uint64_t timeout)
{
    rd_kafka_poll(kafka->producer, (int)(timeout / MILLISECOND));
    if (kafka->in_flight)
        return;
    spool_settle(kafka->spool, !kafka->failed);
    kafka->failed = false;
    if (clock_ns(CLOCK_BOOTTIME) >= kafka->retry_at)
        send_segment(kafka);
}
