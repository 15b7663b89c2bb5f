//go:build ignore

// Lists the threads of the traced processes, with their saved registers and the calls that they were seen to
// enter.
#include "inflight.h"

struct bpf_iter_meta {
  struct seq_file *seq;
} __attribute__((preserve_access_index));

struct bpf_iter__task {
  struct bpf_iter_meta *meta;
  struct task_struct *task;
} __attribute__((preserve_access_index));

struct task_struct___state {
  unsigned int __state;
} __attribute__((preserve_access_index));

// Before Linux 5.14.
struct task_struct___old {
  long state;
} __attribute__((preserve_access_index));

static __always_inline bool is_runnable(struct task_struct *task) {
  struct task_struct___state *recent = (void *)task;
  if (bpf_core_field_exists(recent->__state)) return !BPF_CORE_READ(recent, __state);
  return !BPF_CORE_READ((struct task_struct___old *)task, state);
}

// As many struct entered as it has calls follow it.
struct sighting {
  __u64 process;
  __u32 thread;
  __u16 runnable;
  __u16 calls;
  // As they were when the thread last entered the kernel.
  struct pt_regs registers;
};

// The last call of one layer.
struct entered {
  __u64 frame;
  __u64 start_ns;
  __u64 return_address;
  __u64 context;
  __u64 args[MAX_ARGS];
  __u32 function;
  __u32 flags;
};

EXPORT_TYPE(struct, sighting);
EXPORT_TYPE(struct, entered);

SEC("iter/task")
int list_threads(struct bpf_iter__task *context) {
  struct task_struct *task = context->task;
  if (!task) return 0;
  __u32 pid = pid_level ? pid_of(task) : task->tgid;
  __u64 *process = bpf_map_lookup_elem(&traced, &pid);
  if (!process) return 0;
  __u64 key = (__u64)task->tgid << 32 | task->pid;
  struct thread *thread = bpf_map_lookup_elem(&threads, &key);
  struct sighting sighting = {
      .process = *process,
      .thread = thread_id_of(task),
      .runnable = is_runnable(task),
      .calls = thread ? LAYER_REGION : 0,
  };
  void *registers = have_task_pt_regs ? (void *)bpf_task_pt_regs(task) : top_of_kernel_stack(task);
  bpf_probe_read_kernel(&sighting.registers, sizeof(sighting.registers), registers);
  bpf_seq_write(context->meta->seq, &sighting, sizeof(sighting));
  for (int layer = 0; thread && layer < LAYER_REGION; layer++) {
    const struct call *call = &thread->calls[layer];
    struct entered entered = {
        .frame = call->frame,
        .start_ns = call->head.start_ns,
        .return_address = call->head.return_address,
        .context = call->head.context,
        .function = call->head.function,
        .flags = call->flags,
    };
    __builtin_memcpy(entered.args, call->args, sizeof(entered.args));
    bpf_seq_write(context->meta->seq, &entered, sizeof(entered));
  }
  return 0;
}
