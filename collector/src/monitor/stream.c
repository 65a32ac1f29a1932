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

static void count_event(struct monitor_stream *stream)
{
    if (!stream->count++)
        buffer_append(&stream->out, &(struct batch_header){}, sizeof(struct batch_header));
}

static struct map begin_event(struct monitor_stream *stream, const char *event)
{
    count_event(stream);
    struct map map = begin_map(&stream->out);
    pack_text(put(map, "event"), event);
    return map;
}

static void end_batch(struct monitor_stream *stream)
{
    struct batch_header header = {stream->out.size - sizeof header.size, 0xdd, htonl(stream->count)};
    if (stream->count)
        memcpy(stream->out.data, &header, sizeof header);
    stream->count = 0;
}

static bool format_detail(char detail[DETAIL_SIZE], const struct monitor_record *record)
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
        format_signal(detail, WTERMSIG(value));
    } else if (record->about == ABOUT_SET_MODE || record->about == ABOUT_EXEC_SETUID) {
        snprintf(detail, DETAIL_SIZE, "%04o", value);
    } else if (record->about == ABOUT_LISTEN) {
        snprintf(detail, DETAIL_SIZE, "port %u", record->port);
    } else if (record->about == ABOUT_CONNECT) {
        format_address(address, &record->address);
        snprintf(detail, DETAIL_SIZE, strchr(address, ':') ? "[%s]:%u" : "%s:%u", address, record->port);
    } else {
        return false;
    }
    return true;
}

// The fields that every event has, if they are wanted.
static struct map begin_record(struct monitor_stream *stream, const struct monitor_record *record, uint64_t wanted)
{
    count_event(stream);
    struct buffer tail = buffer_tail(&stream->out, LONGEST_START);
    struct map event = begin_map(&tail);
    pack_word(put(event, "event"), &op_names[record->op]);
    if (wanted >> WANT_TIME & 1)
        pack_uint64(put(event, "time"), record->time + stream->to_utc);
    if (wanted >> WANT_PID & 1)
        pack_uint32(put(event, "pid"), record->pid);
    if (wanted >> WANT_THREAD & 1)
        pack_uint32(put(event, "thread"), record->thread);
    if (wanted >> WANT_RULE & 1) {
        const struct rule_name *name = &stream->request->rule_names[record->rule % MAX_MONITOR_RULES];
        pack_padded(put(event, "rule"), name->text, sizeof name->text, name->size);
    }
    event = (struct map){&stream->out, stream->out.size + event.count_at};
    stream->out.size += tail.size;
    return event;
}

__attribute__((noinline)) static void put_details(struct monitor_stream *stream, struct map event,
                                                  const struct monitor_record *record, size_t size)
{
    struct bytes rest = {(const uint8_t *)(record + 1), size - sizeof *record};
    uint64_t wanted = stream->request->fields;
    char detail[DETAIL_SIZE];
    if (record->has_path && take_path(&rest, &record->path, &stream->path) && stream->path.size)
        pack_bytes(put(event, "path"), buffer_bytes(&stream->path));
    if (wanted >> WANT_DETAIL & 1 && format_detail(detail, record))
        pack_text(put(event, "detail"), detail);
    if (wanted >> WANT_SIZE & 1 && record->moved)
        pack_uint32(put(event, "size"), record->value);
    if (stream->request->max_data && record->moved)
        pack_bytes(put(event, "data"), rest);
}

static void add_visibility_change(struct monitor_stream *stream, const struct monitor_record *record)
{
    struct map event = begin_event(stream, record->visibility == GONE_DARK ? "dark" : "visible");
    if (stream->request->fields >> WANT_TIME & 1)
        pack_uint64(put(event, "time"), record->time + stream->to_utc);
    pack_uint32(put(event, "pid"), record->pid);
}

static int take_record(void *context, void *record, size_t size)
{
    struct monitor_stream *stream = context;
    uint64_t wanted = stream->request->fields;
    if (((const struct monitor_record *)record)->visibility) {
        add_visibility_change(stream, record);
        return 0;
    }
    struct map event = begin_record(stream, record, wanted);
    if (wanted >> WANT_PATH)
        put_details(stream, event, record, size);
    return stream->out.size < BATCH_SIZE ? 0 : -EAGAIN;
}

bool monitor_stream_make_ring(struct monitor_stream *stream, const struct request *request, uint64_t size)
{
    stream->request = request;
    stream->ring_map = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "monitor", 0, 0, size, NULL);
    stream->ring = stream->ring_map < 0 ? NULL : ring_buffer__new(stream->ring_map, take_record, stream, NULL);
    return stream->ring || log_error("cannot make the monitor's buffer: %s", strerror(errno));
}

void monitor_stream_close(struct monitor_stream *stream)
{
    ring_buffer__free(stream->ring);
    if (stream->ring_map >= 0)
        close(stream->ring_map);
    close(stream->socket);
    buffer_free(&stream->out);
    buffer_free(&stream->path);
}

// Returns 0 once all has gone, and otherwise why not.
static int flush(struct monitor_stream *stream)
{
    end_batch(stream);
    while (stream->sent < stream->out.size) {
        ssize_t size =
            send(stream->socket, stream->out.data + stream->sent, stream->out.size - stream->sent, MSG_NOSIGNAL);
        if (size < 0)
            return errno;
        stream->sent += size;
    }
    stream->sent = stream->out.size = 0;
    return 0;
}

void monitor_stream_send_ready(struct monitor_stream *stream)
{
    uint64_t events = stream->request->events;
    struct map ready = begin_event(stream, "ready");
    pack_uint64(put(ready, "data"), stream->request->max_data);
    pack_array(put(ready, "events"), __builtin_popcountll(events));
    for (enum op op = 0; op < OPS; op++)
        if (events >> op & 1)
            pack_text(ready.buffer, op_name(op));
    flush(stream);
}

void monitor_stream_send_error(struct monitor_stream *stream, const char *message)
{
    char text[(4 * LOG_LINE_SIZE) + 1];
    escape_text(text, message, LOG_LINE_SIZE);
    if (flush(stream) == 0) {
        pack_text(put(begin_event(stream, "error"), "message"), text);
        flush(stream);
    }
}

static void send_count(struct monitor_stream *stream, const char *event, __u64 *reported, const __u64 *counter)
{
    uint64_t count = __atomic_load_n(counter, __ATOMIC_RELAXED) - *reported;
    if (count)
        pack_uint64(put(begin_event(stream, event), "count"), count);
    *reported += count;
}

enum pumped monitor_stream_pump(struct monitor_stream *stream, const struct monitor_counters *counters)
{
    int error = flush(stream);
    bool emptied = true;
    if (!error) {
        stream->to_utc = boottime_to_utc();
        emptied = ring_buffer__consume(stream->ring) != -EAGAIN;
        send_count(stream, "lost", &stream->reported.lost, &counters->lost);
        send_count(stream, "refused", &stream->reported.refused, &counters->refused);
        send_count(stream, "skipped", &stream->reported.skipped, &counters->skipped);
        error = flush(stream);
    }
    if (error)
        return error == EAGAIN ? PUMPED_SOCKET_FULL : PUMPED_DISCONNECTED;
    return emptied ? PUMPED_ALL : PUMPED_SOME;
}
