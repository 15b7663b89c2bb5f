// The fields of kernel types that dmbpf reads. CO-RE finds their real offsets at load time.
#pragma once

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pid_namespace;

struct upid {
  int nr;
  struct pid_namespace *ns;
};

struct pid {
  unsigned int level;
  struct upid numbers[1];
};

struct super_block {
  __u32 s_dev;
};

struct inode {
  unsigned long i_ino;
  struct super_block *i_sb;
  __s64 i_size;
};

struct file {
  struct inode *f_inode;
};

struct fdtable {
  struct file **fd;
};

struct files_struct {
  struct fdtable *fdt;
};

struct mm_struct {
  struct file *exe_file;
};

struct tty_struct {
  struct {
    struct pid *pgrp;
  } ctrl;
};

// Before Linux 5.14.
struct tty_struct___old {
  struct pid *pgrp;
};

enum pid_type { PIDTYPE_PID, PIDTYPE_PGID = 2 };

typedef struct {
  int counter;
} atomic_t;

struct signal_struct {
  atomic_t live;
  struct pid *pids[4];
  struct tty_struct *tty;
};

struct sigaction {
  void *sa_handler;
};

struct k_sigaction {
  struct sigaction sa;
};

struct sighand_struct {
  struct k_sigaction action[64];
};

typedef struct {
  unsigned long sig[1];
} sigset_t;

struct task_struct {
  void *stack;
  int pid;
  int tgid;
  unsigned int ptrace;
  __u64 start_boottime;
  struct task_struct *group_leader;
  struct task_struct *real_parent;
  struct pid *thread_pid;
  struct mm_struct *mm;
  struct files_struct *files;
  struct signal_struct *signal;
  struct sighand_struct *sighand;
  sigset_t blocked;
};

#pragma clang attribute pop

// The registers of x86-64, whose order is part of the kernel's ABI.
struct pt_regs {
  __u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, cs, flags, sp, ss;
};
