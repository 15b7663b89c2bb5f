//go:build ignore

// Sums the socket traffic of traced processes by flow and by enclosing call.
#include "inflight.h"

#include <bpf/bpf_endian.h>

#include "net_kernel.h"

// An IPv4 address is kept in its IPv6-mapped form.
struct endpoint {
  __be32 address[4];
  __u32 port;
};
EXPORT_TYPE(struct, endpoint);

struct flow {
  __u64 process;
  struct endpoint local, remote;
  __u32 netns;
  __u16 protocol;
  // The trace.OpID of the call that the thread was in.
  __u16 within;
};

struct totals {
  __u64 first_ns, last_ns;
  __u64 sent_bytes, received_bytes;
  __u32 retransmits;
  __u32 round_trip_us;
};

// Emptying a table takes time by its capacity, so rows go to a large one only when a small one is full.
enum tier { TIER_SMALL, TIER_LARGE, TIERS };

// The reader makes the tables, and puts in an empty one before it reads a tier.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
  __uint(max_entries, TIERS);
  __type(key, __u32);
  __array(
      values, struct {
        __uint(type, BPF_MAP_TYPE_HASH);
        __uint(max_entries, 1);
        __uint(map_flags, BPF_F_NO_PREALLOC);
        __type(key, struct flow);
        __type(value, struct totals);
      });
} tables SEC(".maps");
EXPORT_TYPE(struct, flow);
EXPORT_TYPE(struct, totals);

// How far a TCP socket's own counters have been accounted for.
struct connection {
  // The last traced process that used it, or 0. Timers cause its retransmits, in any process.
  __u64 process;
  // That process's pid in the first namespace, which spares most transfers a search of `traced`.
  __u32 user;
  __u32 retransmits;
  // The sequence number up to which it has been read, if has_been_read.
  __u32 read_to;
  bool has_been_read;
};

// The key is the socket's address.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 262144);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, __u64);
  __type(value, struct connection);
} connections SEC(".maps");

// Tries to add a row. While a tier's count stands still, the reader leaves it alone.
__u64 rows_added[TIERS];
// Sends, receives and retransmits that found no room.
__u64 lost;

// Returns IPPROTO_TCP or IPPROTO_UDP, or 0 for any other socket and for the kernel's own.
static __always_inline int protocol_of(struct sock *sk) {
  int family = sk->__sk_common.skc_family, protocol = sk->sk_protocol;
  if ((family != AF_INET && family != AF_INET6) || BPF_CORE_READ_BITFIELD(sk, sk_kern_sock)) return 0;
  if (sk->sk_type == SOCK_STREAM && (protocol == IPPROTO_TCP || protocol == IPPROTO_MPTCP))
    return IPPROTO_TCP;
  return sk->sk_type == SOCK_DGRAM && protocol == IPPROTO_UDP ? IPPROTO_UDP : 0;
}

static __always_inline void set_ipv4(struct endpoint *endpoint, __be32 address) {
  endpoint->address[2] = bpf_htonl(0xffff);
  endpoint->address[3] = address;
}

static __always_inline void describe(struct flow *flow, struct sock *sk) {
  struct sock_common *common = &sk->__sk_common;
  if (bpf_core_field_exists(common->skc_v6_daddr) && common->skc_family == AF_INET6) {
#pragma unroll
    for (int i = 0; i < 4; i++) {
      flow->local.address[i] = common->skc_v6_rcv_saddr.in6_u.u6_addr32[i];
      flow->remote.address[i] = common->skc_v6_daddr.in6_u.u6_addr32[i];
    }
  } else {
    set_ipv4(&flow->local, common->skc_rcv_saddr);
    set_ipv4(&flow->remote, common->skc_daddr);
  }
  // skc_num is cleared when the connection closes, which can be before its last bytes are read.
  flow->local.port = common->skc_num ?: bpf_ntohs(BPF_CORE_READ((struct inet_sock *)sk, inet_sport));
  flow->remote.port = bpf_ntohs(common->skc_dport);
  flow->netns = common->skc_net.net->ns.inum;
}

static __always_inline struct totals *add_row(void *table, enum tier tier, struct flow *flow) {
  __sync_fetch_and_add(&rows_added[tier], 1);
  __u64 now = bpf_ktime_get_ns();
  bpf_map_update_elem(table, flow, &(struct totals){.first_ns = now, .last_ns = now}, BPF_NOEXIST);
  return bpf_map_lookup_elem(table, flow);
}

static __always_inline struct totals *totals_of(struct flow *flow) {
  void *small = bpf_map_lookup_elem(&tables, &(__u32){TIER_SMALL});
  if (!small) return NULL;
  struct totals *totals = bpf_map_lookup_elem(small, flow);
  void *large = totals ? NULL : bpf_map_lookup_elem(&tables, &(__u32){TIER_LARGE});
  if (large) totals = bpf_map_lookup_elem(large, flow);
  if (totals) totals->last_ns = bpf_ktime_get_ns();
  if (totals || !large) return totals;
  if ((totals = add_row(small, TIER_SMALL, flow)) || (totals = add_row(large, TIER_LARGE, flow)))
    return totals;
  __sync_fetch_and_add(&lost, 1);
  return NULL;
}

