// What following a whole node adds: which processes belong to it, and whose they are.
#pragma once

#include "common.h"

#define MAX_HIERARCHIES 16
#define MAX_CGROUP_DEPTH 24

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
  struct list_head *next;
};

struct css_set {
  struct list_head cgrp_links;
};

struct cgrp_cset_link {
  struct cgroup *cgrp;
  struct list_head cgrp_link;
};

struct cgroup_subsys_state {
  struct cgroup *cgroup;
  struct cgroup_subsys_state *parent;
};

struct kernfs_node {
  __u64 id;
};

struct cgroup_root {
  int hierarchy_id;
};

struct cgroup {
  struct cgroup_subsys_state self;
  struct kernfs_node *kn;
  struct cgroup_root *root;
};

typedef struct {
  __u32 val;
} kuid_t;

struct cred {
  kuid_t uid;
  kuid_t euid;
};

struct task_struct___node {
  struct css_set *cgroups;
  struct cred *cred;
};

struct linux_binprm {
  unsigned int secureexec : 1;
  unsigned int interp_flags;
};

#pragma clang attribute pop

// The tracer's pid once it follows a whole node, and otherwise 0.
volatile __u32 node_tracer = 0;
// The cgroup to which that is confined: its hierarchy, which is 0 for v2, and its inode, which is 0 for none.
volatile __s32 scope_hierarchy = 0;
volatile __u64 scope_inode = 0;

static __always_inline struct css_set *cgroups_of(struct task_struct *task) {
  return BPF_CORE_READ((struct task_struct___node *)task, cgroups);
}

// The kernel's helpers know only cgroup v2, and only the current task.
static __always_inline struct cgroup *cgroup_in_hierarchy(struct task_struct *task) {
  struct list_head *head = (void *)cgroups_of(task) + bpf_core_field_offset(struct css_set, cgrp_links);
  struct list_head *at = BPF_CORE_READ(head, next);
  for (int i = 0; i < MAX_HIERARCHIES && at != head; i++, at = BPF_CORE_READ(at, next)) {
    struct cgrp_cset_link *link = (void *)at - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link);
    struct cgroup *cgroup = BPF_CORE_READ(link, cgrp);
    if (BPF_CORE_READ(cgroup, root, hierarchy_id) == scope_hierarchy) return cgroup;
  }
  return NULL;
}

static __always_inline bool in_scope(struct task_struct *task) {
  if (!BPF_CORE_READ(task, mm) || pid_of(task) == node_tracer) return false;
  if (pid_of(BPF_CORE_READ(task, real_parent)) == node_tracer) return false;
  if (!scope_inode) return true;
  struct cgroup *cgroup = cgroup_in_hierarchy(task);
  for (int depth = 0; depth < MAX_CGROUP_DEPTH && cgroup; depth++) {
    if (BPF_CORE_READ(cgroup, kn, id) == scope_inode) return true;
    cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
  }
  return false;
}

#define BINPRM_FLAGS_ENFORCE_NONDUMP 1

// The user who may watch a program that has just started. One that gains privilege, or that its
// user may not read, is root's alone, as it is for ptrace.
static __always_inline __u32 owner_after_exec(struct task_struct *task, struct linux_binprm *program) {
  struct cred *cred = BPF_CORE_READ((struct task_struct___node *)task, cred);
  __u32 uid = BPF_CORE_READ(cred, uid.val);
  if (BPF_CORE_READ_BITFIELD_PROBED(program, secureexec) || uid != BPF_CORE_READ(cred, euid.val)) return 0;
  return BPF_CORE_READ(program, interp_flags) & BINPRM_FLAGS_ENFORCE_NONDUMP ? 0 : uid;
}
