#include "events/connections.h"

#include <assert.h>

static_assert(MAX_GATHERED == UINT8_MAX + 1, "a place wraps around as the queue does");

static uint8_t *place_of(struct connections *connections, const struct object_key *socket)
{
    return &connections->places[socket->number % GATHERED_SLOTS];
}

static void release_oldest(struct connections *connections, struct stream *stream)
{
    const struct connection *oldest = &connections->gathered[connections->from++ % MAX_GATHERED];
    const struct inet_socket_record *opened = &oldest->opened;
    struct batch *batch = &stream->batch;
    if (oldest->step_count) {
        struct buffer *out = batch_begin_connection(batch, opened, &oldest->process, oldest->steps, oldest->step_count);
        network_pack_tuple(connections->network, out, opened);
    } else {
        network_add_socket(connections->network, batch, opened);
    }
    if (!stream->waiting_since)
        stream->waiting_since = opened->header.time;
}

void connections_release(struct connections *connections, struct stream *stream)
{
    while (connections->from < connections->to)
        release_oldest(connections, stream);
}

bool connections_take_socket(struct connections *connections, struct stream *stream,
                             const struct inet_socket_record *record)
{
    enum op role = record->header.op;
    if (record->tuple.protocol != IPPROTO_TCP || (role != OP_ACCEPT && role != OP_CONNECT))
        return false;
    if (connections->to - connections->from == MAX_GATHERED)
        release_oldest(connections, stream);
    uint8_t place = connections->to++;
    *place_of(connections, &record->socket) = place;
    connections->gathered[place].opened = *record;
    connections->gathered[place].step_count = 0;
    return true;
}

bool connections_take_flow(struct connections *connections, const struct flow_record *record, uint32_t position)
{
    const struct record_header *header = &record->header;
    bool inward = header->op == OP_RECEIVE || header->op == OP_ACCEPT;
    if ((!inward && header->op != OP_SEND && header->op != OP_CONNECT) || record->count != 1)
        return false;
    const struct object_key *socket = inward ? &record->source : &record->target;
    const struct object_key *process = inward ? &record->target : &record->source;
    uint8_t place = *place_of(connections, socket);
    struct connection *connection = &connections->gathered[place];
    bool is_gathered = (uint8_t)(place - connections->from) < connections->to - connections->from;
    if (!is_gathered || !same_object(&connection->opened.socket, socket) || connection->step_count == MAX_STEPS)
        return false;
    if (!connection->step_count)
        connection->process = *process;
    else if (!same_object(&connection->process, process))
        return false;
    connection->steps[connection->step_count++] =
        (struct step){record->first, header->time, header->thread, position, header->op};
    return true;
}