// A copy, because older verifiers forget the type of a pointer that a helper has read as a key.
#define KEY_OF(sk) (&(__u64){(__u64)(sk)})

static __always_inline struct connection *find_connection(struct sock *sk) {
  return bpf_map_lookup_elem(&connections, KEY_OF(sk));
}

static __always_inline struct connection *add_connection(struct sock *sk, struct connection *first) {
  bpf_map_update_elem(&connections, KEY_OF(sk), first, BPF_NOEXIST);
  struct connection *connection = find_connection(sk);
  if (!connection) __sync_fetch_and_add(&lost, 1);
  return connection;
}

static __always_inline void count_retransmits(struct sock *sk, struct connection *connection) {
  __u32 all = BPF_CORE_READ((struct tcp_sock *)sk, total_retrans);
  // The kernel starts again from 0 when a socket is disconnected.
  __s32 fresh = all - __sync_lock_test_and_set(&connection->retransmits, all);
  if (fresh <= 0) return;
  struct flow flow = {.process = connection->process, .protocol = IPPROTO_TCP};
  describe(&flow, sk);
  struct totals *totals = totals_of(&flow);
  if (totals) __sync_fetch_and_add(&totals->retransmits, fresh);
}

// Gives process the socket's retransmits, with those so far: a blocked send is only seen when it returns.
static __always_inline struct connection *claim(struct sock *sk, __u64 process) {
  struct connection *connection = find_connection(sk);
  if (!connection) connection = add_connection(sk, &(struct connection){});
  if (connection) {
    connection->process = process;
    connection->user = bpf_get_current_pid_tgid() >> 32;
    count_retransmits(sk, connection);
  }
  return connection;
}

static __always_inline __u16 enclosing_op(__u64 thread_key) {
  struct thread *thread = bpf_map_lookup_elem(&threads, &thread_key);
  if (!thread) return 0;
  if (awaits_exit(&thread->calls[LAYER_NCCL])) return thread->calls[LAYER_NCCL].op;
  return awaits_exit(&thread->calls[LAYER_MPI]) ? thread->calls[LAYER_MPI].op : 0;
}

// A datagram goes to the address in the system call, if there is one, and not to the socket's peer.
static __always_inline void find_destination(struct endpoint *remote) {
  __u64 number = SYSTEM_CALL(orig_ax), message = SYSTEM_CALL(si), address = SYSTEM_CALL(r8);
  if (number == SYS_SENDMSG || number == SYS_SENDMMSG)
    bpf_probe_read_user(&address, sizeof address, (void *)message);
  else if (number != SYS_SENDTO)
    return;
  if (!address) return;
  *remote = (struct endpoint){};
  struct inet_name name;
  // Nothing says which message of a sendmmsg this is.
  if (number == SYS_SENDMMSG ||
      bpf_probe_read_user(&name, __builtin_offsetof(struct inet_name, v6), (void *)address))
    return;
  if (name.family != AF_INET6)
    set_ipv4(remote, name.v4);
  else if (bpf_probe_read_user(remote->address, sizeof name.v6, ((struct inet_name *)address)->v6))
    return;
  remote->port = bpf_ntohs(name.port);
}

static __always_inline int count(struct sock *sk, long bytes, bool sent) {
  // A polling MPI library fails most of its receives, so those leave first.
  if (bytes <= 0 || !sk) return 0;
  struct flow flow = {.protocol = protocol_of(sk)};
  if (!flow.protocol) return 0;
  __u64 thread_key = bpf_get_current_pid_tgid();
  struct connection *connection = flow.protocol == IPPROTO_TCP ? find_connection(sk) : NULL;
  bool is_claimed = connection && connection->user == thread_key >> 32;
  flow.process = is_claimed ? connection->process : current_process();
  if (!flow.process) return 0;
  describe(&flow, sk);
  if (sent && flow.protocol == IPPROTO_UDP) find_destination(&flow.remote);
  flow.within = enclosing_op(thread_key);
  struct totals *totals = totals_of(&flow);
  if (totals) __sync_fetch_and_add(sent ? &totals->sent_bytes : &totals->received_bytes, bytes);

  struct tcp_sock *tcp = bpf_skc_to_tcp_sock(sk);
  if (!tcp) return 0;
  if (!is_claimed) connection = claim(sk, flow.process);
  // Only a sender keeps measuring the round trip.
  if (sent && totals) totals->round_trip_us = tcp->srtt_us >> 3;
  if (!sent && connection) {
    connection->read_to = tcp->copied_seq;
    connection->has_been_read = true;
  }
  return 0;
}

static __always_inline int count_received(struct sock *sk, int bytes, int flags) {
  return count(sk, flags & (MSG_PEEK | MSG_ERRQUEUE) ? 0 : bytes, false);
}

