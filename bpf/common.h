// What every dmbpf program needs: types, helpers and the set of traced processes.
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "kernel.h"

// The helpers that read a process's memory are offered to GPL-compatible programs only.
char __license[] SEC("license") = "Dual MIT/GPL";

// EXPORT_TYPE keeps a type in the object's BTF, from which bpf2go generates its Go twin.
#define EXPORT_TYPE(kind, name) const kind name *export_##name __attribute__((unused))

// The depth of the tracer's pid namespace. Every pid here is a pid in that namespace.
const volatile __u32 pid_level = 0;

// Which helpers of Linux 5.15 the kernel has. Its verifier never looks at a branch that these rule out.
const volatile bool have_cookies = true, have_task_pt_regs = true;

// The traced processes: pid to trace.ProcessID. follow.bpf.c keeps it; all objects share it.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 65536);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, __u32);
  __type(value, __u64);
} traced SEC(".maps");

static __always_inline struct task_struct *current_task(void) {
  return (struct task_struct *)bpf_get_current_task();
}

#define KERNEL_STACK_BYTES 16384

// Where the registers lie with which a task last entered the kernel, for a kernel without bpf_task_pt_regs.
static __always_inline void *top_of_kernel_stack(struct task_struct *task) {
  return BPF_CORE_READ(task, stack) + KERNEL_STACK_BYTES - sizeof(struct pt_regs);
}

// Reads a register of the system call that is under way.
#define SYSTEM_CALL(name)                                                                     \
  (have_task_pt_regs ? ((struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf()))->name \
                     : saved_register(__builtin_offsetof(struct pt_regs, name)))

static __always_inline __u64 saved_register(__u32 offset) {
  __u64 value;
  bpf_probe_read_kernel(&value, sizeof value, top_of_kernel_stack(current_task()) + offset);
  return value;
}

// Returns 0 for a task outside the tracer's pid namespace.
static __always_inline __u32 thread_id_of(struct task_struct *task) {
  struct pid *pid = BPF_CORE_READ(task, thread_pid);
  if (BPF_CORE_READ(pid, level) < pid_level) return 0;
  struct upid *numbers = (void *)pid + bpf_core_field_offset(pid->numbers);
  struct upid *number = (void *)numbers + pid_level * bpf_core_type_size(struct upid);
  return BPF_CORE_READ(number, nr);
}

static __always_inline __u32 pid_of(struct task_struct *task) {
  return thread_id_of(BPF_CORE_READ(task, group_leader));
}

static __always_inline __u32 current_pid(void) {
  return pid_level ? pid_of(current_task()) : bpf_get_current_pid_tgid() >> 32;
}

static __always_inline __u32 current_thread_id(void) {
  return pid_level ? thread_id_of(current_task()) : (__u32)bpf_get_current_pid_tgid();
}

// Returns the trace.ProcessID of the current process, or 0 when it is not traced.
static __always_inline __u64 current_process(void) {
  __u32 pid = current_pid();
  __u64 *process = bpf_map_lookup_elem(&traced, &pid);
  return process ? *process : 0;
}
