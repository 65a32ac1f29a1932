// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// TCP and UDP, with what NAT and DNS say about them.

#include "lib/sockets.h"

// Who began each connection that is still in its handshake. Those that fail age out.
struct pending_connect {
    struct object_key process;
    __u64 time;
    __u64 thread;
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, __u64);
    __type(value, struct pending_connect);
} pending_connects SEC(".maps");

// lsm/socket_connect comes before the source port is chosen; this sends the SYN.
SEC("fentry/tcp_connect")
int BPF_PROG(connect_begins, struct sock *sk)
{
    if (!watched() || is_hidden_socket(LEVEL_VITAL, sk))
        return 0;
    __u64 cookie = bpf_get_socket_cookie(sk);
    struct pending_connect pending = {current_process(), bpf_ktime_get_boot_ns(), (__u32)bpf_get_current_pid_tgid()};
    bpf_map_update_elem(&pending_connects, &cookie, &pending, BPF_ANY);

    // With Fast Open the SYN carries data, sent before the socket had a peer.
    struct tcp_sock *tcp = bpf_skc_to_tcp_sock(sk);
    struct endpoint socket;
    if (tcp && tcp->fastopen_req && connected_endpoint(&socket, sk, OP_NONE))
        record_flow(&socket, OP_SEND);
    return 0;
}

// Runs in an interrupt, on top of any process.
SEC("lsm/inet_conn_established")
int BPF_PROG(connected, struct sock *sk)
{
    __u64 cookie = bpf_get_socket_cookie(sk);
    struct pending_connect *pending = bpf_map_lookup_elem(&pending_connects, &cookie);
    struct endpoint socket;
    if (!pending || !connected_endpoint(&socket, sk, OP_CONNECT))
        return 0;
    struct flow_record connect = {{RECORD_FLOW, OP_CONNECT, FLAG_STREAM, pending->thread, pending->time},
                                  pending->process,
                                  socket.key,
                                  pending->time,
                                  1};
    submit(&connect, sizeof connect, BULK);
    bpf_map_delete_elem(&pending_connects, &cookie);
    return 0;
}

// lsm/socket_accept comes before there is a connection, and there may never be one. This serves Unix sockets too.
SEC("lsm/sock_graft")
int BPF_PROG(accepted, struct sock *sk)
{
    struct endpoint socket;
    if (watched() && !is_hidden_socket(LEVEL_VITAL, sk) && socket_endpoint(&socket, sk, OP_ACCEPT))
        record_flow(&socket, OP_ACCEPT);
    return 0;
}

static __always_inline int begin_stream_send(struct sock *sk)
{
    struct endpoint socket;
    if (!sk || sk->sk_type != SOCK_STREAM || is_hidden_socket(LEVEL_FULL, sk) ||
        !connected_endpoint(&socket, sk, OP_NONE))
        return 0;
    struct tcp_sock *tcp = bpf_skc_to_tcp_sock(sk);
    socket.position = tcp ? tcp->write_seq : 0;
    begin_tentative_write(&socket, OP_SEND);
    return 0;
}

static __always_inline int end_send(bool moved_data)
{
    end_tentative_write(moved_data);
    return 0;
}

static __always_inline int stream_received(void *ctx, struct sock *sk)
{
    struct endpoint socket;
    if ((int)returned(ctx) <= 0 || !sk || sk->sk_type != SOCK_STREAM || is_hidden_socket(LEVEL_FULL, sk) ||
        !connected_endpoint(&socket, sk, OP_NONE))
        return 0;
    struct tcp_sock *tcp = bpf_skc_to_tcp_sock(sk);
    socket.position = tcp ? tcp->copied_seq : 0;
    record_flow(&socket, OP_RECEIVE);
    return 0;
}

// These four lie above the protocol, so they also see kernel TLS and multipath TCP.
SEC("fentry/inet_sendmsg")
int BPF_PROG(send4_begins, struct socket *socket)
{
    return begin_stream_send(socket->sk);
}

SEC("fexit/inet_sendmsg")
int BPF_PROG(send4_returns)
{
    return end_send((int)returned(ctx) > 0);
}

