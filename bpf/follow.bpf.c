//go:build ignore

// Follows the traced processes: their children, the programs that they run, the code that they map.
#include "follow_node.h"
#include "follow_parent.h"
#include "inflight.h"

#define SIGCONT 18
#define SIGSTOP 19
#define SIGTTOU 22
#define NS_PER_TICK 10000000
#define PID_BITS 22

enum change_kind {
  CHANGE_FORK,
  // The child of a fork is about to run its first instruction.
  CHANGE_START,
  CHANGE_EXEC,
  CHANGE_MAP,
  CHANGE_EXIT,
  // It is in another cgroup, where it may be new to the tracer.
  CHANGE_MOVE,
};

struct file_key {
  __u64 inode;
  __s64 size;
  __u64 device;
};

struct change {
  __u64 time_ns;
  __u64 process;
  __u64 parent;
  // Where the file was mapped, and which it is.
  __u64 address;
  struct file_key file;
  __u32 thread;
  // The user who may watch it after an exec.
  __u32 owner;
  enum change_kind kind;
  // Whether the process was stopped, to be continued once its probes are in place.
  bool held;
  // Whether the other programs pass it over until the tracer knows its new owner.
  bool veiled;
  // Whether it is the child of a fork that the parent's budget had no room for.
  bool unaffordable;
  __u8 name[16];
};
EXPORT_TYPE(struct, change);

// The children of this process are traced though it is not. A whole node has launches instead.
volatile __u32 launcher_pid = 0;
// Counts the changes that did not fit in the ring or the maps.
volatile __u64 lost_changes = 0;

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 1 << 20);
} changes SEC(".maps");

// Files that are known to hold nothing to probe.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 8192);
  __type(key, struct file_key);
  __type(value, __u8);
} plain_files SEC(".maps");

// What probing a child takes from its parent's budget, as the time in which that is earned, and when all will
// have been.
struct allowance {
  __u64 price_ns, paid_ns;
  // Whether the parent of this process could not pay for it.
  bool unaffordable;
};

// A pool of workers is forked at once.
#define FORKS_ON_CREDIT 64

// The pids whose code needs probes, as that of their forks then does too.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 65536);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, __u32);
  __type(value, struct allowance);
} probed SEC(".maps");

// The pids that have been stopped at some time. Key 0 is there for as long as processes may be stopped.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 65536);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, __u32);
  __type(value, __u8);
} held SEC(".maps");

// Maps each launcher that asked the node's tracer for it, and each of its descendants, to that launcher.
// The descendants may be stopped for as long as the launcher is listed.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 65536);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, __u32);
  __type(value, __u64);
} launches SEC(".maps");

static __always_inline __u64 identity_of(struct task_struct *task) {
  return BPF_CORE_READ(task, group_leader, start_boottime) / NS_PER_TICK << PID_BITS | pid_of(task);
}

// Unlike current_process(), this also sees a veiled one, whose entry is 0.
static __always_inline __u64 followed(struct task_struct *task, __u32 pid) {
  __u64 *process = bpf_map_lookup_elem(&traced, &pid);
  return process ? *process ?: identity_of(task) : 0;
}

static __always_inline __u64 followed_process(void) { return followed(current_task(), current_pid()); }

static __always_inline struct change *begin_change(enum change_kind kind, __u64 process) {
  struct change *change = bpf_ringbuf_reserve(&changes, sizeof(*change), 0);
  if (!change) {
    __sync_fetch_and_add(&lost_changes, 1);
    return NULL;
  }
  __builtin_memset(change, 0, sizeof(*change));
  change->time_ns = bpf_ktime_get_ns();
  change->process = process;
  change->thread = current_thread_id();
  change->kind = kind;
  bpf_get_current_comm(change->name, sizeof(change->name));
  return change;
}

static __always_inline struct pid *foreground_group(struct tty_struct *terminal) {
  if (bpf_core_field_exists(terminal->ctrl)) return BPF_CORE_READ(terminal, ctrl.pgrp);
  return BPF_CORE_READ((struct tty_struct___old *)terminal, pgrp);
}

// Whether a stop would change what the job does: it reacts to SIGCONT, as mpirun does, or a
// debugger, its parent or an interactive shell is watching it.
static __always_inline bool stop_would_show(struct task_struct *task) {
  if ((__u64)BPF_CORE_READ(task, sighand, action[SIGCONT - 1].sa.sa_handler) > 1) return true;
  if (BPF_CORE_READ(task, group_leader, blocked.sig[0]) & 1 << (SIGCONT - 1)) return true;
  if (BPF_CORE_READ(task, ptrace) || parent_acts_on_stop(task)) return true;
  struct tty_struct *terminal = BPF_CORE_READ(task, signal, tty);
  if (!terminal) return false;
  struct task_struct *parent = BPF_CORE_READ(task, real_parent);
  struct pid *group = process_group(task);
  if (process_group(parent) == group) return false;
  // Launchers give their ranks groups too, but only a shell with background jobs guards against SIGTTOU.
  return foreground_group(terminal) == group ||
         BPF_CORE_READ(parent, sighand, action[SIGTTOU - 1].sa.sa_handler);
}

static __always_inline bool is_launched(__u32 pid) {
  __u64 *launcher = bpf_map_lookup_elem(&launches, &pid);
  if (!launcher) return false;
  __u32 its_pid = *launcher & ((1 << PID_BITS) - 1);
  __u64 *listed = bpf_map_lookup_elem(&launches, &its_pid);
  return its_pid != pid && listed && *listed == *launcher;
}

