#include "events/network.h"

#include "events/text.h"

enum { NAT_LAYERS = 3, LONGEST_SOCKET = 256 };

static size_t slot_of(const struct tuple *tuple)
{
    return (hash_outbound(tuple) + tuple->protocol) % CONNECTION_SLOTS;
}

static bool same_tuple(const struct tuple *one, const struct tuple *other)
{
    return memcmp(one, other, sizeof *one) == 0;
}

static struct tuple mirrored(const struct tuple *tuple)
{
    return (struct tuple){tuple->remote, tuple->local, tuple->remote_port, tuple->local_port, tuple->protocol};
}

// inet_ntop costs more than all the rest of a description, and a host sees the same few addresses again and again.
static const struct address_text *address_text_of(struct network *network, const union address *address)
{
    struct address_text *known = &network->address_texts[hash_side(address, 0) % ADDRESS_TEXT_SLOTS];
    if (!known->size || memcmp(&known->address, address, sizeof *address) != 0) {
        known->address = *address;
        format_address(known->text, address);
        known->size = strlen(known->text);
    }
    return known;
}

const char *network_format_address(struct network *network, const union address *address)
{
    return address_text_of(network, address)->text;
}

static inline __attribute__((always_inline)) void pack_side(struct network *network, struct buffer *tail,
                                                            const union address *address, uint16_t port)
{
    const struct address_text *address_text = address_text_of(network, address);
    pack_padded(tail, address_text->text, sizeof address_text->text, address_text->size);
    pack_uint16(tail, port);
}

// Namespaces on one host can translate a connection in turn; the far side is beyond them all.
static void put_translation(struct network *network, struct map facts, const struct tuple *own)
{
    const struct tuple *tuple = own;
    for (int layer = 0; layer < NAT_LAYERS; layer++) {
        const struct translation *known = &network->translations[slot_of(tuple)];
        if (!same_tuple(&known->seen, tuple))
            break;
        tuple = &known->beyond;
    }
    if (tuple == own)
        return;
    pack_text(put(facts, "nat_local_ip"), network_format_address(network, &tuple->local));
    pack_uint16(put(facts, "nat_local_port"), tuple->local_port);
    pack_text(put(facts, "nat_remote_ip"), network_format_address(network, &tuple->remote));
    pack_uint16(put(facts, "nat_remote_port"), tuple->remote_port);
}

static const char *role_of(enum op op)
{
    return op == OP_ACCEPT ? "server" : "client";
}

void network_pack_tuple(struct network *network, struct buffer *out, const struct inet_socket_record *record)
{
    const struct tuple *tuple = &record->tuple;
    struct buffer tail = buffer_tail(out, LONGEST_SOCKET);
    pack_uint32(&tail, record->network_namespace);
    pack_side(network, &tail, &tuple->local, tuple->local_port);
    pack_side(network, &tail, &tuple->remote, tuple->remote_port);
    out->size += tail.size;
    struct map facts = begin_map(out);
    if (network->translates)
        put_translation(network, facts, tuple);
    const char *name = dns_name(&network->dns, &tuple->remote);
    if (name)
        pack_text(put(facts, "dns"), name);
}

void network_add_socket(struct network *network, struct batch *batch, const struct inet_socket_record *record)
{
    const struct tuple *tuple = &record->tuple;
    struct buffer *out = batch_begin_socket(batch, &record->socket, record->header.time);
    pack_text(out, tuple->protocol == IPPROTO_TCP ? "tcp" : "udp");
    if (record->header.op == OP_NONE)
        pack_nil(out);
    else
        pack_text(out, role_of(record->header.op));
    network_pack_tuple(network, out, record);
    if (tuple->protocol == IPPROTO_UDP)
        network->datagram_peers[slot_of(tuple)] = (struct datagram_peer){*tuple, record->socket};
}

void network_add_nat(struct network *network, struct batch *batch, const struct nat_record *record)
{
    const struct tuple *initiator = &record->initiator;
    const struct tuple *responder = &record->responder;
    network->translates = true;
    network->translations[slot_of(initiator)] = (struct translation){*initiator, mirrored(responder)};
    network->translations[slot_of(responder)] = (struct translation){*responder, mirrored(initiator)};

    const struct datagram_peer *sender = &network->datagram_peers[slot_of(initiator)];
    if (same_tuple(&sender->tuple, initiator))
        put_translation(network, batch_describe(batch, &sender->socket, record->header.time), initiator);
}

void network_add_volume(struct batch *batch, const struct volume_record *record)
{
    struct map facts = batch_describe(batch, &record->socket, record->header.time);
    pack_uint64(put(facts, "bytes_sent"), record->sent & INT64_MAX);
    pack_uint64(put(facts, "bytes_received"), record->received & INT64_MAX);
}

bool network_add_unix_socket(struct batch *batch, const struct unix_socket_record *record)
{
    size_t size = record->address_size;
    if (size > sizeof record->address)
        return false;
    struct map facts = batch_describe(batch, &record->socket, record->header.time);
    pack_text(put(facts, "protocol"), "unix");
    if (record->header.op != OP_NONE)
        pack_text(put(facts, "role"), role_of(record->header.op));
    if (!size)
        return true;

    char label[sizeof record->address];
    memcpy(label, record->address, size);
    if (label[0] == '\0')
        label[0] = '@';
    else
        size = strnlen(label, size);
    pack_bytes(put(facts, "label"), (struct bytes){(const uint8_t *)label, size});
    return true;
}
