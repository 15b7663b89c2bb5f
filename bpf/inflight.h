// The traced call that each thread is in. calls.bpf.c keeps it; other objects share it to read.
#pragma once

#include "common.h"

// A call of a later layer can lie inside a call of an earlier one.
enum layer { LAYER_MPI, LAYER_NCCL, LAYER_CUDA, LAYERS };

#define MAX_ARGS 16

struct call {
  // The stack pointer at entry, or 0 when the thread is in no call of this layer.
  __u64 frame;
  __u64 start_ns;
  __u64 return_address;
  __u64 args[MAX_ARGS];
  // The row of the `functions` map.
  __u16 function;
  // Its trace.OpID.
  __u16 op;
  // What a layer's decoder keeps from entry to exit.
  __u32 saved;
};

struct thread {
  struct call calls[LAYERS];
};

// The key is bpf_get_current_pid_tgid().
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 65536);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, __u64);
  __type(value, struct thread);
} threads SEC(".maps");
