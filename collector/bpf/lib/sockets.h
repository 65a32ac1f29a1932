// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Maps a socket to its node, and describes it on first use.
#pragma once

#include "policy/filter.h"

static __always_inline union address ipv6_address(const struct in6_addr *address)
{
    const __be32 *words = address->in6_u.u6_addr32;
    return (union address){.words = {words[0], words[1], words[2], words[3]}};
}

static __always_inline bool is_inet_stream(struct sock *sk)
{
    unsigned short family = sk->__sk_common.skc_family;
    return (family == AF_INET || family == AF_INET6) && sk->sk_type == SOCK_STREAM;
}

static __always_inline void connected_tuple(struct tuple *tuple, struct sock *sk)
{
    struct sock_common *common = &sk->__sk_common;
    if (common->skc_family == AF_INET) {
        tuple->local = ipv4_address(common->skc_rcv_saddr);
        tuple->remote = ipv4_address(common->skc_daddr);
    } else {
        tuple->local = ipv6_address(&common->skc_v6_rcv_saddr);
        tuple->remote = ipv6_address(&common->skc_v6_daddr);
    }
    tuple->remote_port = bpf_ntohs(common->skc_dport);
    tuple->local_port = common->skc_num;
    // A closed connection has given its port back, though its data may be still unread.
    if (!tuple->local_port)
        tuple->local_port = bpf_ntohs(BPF_CORE_READ((struct inet_sock *)sk, inet_sport));
    tuple->protocol = sk->sk_type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP;
}

__noinline int describe_inet_socket(const struct endpoint *endpoint, const struct tuple *tuple, __u32 netns,
                                    enum op role)
{
    if (!endpoint || !tuple)
        return 0;
    struct inet_socket_record record = {header_now(RECORD_INET_SOCKET, role), endpoint->key, *tuple, netns};
    if (submit(&record, sizeof record, BULK))
        mark_described(endpoint->id);
    return 0;
}

// One socket can talk to many peers in turn, and is another node for each.
static __always_inline struct object_key connection_key(__u64 cookie, const union address *address, __u16 port)
{
    return (struct object_key){cookie, (__u32)hash_side(address, port), 0, KIND_SOCKET, 0};
}

static __always_inline struct object_key inet_key(struct sock *sk, const union address *address, __u16 port)
{
    return connection_key(bpf_get_socket_cookie(sk), address, port);
}

// The first datagram to or from a peer stands for a connection.
static __always_inline bool is_hidden_datagram(struct sock *sk, const struct tuple *tuple)
{
    if (!may_hide(LEVEL_FULL))
        return false;
    struct object_key key = inet_key(sk, &tuple->remote, tuple->remote_port);
    return hides_peer(is_described(hash_key(&key)) ? LEVEL_FULL : LEVEL_VITAL, tuple, 0);
}

static __always_inline void tuple_endpoint(struct endpoint *endpoint, struct sock *sk, const struct tuple *tuple,
                                           enum op role)
{
    __u64 outbound = hash_outbound(tuple);
    set_endpoint(endpoint, inet_key(sk, &tuple->remote, tuple->remote_port));
    endpoint->read_slot = hash_inbound(tuple);
    endpoint->write_slot = outbound;
    // An accepted socket inherits its listener's backlog, so even one that is older than the collector has its role.
    bool served = sk->sk_max_ack_backlog;
    endpoint->flags = ENDPOINT_IP | (sk->sk_type == SOCK_STREAM ? ENDPOINT_STREAM : 0) | (served ? ENDPOINT_SERVED : 0);
    if (role != OP_NONE || (!is_described(endpoint->id) && watched()))
        describe_inet_socket(endpoint, tuple, sk->__sk_common.skc_net.net->ns.inum, served ? OP_ACCEPT : role);
}

static __always_inline bool connected_endpoint(struct endpoint *endpoint, struct sock *sk, enum op role)
{
    if (!sk->__sk_common.skc_dport)
        return false;
    struct tuple tuple;
    connected_tuple(&tuple, sk);
    tuple_endpoint(endpoint, sk, &tuple, role);
    return true;
}

// A socket with no address of its own goes by its peer's.
__noinline int describe_unix_socket(const struct endpoint *endpoint, __u64 sk, __u64 peer, enum op role)
{
    if (!endpoint || !watched())
        return 0;
    struct unix_socket_record record = {.header = header_now(RECORD_UNIX_SOCKET, role), .socket = endpoint->key};
    struct unix_address *address = BPF_CORE_READ((struct unix_sock *)sk, addr);
    if (!address)
        address = BPF_CORE_READ((struct unix_sock *)peer, addr);
    __u64 size = BPF_CORE_READ(address, len) - sizeof(short);
    barrier_var(size);
    if (size <= UNIX_ADDRESS_SIZE) {
        void *name = (void *)address + bpf_core_field_offset(struct unix_address, name);
        bpf_probe_read_kernel(record.address, size, name + sizeof(short));
        record.address_size = size;
    }
    if (submit(&record, sizeof record, BULK))
        mark_described(endpoint->id);
    return 0;
}

static __always_inline void unix_endpoint(struct endpoint *endpoint, struct sock *sk, struct sock *peer, enum op role)
{
    bool datagram = sk->sk_type == SOCK_DGRAM;
    __u64 cookie = bpf_get_socket_cookie(sk);
    __u64 peer_cookie = peer ? bpf_get_socket_cookie(peer) : 0;
    struct object_key other_end =
        unix_key(peer_cookie, cookie, datagram); // NOLINT(readability-suspicious-call-argument)
    set_endpoint(endpoint, unix_key(cookie, peer_cookie, datagram));
    endpoint->write_slot = hash_key(&other_end);
    endpoint->peer = peer_cookie;
    endpoint->flags = datagram ? 0 : ENDPOINT_STREAM;
    if (role != OP_NONE || !is_described(endpoint->id))
        describe_unix_socket(endpoint, address_of(sk), address_of(peer), role);
}

static __always_inline bool paired_endpoint(struct endpoint *endpoint, struct sock *sk, enum op role)
{
    struct unix_sock *paired = bpf_skc_to_unix_sock(sk);
    if (!paired)
        return false;
    unix_endpoint(endpoint, sk, paired->peer, role);
    // An accepted socket has its listener's address, and a client seldom binds one.
    if (endpoint->flags && address_of(paired->addr))
        endpoint->flags |= ENDPOINT_SERVED;
    return true;
}

// For a socket whose peer is fixed.
static __always_inline bool socket_endpoint(struct endpoint *endpoint, struct sock *sk, enum op role)
{
    unsigned short family = sk->__sk_common.skc_family;
    if (family == AF_INET || family == AF_INET6)
        return connected_endpoint(endpoint, sk, role);
    return paired_endpoint(endpoint, sk, role);
}
