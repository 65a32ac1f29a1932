// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Rules about listening and connecting, over IPv4 and IPv6.

#include "lib/sockets.h"
#include "policy/verdict.h"

struct socket_address {
    __u16 family;
    __be16 port;
    __be32 ipv4;
    union address ipv6;
};

enum { IPV4_ADDRESS_SIZE = 16 };

static __always_inline bool is_inet(struct sock *sk)
{
    return sk && (sk->__sk_common.skc_family == AF_INET || sk->__sk_common.skc_family == AF_INET6);
}

// False if the kernel will not take it for an address. `presumed` is the family that it reads AF_UNSPEC as.
static __always_inline bool read_address(struct peer *peer, __u64 given, int size, __u16 presumed)
{
    struct socket_address address = {};
    bpf_probe_read_kernel(&address, sizeof address, (void *)given);
    __u16 family = address.family ? address.family : presumed;
    *peer = (struct peer){family == AF_INET ? ipv4_address(address.ipv4) : address.ipv6, bpf_ntohs(address.port)};
    return (family == AF_INET && size >= IPV4_ADDRESS_SIZE) || (family == AF_INET6 && size >= (int)sizeof address);
}

static __always_inline int check_socket(struct policy_check *check, struct sock *sk)
{
    match_peer(&check->query, &check->peer);
    check->target = inet_key(sk, &check->peer.address, check->peer.port);
    check->value = sk->sk_type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP;
    return verdict(check);
}

// The unspecified address leads to this host.
static __always_inline int check_destination(struct policy_check *check, struct sock *sk)
{
    const __u32 ipv4_loopback = 0x7f000001;
    union address *address = &check->peer.address;
    if (!address->halves[0] && !address->words[3] && (!address->words[2] || address->words[2] == bpf_htonl(0xffff)))
        address->words[3] = address->words[2] ? bpf_htonl(ipv4_loopback) : bpf_htonl(1);
    return check_socket(check, sk);
}

SEC("lsm/socket_connect")
int BPF_PROG(rule_connect_socket, struct socket *socket, void *address, int size)
{
    struct sock *sk = socket->sk;
    struct policy_check check;
    if (!is_inet(sk) || !check_begin(&check, ABOUT_CONNECT, OP_CONNECT) ||
        !read_address(&check.peer, address_of(address), size, 0))
        return 0;
    return check_destination(&check, sk);
}

// A datagram needs no connect, and nor does TCP's Fast Open.
SEC("lsm/socket_sendmsg")
int BPF_PROG(rule_connect_sends, struct socket *socket, struct msghdr *message)
{
    struct sock *sk = socket->sk;
    if (!is_inet(sk))
        return 0;
    bool stream = sk->sk_type == SOCK_STREAM;
    struct policy_check check;
    if ((stream && sk->sk_protocol != IPPROTO_SCTP && !(message->msg_flags & MSG_FASTOPEN)) ||
        !check_begin(&check, ABOUT_CONNECT, stream ? OP_CONNECT : OP_SEND))
        return 0;
    __u16 family = sk->__sk_common.skc_family;
    __u64 name = address_of(message->msg_name);
    if (!name || !read_address(&check.peer, name, message->msg_namelen,
                               family == AF_INET || sk->sk_type == SOCK_RAW ? family : 0)) {
        if (stream || sk->__sk_common.skc_state != TCP_ESTABLISHED)
            return 0;
        read_peer(&check.peer, (void *)address_of(sk));
    }
    check.continuing = !stream;
    return check_destination(&check, sk);
}

SEC("lsm/socket_listen")
int BPF_PROG(rule_listen_listens, struct socket *socket)
{
    struct sock *sk = socket->sk;
    struct policy_check check;
    if (!is_inet(sk) || !check_begin(&check, ABOUT_LISTEN, OP_LISTEN))
        return 0;
    check.peer.port = sk->__sk_common.skc_num;
    return check_socket(&check, sk);
}

// A datagram socket serves as soon as it has a port. Clients ask for port 0.
SEC("lsm/socket_bind")
int BPF_PROG(rule_listen_binds, struct socket *socket, void *address, int size)
{
    struct sock *sk = socket->sk;
    struct policy_check check;
    struct peer own;
    if (!is_inet(sk) || sk->sk_type != SOCK_DGRAM || !read_address(&own, address_of(address), size, AF_INET) ||
        !own.port || !check_begin(&check, ABOUT_LISTEN, OP_LISTEN))
        return 0;
    check.peer.port = own.port;
    return check_socket(&check, sk);
}
