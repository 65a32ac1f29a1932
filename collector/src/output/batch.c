#include "output/batch.h"

#define FULL_SIZE (256 * KIB)

enum { TAIL_SIZE = 64 }; // holds an object, or a flow without its remarks

enum event_type {
    EVENT_FLOW,
    EVENT_DESCRIPTION,
    EVENT_NAME,
    EVENT_MOVE,
    EVENT_FINDING,
    EVENT_DECISION,
    EVENT_LEVEL,
    EVENT_SOCKET,
    EVENT_RELAY,
    EVENT_CONNECTION,
    EVENT_START,
    EVENT_FILE,
};

#define OP(constant, text) [constant] = WORD(text)
const struct word op_names[OPS] = {
    OP(OP_NONE, ""),
    OP(OP_FORK, "fork"),
    OP(OP_EXEC, "exec"),
    OP(OP_LOAD, "load"),
    OP(OP_READ, "read"),
    OP(OP_WRITE, "write"),
    OP(OP_MAP, "map"),
    OP(OP_CONNECT, "connect"),
    OP(OP_SEND, "send"),
    OP(OP_ACCEPT, "accept"),
    OP(OP_RECEIVE, "receive"),
    OP(OP_TRANSFER, "transfer"),
    OP(OP_CREATE, "create"),
    OP(OP_RENAME, "rename"),
    OP(OP_LINK, "link"),
    OP(OP_UNLINK, "unlink"),
    OP(OP_TRUNCATE, "truncate"),
    OP(OP_CHMOD, "chmod"),
    OP(OP_CHOWN, "chown"),
    OP(OP_SETXATTR, "setxattr"),
    OP(OP_MOUNT, "mount"),
    OP(OP_COPY_UP, "copy_up"),
    OP(OP_SIGNAL, "signal"),
    OP(OP_PTRACE, "ptrace"),
    OP(OP_SETUID, "setuid"),
    OP(OP_CAPABILITIES, "capabilities"),
    OP(OP_NAMESPACE, "namespace"),
    OP(OP_MODULE, "module"),
    OP(OP_BPF, "bpf"),
    OP(OP_LISTEN, "listen"),
    OP(OP_OPEN, "open"),
    OP(OP_EXIT, "exit"),
    OP(OP_LOGIN, "login"),
    OP(OP_LOGIN_FAILED, "login_failed"),
    OP(OP_CLOCK, "clock"),
};

const char *op_name(enum op op)
{
    return op_names[op].text;
}

void batch_begin(struct batch *batch, uint64_t now)
{
    if (batch->object_count)
        memset(batch->slots, 0, sizeof batch->slots);
    batch->began = batch->earliest = now;
    batch->objects.size = batch->events.size = 0;
    batch->object_count = batch->event_count = 0;
    batch->needs_second_version = batch->has_context = false;
}

void batch_free(struct batch *batch)
{
    buffer_free(&batch->objects);
    buffer_free(&batch->events);
}

// An object takes 25 bytes or more, so a batch is full long before its slots are.
bool batch_is_full(const struct batch *batch)
{
    return batch->objects.size + batch->events.size >= FULL_SIZE;
}

static inline __attribute__((always_inline)) void pack_key(struct buffer *out, const struct object_key *key)
{
    pack_bin(out, offsetof(struct object_key, kind));
    buffer_append(out, key, offsetof(struct object_key, kind));
}

static void pack_object(struct buffer *objects, const struct object_key *key)
{
    bool process = key->kind == KIND_PROCESS;
    struct buffer out = buffer_tail(objects, TAIL_SIZE);
    pack_array(&out, process ? 4 : 3);
    pack_uint16(&out, key->kind);
    pack_key(&out, key);
    key->durable ? pack_true(&out) : pack_false(&out);
    if (process)
        pack_uint32(&out, key->generation);
    objects->size += out.size;
}

// The object's slot, or the free one that it would take.
static inline size_t slot_of(const struct batch *batch, const struct object_key *key)
{
    size_t slot = mix(key->number + key->scope, key->generation) % BATCH_OBJECT_SLOTS;
    while (batch->slots[slot] && !same_object(&batch->keys[batch->slots[slot] - 1], key))
        slot = (slot + 1) % BATCH_OBJECT_SLOTS;
    return slot;
}