// Notes that a process is about to be stopped, where that is allowed.
static __always_inline bool may_hold(struct task_struct *task) {
  __u32 allowed = 0, pid = pid_of(task);
  __u8 present = 1;
  if (node_tracer && !is_launched(pid)) return false;
  if (!bpf_map_lookup_elem(&held, &allowed) || stop_would_show(task)) return false;
  return !bpf_map_update_elem(&held, &pid, &present, BPF_ANY);
}

// Stops the current process before it runs another instruction.
static __always_inline bool hold(void) {
  return may_hold(current_task()) && !bpf_send_signal_thread(SIGSTOP);
}

static __always_inline struct file_key key_of(struct file *file) {
  struct inode *inode = BPF_CORE_READ(file, f_inode);
  return (struct file_key){
      .inode = BPF_CORE_READ(inode, i_ino),
      .size = BPF_CORE_READ(inode, i_size),
      .device = BPF_CORE_READ(inode, i_sb, s_dev),
  };
}

static __always_inline void report(enum change_kind kind, __u64 process) {
  struct change *change = begin_change(kind, process);
  if (change) bpf_ringbuf_submit(change, 0);
}

static __always_inline void let_go(__u32 pid, __u64 process) {
  // Several threads may come here; the one that deletes the entry reports it.
  if (bpf_map_delete_elem(&traced, &pid)) return;
  bpf_map_delete_elem(&probed, &pid);
  bpf_map_delete_elem(&held, &pid);
  bpf_map_delete_elem(&launches, &pid);
  report(CHANGE_EXIT, process);
}

// The child takes over its parent's debt, so that its own forks are reported before it has been probed.
static __always_inline void charge_fork(__u32 parent_pid, __u32 pid) {
  struct allowance *parent = bpf_map_lookup_elem(&probed, &parent_pid);
  if (!parent) return;
  __u64 now = bpf_ktime_get_ns(), paid = parent->paid_ns > now ? parent->paid_ns : now;
  struct allowance child = *parent;
  child.unaffordable = paid - now > FORKS_ON_CREDIT * parent->price_ns;
  if (!child.unaffordable) parent->paid_ns = paid + parent->price_ns;
  if (bpf_map_update_elem(&probed, &pid, &child, BPF_ANY)) __sync_fetch_and_add(&lost_changes, 1);
}

SEC("raw_tp/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent_task, struct task_struct *child) {
  if (BPF_CORE_READ(child, pid) != BPF_CORE_READ(child, tgid)) return 0;
  __u64 parent = followed_process();
  __u32 parent_pid = current_pid();
  if (node_tracer ? !in_scope(child) : !parent && (!launcher_pid || parent_pid != launcher_pid)) return 0;
  __u32 pid = thread_id_of(child);
  if (!pid) return 0;
  __u64 process = identity_of(child), *launcher = bpf_map_lookup_elem(&launches, &parent_pid);
  if (launcher) bpf_map_update_elem(&launches, &pid, launcher, BPF_ANY);
  if (bpf_map_update_elem(&traced, &pid, &process, BPF_ANY)) {
    __sync_fetch_and_add(&lost_changes, 1);
    return 0;
  }
  // The child of a vfork may do nothing but exec.
  if (BPF_CORE_READ(child, mm) != BPF_CORE_READ(parent_task, mm)) charge_fork(parent_pid, pid);
  struct change *change = begin_change(CHANGE_FORK, process);
  if (!change) return 0;
  change->parent = parent;
  bpf_ringbuf_submit(change, 0);
  if (node_tracer && cgroups_of(child) != cgroups_of(parent_task)) report(CHANGE_MOVE, process);
  return 0;
}

SEC("raw_tp/cgroup_attach_task")
int BPF_PROG(on_move, struct cgroup *cgroup, const char *path, struct task_struct *moved) {
  struct task_struct *task = BPF_CORE_READ(moved, group_leader);
  __u32 pid = thread_id_of(task);
  __u64 process = identity_of(task);
  if (!pid || !node_tracer) return 0;
  if (!in_scope(task)) {
    let_go(pid, process);
    return 0;
  }
  bpf_map_update_elem(&traced, &pid, &process, BPF_NOEXIST);
  report(CHANGE_MOVE, process);
  return 0;
}

SEC("raw_tp/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task, int old_pid, struct linux_binprm *program) {
  __u64 process = followed_process(), thread = bpf_get_current_pid_tgid();
  if (!process) return 0;
  bpf_map_delete_elem(&threads, &thread);
  __u32 owner = owner_after_exec(task, program), pid = current_pid();
  bpf_map_delete_elem(&probed, &pid);
  bool veiled = node_tracer && owner != (__u32)bpf_get_current_uid_gid();
  if (veiled) {
    __u64 nobody = 0;
    bpf_map_update_elem(&traced, &pid, &nobody, BPF_EXIST);
    bpf_map_delete_elem(&launches, &pid);
  }
  struct file_key file = key_of(BPF_CORE_READ(task, mm, exe_file));
  struct change *change = begin_change(CHANGE_EXEC, process);
  if (!change) return 0;
  change->file = file;
  change->owner = owner;
  change->veiled = veiled;
  change->held = !bpf_map_lookup_elem(&plain_files, &file) && hold();
  bpf_ringbuf_submit(change, 0);
  return 0;
}

#include "follow_code.h"

SEC("raw_tp/sched_process_exit")
int on_exit(void *context) {
  __u64 process = followed_process();
  if (process && !BPF_CORE_READ(current_task(), signal, live.counter)) let_go(current_pid(), process);
  return 0;
}

// The tracer runs this once itself, before it loads the others.
SEC("raw_tp")
int own_pid_level(void *context) {
  struct task_struct *task = current_task();
  return BPF_CORE_READ(task, thread_pid, level);
}
