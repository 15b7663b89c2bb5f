// Says what the probe that has fired is for.
#pragma once

#include "records.h"

// Where the kernel has no attach cookies, each probe runs a relay of probes/calls/relay.go first,
// which leaves the cookie here under bpf_get_current_pid_tgid().
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 4096);
  __type(key, __u64);
  __type(value, __u64);
} relayed SEC(".maps");

// A cookie that was lost has no valid layer.
static __always_inline __u64 read_cookie(struct pt_regs *context) {
  if (have_cookies) return bpf_get_attach_cookie(context);
  __u64 thread = bpf_get_current_pid_tgid(), *left = bpf_map_lookup_elem(&relayed, &thread);
  if (!left) {
    count_loss(LOSS_MAP_FULL, 1);
    return -1;
  }
  __u64 cookie = *left;
  bpf_map_delete_elem(&relayed, &thread);
  return cookie;
}
