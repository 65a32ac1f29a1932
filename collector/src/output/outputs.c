#include "output/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define FLUSH_TIMEOUT (10 * SECOND)
#define FLUSH_TIMEOUT_AFTER_ERROR (1500 * MILLISECOND)

static bool names_folder(const char *path)
{
    struct stat status;
    return path[strlen(path) - 1] == '/' || (stat(path, &status) == 0 && S_ISDIR(status.st_mode));
}

bool outputs_open(struct outputs *outputs, const struct config *config, const uint8_t *host_id)
{
    *outputs = (struct outputs){.recording_path = config->output, .recording = -1};
    outputs->segmented = config->output && names_folder(config->output);
    if (outputs->segmented && !segments_open(&outputs->segments, config->output, &config->segments))
        return false;
    if (config->output && !outputs->segmented) {
        outputs->recording = open(config->output, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
        if (outputs->recording < 0)
            return log_error("cannot write %s: %s", config->output, strerror(errno));
    }
    if (!config->kafka.brokers)
        return true;
    char *folder = xasprintf("%s/spool", config->state_dir);
    outputs->spooling = spool_open(&outputs->spool, folder, config->spool_size);
    free(folder);
    return outputs->spooling && kafka_open(&outputs->kafka, &config->kafka, host_id, &outputs->spool);
}

static bool refused(const struct outputs *outputs, const char *what)
{
    if (!outputs->refusing)
        log_error("cannot write to %s: %s; events are being lost, and counted", what,
                  errno == EDQUOT ? "it has reached its limit" : strerror(errno));
    return false;
}

static enum delivery deliver(void *context, struct bytes frame, bool final)
{
    struct outputs *outputs = context;
    int wanted = (outputs->recording >= 0) + outputs->segmented + outputs->spooling;
    int taken = 0;
    if (outputs->recording >= 0)
        taken += append_whole(outputs->recording, frame) || refused(outputs, outputs->recording_path);
    if (outputs->segmented)
        taken += segments_append(&outputs->segments, frame) || refused(outputs, outputs->recording_path);
    if (outputs->spooling)
        taken += spool_append(&outputs->spool, frame, final) || refused(outputs, "the spool");
    outputs->refusing = taken < wanted;
    outputs_pump(outputs);
    if (taken == wanted)
        return DELIVERED;
    return taken ? DELIVERED_IN_PART : NOT_DELIVERED;
}

struct sink outputs_sink(struct outputs *outputs)
{
    return (struct sink){deliver, outputs};
}

bool outputs_nearly_full(const struct outputs *outputs)
{
    return outputs->refusing || (outputs->recording >= 0 && disk_nearly_full(outputs->recording)) ||
           (outputs->segmented && disk_nearly_full(outputs->segments.files.folder)) ||
           (outputs->spooling && spool_nearly_full(&outputs->spool));
}

void outputs_pump(struct outputs *outputs)
{
    if (outputs->spooling)
        kafka_pump(&outputs->kafka, 0);
}

void outputs_flush(struct outputs *outputs)
{
    if (outputs->recording >= 0)
        fdatasync(outputs->recording);
    if (!outputs->spooling)
        return;
    // As long as Kafka keeps taking frames, it is given more time.
    uint64_t backlog = UINT64_MAX;
    for (uint64_t progressed_at = 0; spool_backlog(&outputs->spool);) {
        uint64_t now = clock_ns(CLOCK_BOOTTIME);
        if (spool_backlog(&outputs->spool) < backlog) {
            backlog = spool_backlog(&outputs->spool);
            progressed_at = now;
        } else if (now - progressed_at > (outputs->kafka.out_of_reach ? FLUSH_TIMEOUT_AFTER_ERROR : FLUSH_TIMEOUT)) {
            log_error("Kafka has not taken %" PRIu64 " bytes; the next run sends them from the spool", backlog);
            return;
        }
        kafka_pump(&outputs->kafka, 50 * MILLISECOND);
    }
}

void outputs_close(struct outputs *outputs)
{
    if (outputs->recording >= 0)
        close(outputs->recording);
    if (outputs->segmented)
        segments_close(&outputs->segments);
    if (outputs->spooling) {
        kafka_close(&outputs->kafka);
        spool_close(&outputs->spool);
    }
}