SEC("fentry/inet6_sendmsg")
int BPF_PROG(send6_begins, struct socket *socket)
{
    return begin_stream_send(socket->sk);
}

SEC("fexit/inet6_sendmsg")
int BPF_PROG(send6_returns)
{
    return end_send((int)returned(ctx) > 0);
}

SEC("fexit/inet_recvmsg")
int BPF_PROG(receive4_returns, struct socket *socket)
{
    return stream_received(ctx, socket->sk);
}

SEC("fexit/inet6_recvmsg")
int BPF_PROG(receive6_returns, struct socket *socket)
{
    return stream_received(ctx, socket->sk);
}

enum { NOTABLE_UPLOAD = 1 << 10, NOTABLE_VOLUME = 1 << 16 };

// Most connections carry little, and a record for each would cost a busy server more than it tells.
SEC("fentry/tcp_close")
int BPF_PROG(connection_closes, struct sock *sk)
{
    struct tcp_sock *tcp = bpf_skc_to_tcp_sock(sk);
    if (!tcp)
        return 0;
    __u64 sent = tcp->bytes_sent - tcp->bytes_retrans + (tcp->write_seq - tcp->snd_nxt);
    __u64 received = tcp->bytes_received - (sk->__sk_common.skc_state == TCP_CLOSE_WAIT); // which counts a FIN
    if (sent < (sk->sk_max_ack_backlog ? NOTABLE_VOLUME : NOTABLE_UPLOAD) && received < NOTABLE_VOLUME)
        return 0;
    struct endpoint socket;
    if (!watched() || is_hidden_socket(LEVEL_VITAL, sk) || !connected_endpoint(&socket, sk, OP_NONE))
        return 0;
    struct volume_record volume = {header_now(RECORD_VOLUME, OP_NONE), socket.key, sent, received};
    submit(&volume, sizeof volume, BULK);
    return 0;
}

static __always_inline int begin_datagram(struct sock *sk, struct tuple *tuple, const union flowi_uli *ports)
{
    if (!sk)
        return 0;
    tuple->local_port = bpf_ntohs(ports->ports.sport);
    tuple->remote_port = bpf_ntohs(ports->ports.dport);
    tuple->protocol = IPPROTO_UDP;
    if (is_hidden_datagram(sk, tuple))
        return 0;
    struct endpoint socket;
    tuple_endpoint(&socket, sk, tuple, OP_NONE);
    begin_tentative_write(&socket, OP_SEND);
    return 0;
}

// Only by here has routing chosen the source address, and each datagram of a sendmmsg passes.
SEC("fentry/udp_send_skb")
int BPF_PROG(datagram4_leaves, struct sk_buff *packet, struct flowi4 *route)
{
    struct tuple tuple = {.local = ipv4_address(route->saddr), .remote = ipv4_address(route->daddr)};
    return begin_datagram(packet->sk, &tuple, &route->uli);
}

SEC("fexit/udp_send_skb")
int BPF_PROG(datagram4_left)
{
    return end_send(succeeded(ctx));
}

SEC("fentry/udp_v6_send_skb")
int BPF_PROG(datagram6_leaves, struct sk_buff *packet, struct flowi6 *route)
{
    struct tuple tuple = {.local = ipv6_address(&route->saddr), .remote = ipv6_address(&route->daddr)};
    return begin_datagram(packet->sk, &tuple, &route->uli);
}

SEC("fexit/udp_v6_send_skb")
int BPF_PROG(datagram6_left)
{
    return end_send(succeeded(ctx));
}

static __always_inline void arriving_tuple(struct tuple *tuple, struct sk_buff *packet)
{
    const __u16 ethertype_ipv4 = 0x0800;
    unsigned char *head = packet->head;
    if (packet->protocol == bpf_htons(ethertype_ipv4)) {
        struct ipv4_header ip = {};
        bpf_probe_read_kernel(&ip, sizeof ip, head + packet->network_header);
        tuple->local = ipv4_address(ip.destination);
        tuple->remote = ipv4_address(ip.source);
    } else {
        struct ipv6_header ip = {};
        bpf_probe_read_kernel(&ip, sizeof ip, head + packet->network_header);
        tuple->local = (union address){.halves = {ip.destination[0], ip.destination[1]}};
        tuple->remote = (union address){.halves = {ip.source[0], ip.source[1]}};
    }
    struct udp_header udp = {};
    bpf_probe_read_kernel(&udp, sizeof udp, head + packet->transport_header);
    tuple->local_port = bpf_ntohs(udp.destination);
    tuple->remote_port = bpf_ntohs(udp.source);
    tuple->protocol = IPPROTO_UDP;
}

