#include "core/health_server.h"

#include <errno.h>
#include <inttypes.h>
#include <microhttpd.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#define STALE (30 * SECOND)
#define PEAK_WINDOW (30 * SECOND)

enum { MAX_CLIENTS = 32, CLIENT_TIMEOUT_SECONDS = 10 };

struct health_server {
    struct MHD_Daemon *server;
    pthread_mutex_t lock;
    struct metrics metrics;
    // The peaks of the current window and the one before, so that a scrape each half minute misses none.
    struct peaks {
        uint64_t window, ring_fill, write_delay;
    } peaks[2];
};

static void write_heading(FILE *out, const char *name, const char *help)
{
    const char *type = strstr(name, "_total") ? "counter" : "gauge";
    fprintf(out, "# HELP backtrail_collector_%s %s\n# TYPE backtrail_collector_%s %s\n", name, help, name, type);
}

static void write_metric(FILE *out, const char *name, const char *help, uint64_t value)
{
    write_heading(out, name, help);
    fprintf(out, "backtrail_collector_%s %" PRIu64 "\n", name, value);
}

static void write_metrics(FILE *out, const struct metrics *metrics, bool ready)
{
    write_metric(out, "ready", "Whether an event of the collector's own came back lately.", ready);
    write_metric(out, "records_produced_total", "Records that the kernel tried to send.", metrics->produced);
    write_metric(out, "records_received_total", "Records read from the ring.", metrics->received);
    write_metric(out, "events_total", "Events written.", metrics->events);
    write_metric(out, "frames_total", "Frames written.", metrics->frames);
    write_metric(out, "written_bytes_total", "Bytes of frames written.", metrics->bytes);
    write_metric(out, "ring_size_bytes", "The size of the ring.", metrics->ring_size);
    write_metric(out, "ring_fill_bytes", "The most that waited in the ring lately.", metrics->ring_fill);
    write_heading(out, "write_delay_seconds", "The longest time lately from an event until it was written.");
    fprintf(out, "backtrail_collector_write_delay_seconds %.6f\n", (double)metrics->write_delay / SECOND);
    write_metric(out, "spool_bytes", "Bytes that Kafka has yet to acknowledge.", metrics->spool_bytes);
    write_metric(out, "shedding", "Whether only process records are kept, for lack of disk.", metrics->shedding);
    write_metric(out, "kafka_acknowledged_total", "Frames that Kafka acknowledged.", metrics->kafka_acknowledged);
    write_metric(out, "kafka_errors_total", "Failed connections and deliveries.", metrics->kafka_errors);
    write_heading(out, "lost_total", "Records and events lost.");
    for (size_t reason = 0; reason < LOSS_REASONS; reason++)
        fprintf(out, "backtrail_collector_lost_total{reason=\"%s\"} %" PRIu64 "\n", loss_names[reason],
                metrics->lost[reason]);
}

static unsigned int write_verdict(FILE *out, bool good, const char *trouble)
{
    fprintf(out, "%s\n", good ? "ok" : trouble);
    return good ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE;
}

static unsigned int write_page(FILE *out, const char *path, const struct metrics *metrics)
{
    uint64_t now = clock_ns(CLOCK_BOOTTIME);
    bool ready = metrics->echoed && now - metrics->echoed < STALE;
    if (strcmp(path, "/healthz") == 0)
        return write_verdict(out, !metrics->updated || now - metrics->updated < STALE, "the ring is not being read");
    if (strcmp(path, "/readyz") == 0)
        return write_verdict(out, ready, "no event of the collector's own has come back");
    if (strcmp(path, "/metrics") == 0) {
        write_metrics(out, metrics, ready);
        return MHD_HTTP_OK;
    }
    fputs("try /healthz, /readyz or /metrics\n", out);
    return MHD_HTTP_NOT_FOUND;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path, const char *method,
                              const char *version, const char *upload,
                              size_t *upload_size, // NOLINT(readability-non-const-parameter): the library's type
                              void **request)
{
    struct health_server *health = context;
    pthread_mutex_lock(&health->lock);
    struct metrics metrics = health->metrics;
    pthread_mutex_unlock(&health->lock);

    char *page = NULL;
    size_t size = 0;
    FILE *out = check_alloc(open_memstream(&page, &size));
    unsigned int code = write_page(out, path, &metrics);
    fclose(out);
    struct MHD_Response *response = check_alloc(MHD_create_response_from_buffer(size, page, MHD_RESPMEM_MUST_FREE));
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8");
    enum MHD_Result result = MHD_queue_response(connection, code, response);
    MHD_destroy_response(response);
    return result;
}

static struct addrinfo *resolve(const char *address)
{
    const char *colon = strrchr(address, ':');
    char *end = NULL;
    unsigned long port = colon ? strtoul(colon + 1, &end, 10) : 0;
    if (!port || port > UINT16_MAX || *end) {
        log_error("listen must be HOST:PORT, such as 127.0.0.1:8751, not %s", address);
        return NULL;
    }
    bool bracketed = address[0] == '[' && colon[-1] == ']';
    char *host = check_alloc(strndup(address + bracketed, colon - address - (bracketed ? 2 : 0)));
    struct addrinfo wanted = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    int error = getaddrinfo(*host ? host : NULL, colon + 1, &wanted, &found);
    free(host);
    if (error)
        log_error("cannot listen on %s: %s", address, gai_strerror(error));
    return found;
}

static int listen_on(const char *address)
{
    struct addrinfo *found = resolve(address);
    if (!found)
        return -1;
    int listener = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(listener, found->ai_addr, found->ai_addrlen) != 0 || listen(listener, MAX_CLIENTS) != 0) {
        log_error("cannot listen on %s: %s", address, strerror(errno));
        if (listener >= 0)
            close(listener);
        listener = -1;
    }
    freeaddrinfo(found);
    return listener;
}

struct health_server *health_server_open(const char *address)
{
    int listener = listen_on(address);
    if (listener < 0)
        return NULL;
    struct health_server *health = check_alloc(calloc(1, sizeof *health));
    pthread_mutex_init(&health->lock, NULL);
    health->server =
        check_alloc(MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, health,
                                     MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT, MAX_CLIENTS,
                                     MHD_OPTION_CONNECTION_TIMEOUT, CLIENT_TIMEOUT_SECONDS, MHD_OPTION_END));
    return health;
}

void health_server_close(struct health_server *health)
{
    if (health)
        MHD_stop_daemon(health->server);
    free(health);
}

void health_server_publish(struct health_server *health, const struct metrics *metrics)
{
    pthread_mutex_lock(&health->lock);
    struct peaks *peaks = health->peaks;
    if (peaks[0].window != metrics->updated / PEAK_WINDOW) {
        peaks[1] = peaks[0];
        peaks[0] = (struct peaks){metrics->updated / PEAK_WINDOW};
    }
    peaks[0].ring_fill = MAX(peaks[0].ring_fill, metrics->ring_fill);
    peaks[0].write_delay = MAX(peaks[0].write_delay, metrics->write_delay);
    health->metrics = *metrics;
    health->metrics.ring_fill = MAX(peaks[0].ring_fill, peaks[1].ring_fill);
    health->metrics.write_delay = MAX(peaks[0].write_delay, peaks[1].write_delay);
    pthread_mutex_unlock(&health->lock);
}
