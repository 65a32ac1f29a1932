// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Unix sockets. Whatever enters one end is also reported as a transfer to the other.

#include "lib/sockets.h"

SEC("lsm/unix_stream_connect")
int BPF_PROG(unix_connected, struct sock *client, struct sock *listener, struct sock *server)
{
    if (!was_allowed(ctx) || is_hidden(LEVEL_VITAL))
        return 0;
    struct endpoint socket;
    __u64 server_cookie = bpf_get_socket_cookie(server);
    struct object_key other_end = unix_key(server_cookie, 0, false);
    set_endpoint(&socket, unix_key(bpf_get_socket_cookie(client), 0, false));
    socket.write_slot = hash_key(&other_end);
    socket.peer = server_cookie;
    socket.flags = ENDPOINT_STREAM;
    // The server's end has no address yet.
    describe_unix_socket(&socket, address_of(listener), 0, OP_CONNECT);
    record_flow(&socket, OP_CONNECT);
    return 0;
}

static __always_inline int begin_paired_send(struct sock *sk)
{
    struct endpoint socket;
    if (sk && !is_hidden(LEVEL_FULL) && paired_endpoint(&socket, sk, OP_NONE))
        begin_tentative_write(&socket, OP_SEND);
    return 0;
}

SEC("fentry/unix_stream_sendmsg")
int BPF_PROG(unix_send_begins, struct socket *socket)
{
    return begin_paired_send(socket->sk);
}

SEC("fexit/unix_stream_sendmsg")
int BPF_PROG(unix_send_returns)
{
    end_tentative_write((int)returned(ctx) > 0);
    return 0;
}

SEC("fexit/unix_stream_recvmsg")
int BPF_PROG(unix_receive_returns, struct socket *socket)
{
    struct endpoint endpoint;
    struct sock *sk = socket->sk;
    if ((int)returned(ctx) > 0 && sk && !is_hidden(LEVEL_FULL) && paired_endpoint(&endpoint, sk, OP_NONE))
        record_flow(&endpoint, OP_RECEIVE);
    return 0;
}

// This and the next both lie on the way through unix_dgram_sendmsg.
SEC("fentry/unix_seqpacket_sendmsg")
int BPF_PROG(unix_packet_leaves, struct socket *socket)
{
    return begin_paired_send(socket->sk);
}

SEC("lsm/unix_may_send")
int BPF_PROG(unix_datagram_leaves, struct socket *sender, struct socket *receiver)
{
    struct endpoint socket;
    struct sock *sk = sender->sk;
    if (!sk || is_hidden(LEVEL_FULL))
        return 0;
    unix_endpoint(&socket, sk, receiver->sk, OP_NONE);
    begin_tentative_write(&socket, OP_SEND);
    return 0;
}

// connect asks the same permission as a send, and moves nothing.
SEC("fexit/unix_dgram_connect")
int BPF_PROG(unix_datagram_connected)
{
    end_tentative_write(false);
    return 0;
}

SEC("fexit/unix_dgram_sendmsg")
int BPF_PROG(unix_datagram_left)
{
    end_tentative_write((int)returned(ctx) >= 0);
    return 0;
}

SEC("fexit/unix_seqpacket_sendmsg")
int BPF_PROG(unix_packet_left)
{
    end_tentative_write((int)returned(ctx) >= 0);
    return 0;
}

// A datagram is freed once it is copied, and until then belongs to the socket that sent it.
SEC("fentry/skb_free_datagram")
int BPF_PROG(unix_datagram_received, struct sock *sk, struct sk_buff *packet)
{
    // accept frees one too: the request that it took from the listener.
    if (sk->__sk_common.skc_family != AF_UNIX || sk->__sk_common.skc_state == TCP_LISTEN || is_hidden(LEVEL_FULL))
        return 0;
    struct endpoint socket;
    unix_endpoint(&socket, sk, packet->sk, OP_NONE);
    record_flow(&socket, OP_RECEIVE);
    return 0;
}
