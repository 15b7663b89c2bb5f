//go:build ignore

// Makes the maps and the Go types that all APIs share, and ends the calls of a thread that exits.
#include "cookie.h"

EXPORT_TYPE(struct, probe);
EXPORT_TYPE(struct, record);
EXPORT_TYPE(struct, stack);
EXPORT_TYPE(struct, stack_part);
EXPORT_TYPE(enum, stack_rule);
EXPORT_TYPE(enum, layer);
EXPORT_TYPE(enum, function_flag);
EXPORT_TYPE(enum, probe_flag);
EXPORT_TYPE(enum, result_place);
EXPORT_TYPE(enum, record_kind);
EXPORT_TYPE(enum, loss);
EXPORT_TYPE(enum, edge);
EXPORT_TYPE(enum, alarm);

// A call that is under way now never returns: it was MPI_Abort, or the process was killed in it.
SEC("raw_tp/sched_process_exit")
int on_thread_exit(void *context) {
  __u64 key = bpf_get_current_pid_tgid();
  struct thread *thread = bpf_map_lookup_elem(&threads, &key);
  if (!thread) return 0;
  for (int layer = 0; layer < LAYERS; layer++) abandon(&thread->calls[layer]);
  bpf_map_delete_elem(&threads, &key);
  return 0;
}