bool batch_names(const struct batch *batch, const struct object_key *object)
{
    return batch->slots[slot_of(batch, object)];
}

__attribute__((noinline)) static uint32_t look_up(struct batch *batch, const struct object_key *key)
{
    size_t slot = slot_of(batch, key);
    if (!batch->slots[slot]) {
        batch->keys[batch->object_count] = *key;
        batch->slots[slot] = ++batch->object_count;
        pack_object(&batch->objects, key);
    }
    return batch->slots[slot] - 1;
}

// Events in a row are mostly about the same process and the same other object.
static inline uint32_t index_of(struct batch *batch, const struct object_key *key)
{
    uint32_t *latest = &batch->latest[key->kind == KIND_PROCESS];
    if (*latest >= batch->object_count || !same_object(&batch->keys[*latest], key))
        *latest = look_up(batch, key);
    return *latest;
}

static inline __attribute__((always_inline)) struct buffer *begin_event(struct batch *batch, enum event_type type,
                                                                        size_t fields)
{
    batch->event_count++;
    struct buffer head = buffer_tail(&batch->events, TAIL_SIZE);
    pack_array(&head, 1 + fields);
    pack_uint8(&head, type);
    batch->events.size += head.size;
    return &batch->events;
}

static inline __attribute__((always_inline)) void pack_offset(struct buffer *out, int64_t offset)
{
    if (offset == (int32_t)offset)
        pack_fix_int32(out, (int32_t)offset);
    else
        pack_fix_int64(out, offset);
}

static inline __attribute__((always_inline)) void pack_time(struct batch *batch, uint64_t time)
{
    pack_offset(&batch->events, (int64_t)(time - batch->began));
}

static inline __attribute__((always_inline)) struct buffer *begin_event_about(struct batch *batch, enum event_type type,
                                                                              size_t fields,
                                                                              const struct object_key *object,
                                                                              uint64_t at)
{
    uint32_t index = index_of(batch, object);
    struct buffer *out = begin_event(batch, type, fields);
    struct buffer tail = buffer_tail(out, TAIL_SIZE);
    pack_uint32(&tail, index);
    pack_offset(&tail, (int64_t)(at - batch->began));
    out->size += tail.size;
    return out;
}

// These follow the fields that only importers fill.
static inline __attribute__((always_inline)) void pack_causality(struct batch *batch, const struct flow *flow)
{
    struct buffer tail = buffer_tail(&batch->events, TAIL_SIZE);
    pack_nil(&tail);
    pack_false(&tail);
    pack_false(&tail);
    pack_uint8(&tail, flow->interval);
    pack_uint32(&tail, flow->position);
    flow->cause.at ? pack_offset(&tail, (int64_t)(flow->cause.at - batch->began)) : (void)pack_nil(&tail);
    flow->cause.guessed ? pack_true(&tail) : pack_false(&tail);
    batch->events.size += tail.size;
    batch->needs_second_version |= flow->interval != NO_INTERVAL;
}

static inline __attribute__((always_inline)) void add_flow(struct batch *batch, const struct flow *flow)
{
    if (flow->last < batch->earliest && !flow->inferred)
        batch->earliest = flow->last;
    bool causality = flow->interval || flow->position || flow->cause.at;
    bool remarks = flow->inferred || flow->detail || causality;
    uint32_t source = index_of(batch, flow->source);
    uint32_t target = index_of(batch, flow->target);
    struct buffer *out = begin_event(batch, EVENT_FLOW, 7 + (2 * remarks) + (7 * causality));
    struct buffer tail = buffer_tail(out, TAIL_SIZE);
    pack_word(&tail, &op_names[flow->op]);
    pack_uint32(&tail, source);
    pack_uint32(&tail, target);
    pack_offset(&tail, (int64_t)(flow->first - batch->began));
    if (flow->lasting)
        pack_nil(&tail);
    else
        pack_uint64(&tail, flow->last > flow->first ? flow->last - flow->first : 0);
    pack_uint64(&tail, flow->count);
    pack_uint32(&tail, flow->thread);
    out->size += tail.size;
    if (remarks) {
        flow->inferred ? pack_true(out) : pack_false(out);
        flow->detail ? pack_text(out, flow->detail) : (void)pack_nil(out);
    }
    if (causality)
        pack_causality(batch, flow);
}

