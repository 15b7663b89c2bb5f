// Knows the parents that act on the stop of a child. The kernel shows whether one waits for stops only
// while it is in the wait, which may begin after the stop, so they are known by their programs' names.
#pragma once

#include "common.h"

#define PIDTYPE_SID 3

struct dentry___name {
  struct {
    const char *name;
  } __attribute__((preserve_access_index)) d_name;
} __attribute__((preserve_access_index));

struct file___name {
  struct {
    struct dentry___name *dentry;
  } __attribute__((preserve_access_index)) f_path;
} __attribute__((preserve_access_index));

union short_name {
  char text[8];
  __u64 word;
};

// These stop themselves with their child, and then wait for a shell to continue them.
static const union short_name relays[] = {{"su"}, {"runuser"}, {"sudo"}, {"nsenter"}, {"script"}};
// Under `set -m` these go on to the next command, with or without a terminal.
static const union short_name shells[] = {{"bash"}, {"dash"}, {"zsh"}, {"ksh"}, {"ksh93"}, {"tcsh"}};

static __always_inline bool is_among(__u64 name, const union short_name *names, __u32 size) {
  for (__u32 i = 0; i < size / sizeof(*names); i++)
    if (names[i].word == name) return true;
  return false;
}

static __always_inline struct pid *process_group(struct task_struct *task) {
  return BPF_CORE_READ(task, signal, pids[PIDTYPE_PGID]);
}

static __always_inline bool parent_acts_on_stop(struct task_struct *task) {
  struct task_struct *parent = BPF_CORE_READ(task, real_parent);
  struct file___name *program = (void *)BPF_CORE_READ(parent, mm, exe_file);
  __u64 name[2] = {};
  bpf_probe_read_kernel_str(name, sizeof(name), BPF_CORE_READ(program, f_path.dentry, d_name.name));
  if (is_among(name[0], relays, sizeof(relays))) return true;
  return is_among(name[0], shells, sizeof(shells)) && process_group(parent) != process_group(task) &&
         BPF_CORE_READ(parent, signal, pids[PIDTYPE_SID]) == BPF_CORE_READ(task, signal, pids[PIDTYPE_SID]);
}
