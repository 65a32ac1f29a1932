#include "events/flows.h"

static void add_relay(struct batch *batch, const struct outflow *outflow)
{
    const struct flow_record *record = &outflow->record;
    const struct inflow *cause = &outflow->cause;
    struct flow sent = {record->header.op,
                        &record->source,
                        &record->target,
                        record->count > 1 ? record->header.time : record->first,
                        .thread = record->header.thread,
                        .cause = {cause->at, cause->at && cause->guessed},
                        .position = record->position};
    batch_add_relay(batch, &sent, &cause->source, cause->thread, cause->position);
}

static void add_single(struct flows *flows, struct batch *batch, const struct flow_record *record, uint32_t position,
                       struct cause cause)
{
    bool is_plain = (record->header.flags & (FLAG_STREAM | FLAG_UNREDUCED)) == FLAG_STREAM && !cause.at;
    if (!is_plain || !connections_take_flow(&flows->connections, record, position))
        batch_add_single(batch, record, position, cause);
}

static void add_outflow(struct flows *flows, struct batch *batch, struct outflow *outflow)
{
    const struct flow_record *record = &outflow->record;
    if (intervals_absorb_flow(&flows->intervals, batch, record) && !outflow->is_news) {
        if (outflow->must_tell)
            add_relay(batch, outflow);
        return;
    }
    // A flow that goes on keeps the cause with which it began.
    struct cause cause = {};
    if (outflow->cause.at && record->count == 1)
        cause = causes_cite(batch, &outflow->cause, &record->source);
    // No trace asks which plain answer a client received.
    bool is_plain_answer = record->header.flags & FLAG_SERVED && !outflow->cause.at && !outflow->must_tell;
    add_single(flows, batch, record, is_plain_answer ? 0 : record->position, cause);
}

static void release_oldest(struct flows *flows, struct stream *stream)
{
    struct outflow *oldest = &flows->held[flows->held_from++ % MAX_HELD];
    if (oldest->record.header.op == OP_NONE)
        return;
    add_outflow(flows, &stream->batch, oldest);
    if (!stream->waiting_since && stream->batch.event_count)
        stream->waiting_since = oldest->record.header.time;
    oldest->record.header.op = OP_NONE;
}

// A thread's next write shows that its send has returned, so that can still join its connection's event.
static void release_send(struct flows *flows, struct batch *batch, const struct flow_record *next)
{
    struct outflow *send = &flows->held[flows->held_sends[next->header.thread % THREAD_SLOTS]];
    struct record_header *header = &send->record.header;
    if (header->op != OP_SEND || header->thread != next->header.thread || !send->record.position)
        return;
    add_outflow(flows, batch, send);
    header->op = OP_NONE;
}

static struct outflow *hold(struct flows *flows, struct stream *stream, const struct flow_record *record)
{
    release_send(flows, &stream->batch, record);
    if (flows->held_to - flows->held_from == MAX_HELD)
        release_oldest(flows, stream);
    uint16_t place = flows->held_to++ % MAX_HELD;
    if (record->position)
        flows->held_sends[record->header.thread % THREAD_SLOTS] = place;
    return &flows->held[place];
}

void flows_release(struct flows *flows, struct stream *stream, uint64_t before)
{
    while (flows->held_from < flows->held_to && flows->held[flows->held_from % MAX_HELD].record.first < before) {
        release_oldest(flows, stream);
        stream_cut_if_full(stream);
    }
    connections_release(&flows->connections, stream);
    stream_cut_if_full(stream);
}

void flows_settle(struct flows *flows, struct stream *stream, uint64_t now)
{
    flows_release(flows, stream, UINT64_MAX);
    intervals_close_all(&flows->intervals, stream);
    causes_forget(&flows->causes, now);
}

static void take_inflow(struct flows *flows, struct batch *batch, const struct flow_record *record)
{
    bool absorbed = intervals_absorb_flow(&flows->intervals, batch, record);
    if (!absorbed)
        add_single(flows, batch, record, record->position, (struct cause){});
    if (!absorbed && record->header.op == OP_READ && record->source.kind == KIND_FILE && record->count == 1)
        causes_take_news(&flows->causes, batch, record);
    causes_take_inflow(&flows->causes, record, !absorbed);
}

void flows_take(struct flows *flows, struct stream *stream, const struct flow_record *record)
{
    enum op op = record->header.op;
    bool is_held = record->header.flags & FLAG_TENTATIVE;
    bool is_outflow = op == OP_WRITE || op == OP_SEND || op == OP_CONNECT;
    if (!is_held && !is_outflow) {
        take_inflow(flows, &stream->batch, record);
        return;
    }
    struct outflow at_once;
    struct outflow *outflow = is_held ? hold(flows, stream, record) : &at_once;
    outflow->record = *record;
    outflow->cause.at = 0;
    outflow->must_tell = is_outflow && causes_concern(&flows->causes, record) &&
                         causes_take_outflow(&flows->causes, record, &outflow->cause);
    outflow->is_news = op == OP_SEND && causes_tells_news(&flows->causes, record);
    if (!is_held)
        add_outflow(flows, &stream->batch, outflow);
}

// A write that fails only after a long wait has gone out by now, and stays in the graph.
void flows_withdraw(struct flows *flows, const struct record_header *withdrawal)
{
    for (uint64_t at = flows->held_to; at > flows->held_from; at--) {
        struct flow_record *held = &flows->held[(at - 1) % MAX_HELD].record;
        if (held->header.thread != withdrawal->thread)
            continue;
        if (held->first != withdrawal->time)
            return;
        held->header.op = OP_NONE;
    }
}