void batch_add_flow(struct batch *batch, const struct flow *flow)
{
    add_flow(batch, flow);
}

void batch_add_single(struct batch *batch, const struct flow_record *record, uint32_t position, struct cause cause)
{
    const struct record_header *header = &record->header;
    struct flow flow = {header->op,    &record->source, &record->target,      record->first, header->time,
                        record->count, header->thread,  .position = position, .cause = cause};
    add_flow(batch, &flow);
}

void batch_add_relay(struct batch *batch, const struct flow *sent, const struct object_key *client,
                     uint32_t receiving_thread, uint32_t received_position)
{
    struct buffer *out = begin_event_about(batch, EVENT_RELAY, sent->cause.at ? 10 : 5, sent->source, sent->first);
    pack_uint32(out, index_of(batch, sent->target));
    pack_uint32(out, sent->thread);
    pack_uint32(out, sent->position);
    if (!sent->cause.at)
        return;
    pack_uint32(out, index_of(batch, client));
    pack_uint64(out, sent->first > sent->cause.at ? sent->first - sent->cause.at : 0);
    pack_uint32(out, receiving_thread);
    pack_uint32(out, received_position);
    sent->cause.guessed ? pack_true(out) : pack_false(out);
}

void batch_add_edge(struct batch *batch, const struct record_header *header, enum op op,
                    const struct object_key *source, const struct object_key *target, const char *detail)
{
    struct flow flow = {op, source,         target,           header->time,         header->time,
                        1,  header->thread, .detail = detail, .cause = batch->cause};
    add_flow(batch, &flow);
}

struct map batch_describe(struct batch *batch, const struct object_key *object, uint64_t at)
{
    return begin_map(begin_event_about(batch, EVENT_DESCRIPTION, 3, object, at));
}

struct buffer *batch_begin_start(struct batch *batch, const struct process_record *record)
{
    const struct record_header *header = &record->header;
    uint32_t parent = index_of(batch, &record->parent);
    struct buffer *out = begin_event_about(batch, EVENT_START, 10, &record->process, header->time);
    struct buffer tail = buffer_tail(out, TAIL_SIZE);
    pack_uint32(&tail, parent);
    header->op == OP_EXEC ? pack_true(&tail) : pack_false(&tail);
    pack_uint32(&tail, header->thread);
    pack_uint32(&tail, record->ppid);
    record->ns_pid == record->process.generation ? pack_nil(&tail) : pack_uint32(&tail, record->ns_pid);
    out->size += tail.size;
    batch->needs_second_version = true;
    if (header->time < batch->earliest)
        batch->earliest = header->time;
    return out;
}

struct buffer *batch_begin_socket(struct batch *batch, const struct object_key *socket, uint64_t at)
{
    return begin_event_about(batch, EVENT_SOCKET, 10, socket, at);
}

static inline __attribute__((always_inline)) void pack_step(struct buffer *out, const struct step *step, uint64_t after,
                                                            uint32_t thread)
{
    static const uint8_t codes[OPS] = {[OP_ACCEPT] = 0, [OP_CONNECT] = 1, [OP_RECEIVE] = 2, [OP_SEND] = 3};
    uint64_t span = step->last > step->first ? step->last - step->first : 0;
    bool is_plain = !span && step->thread == thread;
    struct buffer tail = buffer_tail(out, TAIL_SIZE);
    pack_array(&tail, is_plain ? 3 : 5);
    pack_uint8(&tail, codes[step->op]);
    pack_int64(&tail, (int64_t)(step->first - after));
    pack_uint32(&tail, step->position);
    if (!is_plain) {
        pack_uint64(&tail, span);
        pack_uint32(&tail, step->thread);
    }
    out->size += tail.size;
}

