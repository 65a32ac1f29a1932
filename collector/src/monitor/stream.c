#include "monitor/stream.h"

#include <arpa/inet.h>
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/state.h"
#include "events/actions.h"
#include "events/text.h"

#define BATCH_SIZE (64 * KIB)

enum { LONGEST_START = 256 };

// A length, and the start of a MessagePack array.
struct __attribute__((packed)) batch_header {
    uint32_t size;
    uint8_t array32;
    uint32_t count;
};

static void count_event(struct feed *feed)
{
    if (!feed->count++)
        buffer_append(&feed->out, &(struct batch_header){}, sizeof(struct batch_header));
}

static struct map begin_event(struct feed *feed, const char *event)
{
    count_event(feed);
    struct map map = begin_map(&feed->out);
    pack_text(put(map, "event"), event);
    return map;
}

static void end_batch(struct feed *feed)
{
    struct batch_header header = {feed->out.size - sizeof header.size, 0xdd, htonl(feed->count)};
    if (feed->count)
        memcpy(feed->out.data, &header, sizeof header);
    feed->count = 0;
}

static bool spell_detail(char detail[DETAIL_SIZE], const struct monitor_record *record)
{
    static const char *const access[] = {"", "r", "w", "rw"};
    char address[INET6_ADDRSTRLEN];
    int value = (int)record->value;
    if (record->op == OP_OPEN) {
        strcpy(detail, access[value % LENGTH(access)]);
    } else if (record->op == OP_FORK) {
        snprintf(detail, DETAIL_SIZE, "%d", value);
    } else if (record->op == OP_EXIT && !WIFSIGNALED(value)) {
        snprintf(detail, DETAIL_SIZE, "exit %d", WEXITSTATUS(value));
    } else if (record->op == OP_EXIT || record->op == OP_SIGNAL) {
        spell_signal(detail, WTERMSIG(value));
    } else if (record->about == ABOUT_SET_MODE || record->about == ABOUT_EXEC_SETUID) {
        snprintf(detail, DETAIL_SIZE, "%04o", value);
    } else if (record->about == ABOUT_LISTEN) {
        snprintf(detail, DETAIL_SIZE, "port %u", record->port);
    } else if (record->about == ABOUT_CONNECT) {
        spell_address(address, &record->address);
        snprintf(detail, DETAIL_SIZE, strchr(address, ':') ? "[%s]:%u" : "%s:%u", address, record->port);
    } else {
        return false;
    }
    return true;
}

// The fields that every event has, if they are wanted.
static struct map begin_record(struct feed *feed, const struct monitor_record *record, uint64_t wanted)
{
    count_event(feed);
    struct buffer tail = buffer_tail(&feed->out, LONGEST_START);
    struct map event = begin_map(&tail);
    pack_word(put(event, "event"), &op_names[record->op]);
    if (wanted >> WANT_TIME & 1)
        pack_uint64(put(event, "time"), record->time + feed->to_utc);
    if (wanted >> WANT_PID & 1)
        pack_uint32(put(event, "pid"), record->pid);
    if (wanted >> WANT_THREAD & 1)
        pack_uint32(put(event, "thread"), record->thread);
    if (wanted >> WANT_RULE & 1) {
        const struct rule_name *name = &feed->request->rule_names[record->rule % MOST_MONITOR_RULES];
        pack_padded(put(event, "rule"), name->text, sizeof name->text, name->size);
    }
    event = (struct map){&feed->out, feed->out.size + event.count_at};
    feed->out.size += tail.size;
    return event;
}

__attribute__((noinline)) static void put_particulars(struct feed *feed, struct map event,
                                                      const struct monitor_record *record, size_t size)
{
    struct bytes rest = {(const uint8_t *)(record + 1), size - sizeof *record};
    uint64_t wanted = feed->request->fields;
    char detail[DETAIL_SIZE];
    if (record->has_path && take_path(&rest, &record->path, &feed->path) && feed->path.size)
        pack_bytes(put(event, "path"), buffer_bytes(&feed->path));
    if (wanted >> WANT_DETAIL & 1 && spell_detail(detail, record))
        pack_text(put(event, "detail"), detail);
    if (wanted >> WANT_SIZE & 1 && record->moved)
        pack_uint32(put(event, "size"), record->value);
    if (feed->request->most_data && record->moved)
        pack_bytes(put(event, "data"), rest);
}

static int take_record(void *context, void *record, size_t size)
{
    struct feed *feed = context;
    uint64_t wanted = feed->request->fields;
    struct map event = begin_record(feed, record, wanted);
    if (wanted >> WANT_PATH)
        put_particulars(feed, event, record, size);
    return feed->out.size < BATCH_SIZE ? 0 : -EAGAIN;
}

bool feed_make_ring(struct feed *feed, const struct request *request, uint64_t size)
{
    feed->request = request;
    feed->ring_map = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "monitor", 0, 0, size, NULL);
    feed->ring = feed->ring_map < 0 ? NULL : ring_buffer__new(feed->ring_map, take_record, feed, NULL);
    return feed->ring || complain("cannot make the monitor's buffer: %s", strerror(errno));
}

void feed_close(struct feed *feed)
{
    ring_buffer__free(feed->ring);
    if (feed->ring_map >= 0)
        close(feed->ring_map);
    close(feed->socket);
    buffer_free(&feed->out);
    buffer_free(&feed->path);
}

// Returns 0 once all has gone, and otherwise why not.
static int flush(struct feed *feed)
{
    end_batch(feed);
    while (feed->sent < feed->out.size) {
        ssize_t size = send(feed->socket, feed->out.data + feed->sent, feed->out.size - feed->sent, MSG_NOSIGNAL);
        if (size < 0)
            return errno;
        feed->sent += size;
    }
    feed->sent = feed->out.size = 0;
    return 0;
}

void feed_say_ready(struct feed *feed)
{
    uint64_t events = feed->request->events;
    struct map ready = begin_event(feed, "ready");
    pack_uint64(put(ready, "data"), feed->request->most_data);
    pack_array(put(ready, "events"), __builtin_popcountll(events));
    for (enum op op = 0; op < OPS; op++)
        if (events >> op & 1)
            pack_text(ready.buffer, op_name(op));
    flush(feed);
}

void feed_say_error(struct feed *feed, const char *message)
{
    char text[(4 * COMPLAINT_SIZE) + 1];
    escape_text(text, message, COMPLAINT_SIZE);
    if (flush(feed) == 0) {
        pack_text(put(begin_event(feed, "error"), "message"), text);
        flush(feed);
    }
}

static void say_count(struct feed *feed, const char *event, __u64 *said, const __u64 *counter)
{
    uint64_t count = __atomic_load_n(counter, __ATOMIC_RELAXED) - *said;
    if (count)
        pack_uint64(put(begin_event(feed, event), "count"), count);
    *said += count;
}

enum pumped feed_pump(struct feed *feed, const struct monitor_counters *counters)
{
    int error = flush(feed);
    bool emptied = true;
    if (!error) {
        feed->to_utc = distance_to_utc();
        emptied = ring_buffer__consume(feed->ring) != -EAGAIN;
        say_count(feed, "lost", &feed->said.lost, &counters->lost);
        say_count(feed, "refused", &feed->said.refused, &counters->refused);
        error = flush(feed);
    }
    if (error)
        return error == EAGAIN ? PUMPED_TO_THE_BRIM : PUMPED_TO_NOBODY;
    return emptied ? PUMPED_ALL : PUMPED_SOME;
}