static __always_inline void report_dns_answer(struct sk_buff *packet)
{
    __u64 size = packet->len - packet->data_len;
    barrier_var(size);
    if (size > DNS_LIMIT)
        return;
    struct scratch *scratch = begin_scratch(sizeof(struct record_header) + size);
    if (!scratch)
        return;
    scratch->header = header_now(RECORD_DNS, OP_NONE);
    bpf_probe_read_kernel(scratch->bytes + sizeof(struct record_header), size, packet->data);
    submit_scratch(scratch, BULK);
}

// Each datagram ends here once it is copied, still with the headers that say who sent it.
SEC("fentry/skb_consume_udp")
int BPF_PROG(datagram_received, struct sock *sk, struct sk_buff *packet)
{
    const __u16 dns_port = 53;
    if (!watched())
        return 0;
    struct tuple tuple;
    struct endpoint socket;
    arriving_tuple(&tuple, packet);
    if (!is_hidden_datagram(sk, &tuple)) {
        tuple_endpoint(&socket, sk, &tuple, OP_NONE);
        record_flow(&socket, OP_RECEIVE);
    }
    if (tuple.remote_port == dns_port)
        report_dns_answer(packet);
    return 0;
}

static __always_inline void tracked_tuple(struct tuple *tuple, const struct nf_conntrack_tuple *tracked)
{
    bpf_core_read(&tuple->local, sizeof tuple->local, &tracked->src.u3);
    bpf_core_read(&tuple->remote, sizeof tuple->remote, &tracked->dst.u3);
    if (BPF_CORE_READ(tracked, src.l3num) == AF_INET) {
        tuple->local = ipv4_address(tuple->local.words[0]);
        tuple->remote = ipv4_address(tuple->remote.words[0]);
    }
    tuple->local_port = bpf_ntohs(BPF_CORE_READ(tracked, src.u.all));
    tuple->remote_port = bpf_ntohs(BPF_CORE_READ(tracked, dst.u.all));
    tuple->protocol = BPF_CORE_READ(tracked, dst.protonum);
}

static __always_inline void link_translation(const struct tuple *sender, const struct tuple *receiver)
{
    __u64 sent = hash_outbound(sender);
    __u64 received = hash_inbound(receiver);
    bpf_map_update_elem(&translations, &sent, &received, BPF_ANY);
}

// On __nf_conntrack_confirm, when both translations are settled. It is a kprobe because conntrack is a module, and
// the daemon can attach a kprobe whenever that arrives.
SEC("kprobe")
int connection_tracked(struct pt_regs *registers)
{
    struct sk_buff *packet = (void *)registers->FIRST_ARGUMENT;
    if (!bpf_core_type_exists(struct nf_conn))
        return 0;
    struct nf_conn *connection = (void *)(BPF_CORE_READ(packet, _nfct) & ~(unsigned long)NFCT_INFOMASK);
    if (!(BPF_CORE_READ(connection, status) & IPS_NAT_MASK))
        return 0;
    struct nat_record record = {.header = header_now(RECORD_NAT, OP_NONE)};
    tracked_tuple(&record.initiator, &connection->tuplehash[0].tuple);
    tracked_tuple(&record.responder, &connection->tuplehash[1].tuple);
    if (record.initiator.protocol != IPPROTO_TCP && record.initiator.protocol != IPPROTO_UDP)
        return 0;
    if (!translating)
        translating = true;
    link_translation(&record.initiator, &record.responder);
    link_translation(&record.responder, &record.initiator);
    submit(&record, sizeof record, BULK);
    return 0;
}
