// The traced call that each thread is in. calls.h keeps it; other objects share it to read.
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
  // The enum probe_flag bits of the probe that saw the entry.
  __u8 flags;
  __u8 generation;
  // What a layer's decoder keeps from entry to exit.
  __u64 saved[2];
};

struct thread {
  // Its process's trace.ProcessID.
  __u64 process;
  struct call calls[LAYERS];
  // Room for a call that is decoded at its entry, which may come inside any other.
  struct call instant;
};

// The key is bpf_get_current_pid_tgid().
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 65536);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, __u64);
  __type(value, struct thread);
} threads SEC(".maps");