SEC("tp_btf/sock_send_length")
int BPF_PROG(send_tracepoint, struct sock *sk, int bytes) { return count(sk, bytes, true); }

SEC("tp_btf/sock_recv_length")
int BPF_PROG(receive_tracepoint, struct sock *sk, int bytes, int flags) {
  return count_received(sk, bytes, flags);
}

// The next three stand in for the tracepoints on kernels without them.

SEC("fexit/inet_sendmsg")
int BPF_PROG(send_exit, struct socket *socket, void *message, __u64 size, int bytes) {
  return count(socket->sk, bytes, true);
}

SEC("fexit/inet_recvmsg")
int BPF_PROG(receive_exit, struct socket *socket, void *message, __u64 size, int flags, int bytes) {
  return count_received(socket->sk, bytes, flags);
}

SEC("fexit/inet_sendpage")
int BPF_PROG(send_page_exit, struct socket *socket, void *page, int offset, __u64 size, int flags,
             long bytes) {
  struct sock *sk = socket->sk;
  // MPTCP hands its pages on to inet_sendmsg.
  return sk->sk_protocol == IPPROTO_MPTCP ? 0 : count(sk, bytes, true);
}

// This follows every read of a TCP socket. It is the only tracepoint that a splice out of one passes.
SEC("tp_btf/tcp_rcv_space_adjust")
int BPF_PROG(splice, struct sock *sk) {
  __u64 number = SYSTEM_CALL(orig_ax);
  if (number != SYS_SPLICE && number != SYS_SENDFILE) return 0;
  struct tcp_sock *tcp = bpf_skc_to_tcp_sock(sk);
  if (!tcp) return 0;
  struct connection *connection = find_connection(sk);
  __u32 from =
      connection && connection->has_been_read ? connection->read_to : tcp->rcv_nxt - tcp->bytes_received;
  // A FIN takes a sequence number and is no byte.
  bool read_fin = tcp->copied_seq == tcp->rcv_nxt && sk->__sk_common.skc_flags & 1 << SOCK_DONE;
  return count(sk, (__s32)(tcp->copied_seq - from) - read_fin, false);
}

SEC("tp_btf/tcp_retransmit_skb")
int BPF_PROG(retransmit, struct sock *sk) {
  struct connection *connection = find_connection(sk);
  if (connection && connection->process) count_retransmits(sk, connection);
  return 0;
}

// A connection that never comes up moves no bytes, but its retransmits have an owner.
SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(connect, struct sock *sk, int old_state, int new_state) {
  if (new_state != TCP_SYN_SENT || sk->sk_protocol != IPPROTO_TCP || !protocol_of(sk)) return 0;
  __u64 process = current_process();
  struct connection *connection = process ? claim(sk, process) : NULL;
  if (connection) connection->has_been_read = false;
  return 0;
}

SEC("tp_btf/tcp_destroy_sock")
int BPF_PROG(destroy, struct sock *sk) {
  bpf_map_delete_elem(&connections, KEY_OF(sk));
  return 0;
}

static __always_inline struct sock *tcp_socket_of(struct bpf_iter__task_file *open) {
  struct file *file = open->file;
  struct socket *socket = file ? bpf_sock_from_file(file) : NULL;
  struct sock *sk = socket ? BPF_CORE_READ(socket, sk) : NULL;
  int family = BPF_CORE_READ(sk, __sk_common.skc_family);
  bool tcp = BPF_CORE_READ(sk, sk_type) == SOCK_STREAM && BPF_CORE_READ(sk, sk_protocol) == IPPROTO_TCP;
  return tcp && (family == AF_INET || family == AF_INET6) ? sk : NULL;
}

// Runs before the trace, to leave out the past of every socket: any process may come to be traced.
SEC("iter/task_file")
int skip_the_past(struct bpf_iter__task_file *open) {
  struct sock *sk = tcp_socket_of(open);
  if (!sk) return 0;
  struct tcp_sock *tcp = (void *)sk;
  struct connection past = {.retransmits = BPF_CORE_READ(tcp, total_retrans)};
  // A socket that is not yet connected has no sequence numbers, and will have received nothing.
  past.has_been_read = BPF_CORE_READ(tcp, bytes_received) > 0;
  past.read_to = BPF_CORE_READ(tcp, copied_seq);
  add_connection(sk, &past);
  return 0;
}

// Runs once the first processes are traced, so that a connection that is already stuck has an owner.
SEC("iter/task_file")
int claim_open_sockets(struct bpf_iter__task_file *open) {
  struct task_struct *task = open->task;
  struct sock *sk = tcp_socket_of(open);
  if (!task || !sk) return 0;
  __u32 pid = pid_of(task);
  __u64 *process = bpf_map_lookup_elem(&traced, &pid);
  struct connection *connection = find_connection(sk);
  if (process && connection && !connection->process) connection->process = *process;
  return 0;
}
