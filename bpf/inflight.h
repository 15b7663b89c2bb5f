// The traced call that each thread is in. calls.h keeps it; other objects share it to read.
#pragma once

#include "common.h"

// A call of a later layer can lie inside a call of an earlier one.
enum layer { LAYER_MPI, LAYER_NCCL, LAYER_CUDA_RUNTIME, LAYER_CUDA, LAYER_REGION, LAYERS };

#define MAX_ARGS 16

enum probe_flag {
  PROBE_EXIT = 1,
  // The function's end is seen by a return probe, which hides its return address.
  PROBE_RETURN = 2,
  // The frame is relative to rbp, not rsp.
  PROBE_FROM_RBP = 4,
  // The probe comes and goes, so the exit of a call may be missed.
  PROBE_WINDOWED = 8,
  // On an exit: the library has just been initialised.
  PROBE_STARTS = 16,
  // On an entry: the exit that a call to MPI_PROC_NULL takes has no probe.
  PROBE_SKIPS_NULL = 32,
  // On a call: it was reported at its entry, and may end unseen.
  PROBE_REPORTED = 64,
  // On an entry: the call is only counted, to time the job while it is hardly disturbed.
  PROBE_TICK = 128,
};

// The start of every record.
struct record {
  __u64 start_ns;
  __u64 end_ns;
  __u64 process;
  __u64 return_address;
  // The key of the call's context, as stacks.h finds it, or 0.
  __u64 context;
  __u32 thread;
  __s32 result;
  __u16 function;
  // The op of the call around this one, in an earlier layer.
  __u16 within;
  __u8 kind;
  __u8 layer;
  // The API's own flags.
  __u16 notes;
};

#define MAX_RECORD_BODY 208

struct call {
  // The stack pointer at entry, or 0 when the thread is in no call of this layer.
  __u64 frame;
  __u64 args[MAX_ARGS];
  // What a layer's decoder keeps from entry to exit.
  __u64 saved[2];
  // Its trace.OpID.
  __u16 op;
  // The enum probe_flag bits of the probe that saw the entry.
  __u8 flags;
  __u8 generation;
  // Whether the layer's decoder has taken note of this thread. It outlasts the call.
  bool announced;
  // A decoder builds its records here, since all functions of a program share 512 bytes of stack.
  struct record head;
  __u8 body[MAX_RECORD_BODY];
};

// Whether the thread is in a call whose end a probe waits for. Any other may have ended long ago.
static __always_inline bool awaits_exit(const struct call *call) {
  return call->frame && !(call->flags & (PROBE_WINDOWED | PROBE_REPORTED));
}

enum region_limit { MAX_REGIONS = 32 };

// A call of a function that the user named as a region.
struct open_region {
  __u64 frame, return_address, function;
};

struct thread {
  // Its process's trace.ProcessID.
  __u64 process;
  // How many calls it has made, and when that was last a multiple of ALARM_CALLS.
  __u64 entries, lap_ns;
  // When it will have earned the stacks that it has sent.
  __u64 stack_debt_ns;
  struct call calls[LAYERS];
  // Room for a call that is decoded at its entry, which may come inside any other.
  struct call instant;
  __u64 region_depth;
  struct open_region regions[MAX_REGIONS];
  struct record region_left;
};

// The key is bpf_get_current_pid_tgid().
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 65536);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, __u64);
  __type(value, struct thread);
} threads SEC(".maps");