struct buffer *batch_begin_connection(struct batch *batch, const struct inet_socket_record *opened,
                                      const struct object_key *process, const struct step *steps, size_t count)
{
    uint32_t index = index_of(batch, process);
    struct buffer *out = begin_event(batch, EVENT_CONNECTION, 12);
    struct buffer tail = buffer_tail(out, TAIL_SIZE);
    pack_key(&tail, &opened->socket);
    pack_offset(&tail, (int64_t)(opened->header.time - batch->began));
    pack_uint32(&tail, index);
    pack_uint32(&tail, steps->thread);
    pack_array(&tail, (uint8_t)count);
    out->size += tail.size;
    uint64_t after = opened->header.time;
    for (const struct step *step = steps; step < steps + count; step++) {
        pack_step(out, step, after, steps->thread);
        after = step->first;
        if (step->last < batch->earliest)
            batch->earliest = step->last;
    }
    opened->header.op == OP_ACCEPT ? pack_true(out) : pack_false(out);
    batch->needs_second_version = true;
    return out;
}

void batch_add_name(struct batch *batch, const struct object_key *object, uint64_t at, struct bytes path, bool gone,
                    uint32_t mount_namespace)
{
    struct buffer *out = begin_event_about(batch, EVENT_NAME, 5, object, at);
    pack_bytes(out, path);
    gone ? pack_true(out) : pack_false(out);
    pack_uint32(out, mount_namespace);
}

void batch_add_file(struct batch *batch, const struct file_record *record, struct bytes path, bool is_known)
{
    const struct record_header *header = &record->header;
    struct buffer *out = begin_event_about(batch, EVENT_FILE, is_known ? 8 : 11, &record->file.key, header->time);
    uint32_t actor = header->op == OP_NONE ? 0 : index_of(batch, &record->actor);
    pack_bytes(out, path);
    struct buffer tail = buffer_tail(out, TAIL_SIZE);
    (header->flags & FLAG_GONE) ? pack_true(&tail) : pack_false(&tail);
    pack_uint32(&tail, record->path.mount_namespace);
    pack_word(&tail, &op_names[header->op]);
    pack_uint32(&tail, actor);
    pack_uint32(&tail, header->thread);
    if (!is_known) {
        pack_uint32(&tail, record->file.mode);
        pack_int64(&tail, (int64_t)record->file.key.number);
        pack_uint32(&tail, record->file.owner);
    }
    out->size += tail.size;
    batch->needs_second_version = true;
    if (header->op != OP_NONE && header->time < batch->earliest)
        batch->earliest = header->time;
}

void batch_add_move(struct batch *batch, uint64_t at, struct bytes from, struct bytes to, uint32_t mount_namespace)
{
    struct buffer *out = begin_event(batch, EVENT_MOVE, 4);
    pack_time(batch, at);
    pack_bytes(out, from);
    pack_bytes(out, to);
    pack_uint32(out, mount_namespace);
}

void batch_add_decision(struct batch *batch, const struct decision_record *record, const char *rule,
                        const char *outcome, const char *detail)
{
    if (record->header.time < batch->earliest)
        batch->earliest = record->header.time;
    struct buffer *out = begin_event(batch, EVENT_DECISION, 8);
    pack_uint32(out, index_of(batch, &record->process));
    pack_uint32(out, index_of(batch, &record->target));
    pack_time(batch, record->header.time);
    pack_text(out, rule);
    pack_text(out, outcome);
    pack_text(out, op_name(record->header.op));
    pack_text(out, detail);
    pack_uint32(out, record->header.thread);
}

void batch_add_level(struct batch *batch, const struct object_key *root, uint64_t at, const char *level, uint64_t span,
                     const char *cause)
{
    struct buffer *out = begin_event(batch, EVENT_LEVEL, 5);
    root ? pack_uint32(out, index_of(batch, root)) : pack_nil(out);
    pack_time(batch, at);
    pack_text(out, level);
    root ? pack_uint64(out, span) : pack_nil(out);
    pack_text(out, cause);
}

void batch_pack(const struct batch *batch, struct buffer *body)
{
    pack_array(body, 2);
    pack_array(body, batch->object_count);
    buffer_add(body, buffer_bytes(&batch->objects));
    pack_array(body, batch->event_count);
    buffer_add(body, buffer_bytes(&batch->events));
}
