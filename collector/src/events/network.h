// Records about sockets become descriptions, with what NAT and DNS have said of their addresses.
#pragma once

#include <netinet/in.h>

#include "events/dns.h"
#include "output/batch.h"

enum { CONNECTION_SLOTS = 8192, ADDRESS_TEXT_SLOTS = 256 };

// Each table is a cache in which a newer entry takes the slot of an older one.
struct network {
    struct dns dns;
    bool translates; // NAT has been seen
    struct translation {
        struct tuple seen, beyond;
    } translations[CONNECTION_SLOTS];
    // A first datagram is reported before it meets NAT, so its socket is described again afterwards.
    struct datagram_peer {
        struct tuple tuple;
        struct object_key socket;
    } datagram_peers[CONNECTION_SLOTS];
    struct address_text {
        union address address;
        char text[INET6_ADDRSTRLEN];
        uint8_t size;
    } address_texts[ADDRESS_TEXT_SLOTS];
};

void network_add_socket(struct network *network, struct batch *batch, const struct inet_socket_record *record);

// Packs the fields of a socket's event from `netns` on.
void network_pack_tuple(struct network *network, struct buffer *out, const struct inet_socket_record *record);

void network_add_volume(struct batch *batch, const struct volume_record *record);
void network_add_nat(struct network *network, struct batch *batch, const struct nat_record *record);
bool network_add_unix_socket(struct batch *batch, const struct unix_socket_record *record);

// The text lasts until the next call.
const char *network_format_address(struct network *network, const union address *address);
