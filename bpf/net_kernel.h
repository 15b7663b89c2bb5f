// The fields of the kernel's network types that dmbpf reads, and the constants that go with them.
#pragma once

#define AF_INET 2
#define AF_INET6 10
#define SOCK_STREAM 1
#define SOCK_DGRAM 2
#define IPPROTO_TCP 6
#define IPPROTO_UDP 17
#define IPPROTO_MPTCP 262
#define MSG_PEEK 0x2
#define MSG_ERRQUEUE 0x2000
#define TCP_SYN_SENT 2
// The flag of a socket whose peer's FIN has arrived.
#define SOCK_DONE 1

// The system calls of x86-64.
enum { SYS_SENDFILE = 40, SYS_SENDTO = 44, SYS_SENDMSG = 46, SYS_SPLICE = 275, SYS_SENDMMSG = 307 };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
  unsigned int inum;
};

struct net {
  struct ns_common ns;
};

typedef struct {
  struct net *net;
} possible_net_t;

struct in6_addr {
  union {
    __be32 u6_addr32[4];
  } in6_u;
};

struct sock_common {
  __be32 skc_daddr;
  __be32 skc_rcv_saddr;
  __be16 skc_dport;
  __u16 skc_num;
  unsigned short skc_family;
  possible_net_t skc_net;
  struct in6_addr skc_v6_daddr;
  struct in6_addr skc_v6_rcv_saddr;
  unsigned long skc_flags;
};

struct sock {
  struct sock_common __sk_common;
  __u8 sk_kern_sock : 1;
  __u16 sk_type;
  __u16 sk_protocol;
};

struct inet_sock {
  __be16 inet_sport;
};

struct tcp_sock {
  __u32 srtt_us;
  __u32 total_retrans;
  __u32 rcv_nxt;
  __u32 copied_seq;
  __u64 bytes_received;
};

struct socket {
  struct sock *sk;
};

struct bpf_iter__task_file {
  struct task_struct *task;
  struct file *file;
};

#pragma clang attribute pop

// The start of sockaddr_in and sockaddr_in6, whose layouts are part of the kernel's ABI.
struct inet_name {
  __u16 family;
  __be16 port;
  __be32 v4;
  __be32 v6[4];
};
