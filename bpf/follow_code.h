// The part of follow.bpf.c that sees new code: a file that is mapped, or a child that inherits its parent's.
// There are three sets of hooks for that, of which probes/follow/hooks.go takes the first that the kernel
// has.
#pragma once

#define PROT_EXEC 4
#define MAP_FIXED 0x10
#define MAP_ANONYMOUS 0x20

enum syscall { SYS_MMAP = 9, SYS_CLONE = 56, SYS_FORK = 57, SYS_CLONE3 = 435 };

// Shows that the hooks work, which they do not where the kernel's compiler has inlined what they are on.
volatile bool saw_mmap = false;

static __always_inline void after_mmap(struct pt_regs *registers, long address) {
  if (!saw_mmap) saw_mmap = true;
  struct pt_regs call;
  if (address < 0 || bpf_probe_read_kernel(&call, sizeof(call), registers)) return;
  if (!(call.dx & PROT_EXEC) || call.r10 & MAP_ANONYMOUS) return;
  __u64 process = followed_process();
  if (!process) return;
  struct task_struct *task = current_task();
  struct file *mapped, **files = BPF_CORE_READ(task, files, fdt, fd);
  if (bpf_probe_read_kernel(&mapped, sizeof(mapped), files + (__u32)call.r8)) return;
  struct file_key file = key_of(mapped);
  if (bpf_map_lookup_elem(&plain_files, &file)) return;
  struct change *change = begin_change(CHANGE_MAP, process);
  if (!change) return;
  change->address = address;
  change->file = file;
  change->held = hold();
  bpf_ringbuf_submit(change, 0);
}

// Gives the change to submit for a task that has yet to run, if it is a process that needs probes.
static __always_inline struct change *begin_start(struct task_struct *task) {
  // A thread has its process's probes.
  if (BPF_CORE_READ(task, pid) != BPF_CORE_READ(task, tgid)) return NULL;
  __u32 pid = thread_id_of(task);
  __u64 process = followed(task, pid);
  struct allowance *allowance = bpf_map_lookup_elem(&probed, &pid);
  struct change *change = process && allowance ? begin_change(CHANGE_START, process) : NULL;
  if (!change) return NULL;
  change->thread = pid;
  change->unaffordable = allowance->unaffordable;
  return change;
}

static __always_inline void in_new_child(__u64 system_call) {
  if (system_call != SYS_CLONE && system_call != SYS_FORK && system_call != SYS_CLONE3) return;
  struct change *change = begin_start(current_task());
  if (!change) return;
  change->held = !change->unaffordable && hold();
  bpf_ringbuf_submit(change, 0);
}

// The first set needs Linux 6.14. An mmap ends by letting go of this lock, before its result is known.
SEC("tp_btf/mmap_lock_released")
int on_mmap_unlock(void *context) {
  struct pt_regs *registers = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
  if (registers->orig_ax == SYS_MMAP) after_mmap(registers, registers->r10 & MAP_FIXED ? registers->di : 0);
  return 0;
}

extern int bpf_send_signal_task(struct task_struct *task, int signal, enum pid_type type, __u64 value) __ksym;

// It is attached after on_fork, and so runs after that.
SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_child, struct task_struct *parent, struct task_struct *child) {
  struct change *change = begin_start(child);
  if (!change) return 0;
  change->held =
      !change->unaffordable && may_hold(child) && !bpf_send_signal_task(child, SIGSTOP, PIDTYPE_PID, 0);
  bpf_ringbuf_submit(change, 0);
  return 0;
}

// The second set needs a kernel that lets its functions be traced.
SEC("fexit/__x64_sys_mmap")
int BPF_PROG(on_mmap, struct pt_regs *registers, long result) {
  after_mmap(registers, result);
  return 0;
}

// Every new task passes through this function first.
SEC("fexit/schedule_tail")
int on_new_task(void *context) {
  in_new_child(SYSTEM_CALL(orig_ax));
  return 0;
}

// The last resort runs after every system call on the node, and makes each 0.1 to 0.2 us slower.
SEC("tp_btf/sys_exit")
int BPF_PROG(on_syscall_exit, struct pt_regs *registers, long result) {
  if (result < 0 || result & 0xfff) return 0;
  __u64 number = registers->orig_ax;
  if (number == SYS_MMAP)
    after_mmap(registers, result);
  else if (!result)
    in_new_child(number);
  return 0;
}
