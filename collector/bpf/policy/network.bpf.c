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

static __always_inline int judge_socket(struct deed *deed, struct sock *sk)
{
    match_peer(&deed->query, &deed->peer);
    deed->target = inet_key(sk, &deed->peer.address, deed->peer.port);
    deed->value = sk->sk_type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP;
    return verdict(deed);
}

// The unspecified address leads to this host.
static __always_inline int judge_destination(struct deed *deed, struct sock *sk)
{
    const __u32 ipv4_loopback = 0x7f000001;
    union address *address = &deed->peer.address;
    if (!address->halves[0] && !address->words[3] && (!address->words[2] || address->words[2] == bpf_htonl(0xffff)))
        address->words[3] = address->words[2] ? bpf_htonl(ipv4_loopback) : bpf_htonl(1);
    return judge_socket(deed, sk);
}

SEC("lsm/socket_connect")
int BPF_PROG(rule_connect_dials, struct socket *socket, void *address, int size)
{
    struct sock *sk = socket->sk;
    struct deed deed;
    if (!is_inet(sk) || !begin_deed(&deed, ABOUT_CONNECT, OP_CONNECT) ||
        !read_address(&deed.peer, address_of(address), size, 0))
        return 0;
    return judge_destination(&deed, sk);
}

// A datagram needs no connect, and nor does TCP's Fast Open.
SEC("lsm/socket_sendmsg")
int BPF_PROG(rule_connect_sends, struct socket *socket, struct msghdr *message)
{
    struct sock *sk = socket->sk;
    if (!is_inet(sk))
        return 0;
    bool stream = sk->sk_type == SOCK_STREAM;
    struct deed deed;
    if ((stream && sk->sk_protocol != IPPROTO_SCTP && !(message->msg_flags & MSG_FASTOPEN)) ||
        !begin_deed(&deed, ABOUT_CONNECT, stream ? OP_CONNECT : OP_SEND))
        return 0;
    __u16 family = sk->__sk_common.skc_family;
    __u64 name = address_of(message->msg_name);
    if (!name || !read_address(&deed.peer, name, message->msg_namelen,
                               family == AF_INET || sk->sk_type == SOCK_RAW ? family : 0)) {
        if (stream || sk->__sk_common.skc_state != TCP_ESTABLISHED)
            return 0;
        read_peer(&deed.peer, (void *)address_of(sk));
    }
    deed.continuing = !stream;
    return judge_destination(&deed, sk);
}

SEC("lsm/socket_listen")
int BPF_PROG(rule_listen_listens, struct socket *socket)
{
    struct sock *sk = socket->sk;
    struct deed deed;
    if (!is_inet(sk) || !begin_deed(&deed, ABOUT_LISTEN, OP_LISTEN))
        return 0;
    deed.peer.port = sk->__sk_common.skc_num;
    return judge_socket(&deed, sk);
}

// A datagram socket serves as soon as it has a port. Clients ask for port 0.
SEC("lsm/socket_bind")
int BPF_PROG(rule_listen_binds, struct socket *socket, void *address, int size)
{
    struct sock *sk = socket->sk;
    struct deed deed;
    struct peer own;
    if (!is_inet(sk) || sk->sk_type != SOCK_DGRAM || !read_address(&own, address_of(address), size, AF_INET) ||
        !own.port || !begin_deed(&deed, ABOUT_LISTEN, OP_LISTEN))
        return 0;
    deed.peer.port = own.port;
    return judge_socket(&deed, sk);
}
