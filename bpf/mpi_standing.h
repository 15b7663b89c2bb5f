// Describes a communicator for a thread that stands in a call. Only a program that runs
// in the thread can read its memory, so the tracer has a timer run this one there.
#pragma once

#include "mpi_comm.h"

struct inquiry {
  // A copy, since before Linux 6.1 a timer's program may use only preallocated maps.
  struct library library;
  struct record head;
  __u64 handle;
  // The answer: the communicator's address.
  __u64 object;
};

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 2048);
  __type(key, __u32);  // The thread.
  __type(value, struct inquiry);
} inquiries SEC(".maps");

SEC("perf_event")
int answer_inquiry(void *context) {
  __u32 thread = current_thread_id();
  struct inquiry *inquiry = bpf_map_lookup_elem(&inquiries, &thread);
  if (!inquiry) return 1;
  struct comm *comm = find_comm(&inquiry->library, &inquiry->head, inquiry->handle, false);
  if (comm) inquiry->object = comm->object;
  // The call may have returned by now, and the communicator been freed.
  forget_comm(&inquiry->library, inquiry->handle);
  return 1;
}
