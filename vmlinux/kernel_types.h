// The kernel's types, with only the members that bpf/ uses. CO-RE finds their real offsets when the programs load.
#pragma once

#include <linux/types.h>

#define PF_EXITING 0x4
#define PF_KTHREAD 0x200000
#define TASK_STOPPED_OR_TRACED 0xc
#define S_IFMT 0170000
#define S_IFSOCK 0140000

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct upid {
  int nr;
  void* ns;
};

struct pid {
  unsigned int level;
  struct upid numbers[1];
};

typedef struct {
  int counter;
} atomic_t;

struct signal_struct {
  atomic_t live;
};

struct mm_struct {
  unsigned long exec_vm;
  unsigned long start_stack;
};

struct kernfs_node {
  __u64 id;
};

struct cgroup_root {
  int hierarchy_id;
};

struct cgroup_subsys_state {
  struct cgroup* cgroup;
  struct cgroup_subsys_state* parent;
};

struct cgroup {
  struct cgroup_subsys_state self;
  struct kernfs_node* kn;
  struct cgroup_root* root;
};

struct css_set {
  struct cgroup_subsys_state* subsys[1];
  struct cgroup* dfl_cgrp;
};

struct inode {
  unsigned short i_mode;
};

struct file {
  struct inode* f_inode;
};

struct fdtable {
  unsigned int max_fds;
  struct file** fd;
};

struct files_struct {
  struct fdtable* fdt;
};

#if defined(__TARGET_ARCH_x86)
struct thread_struct {
  unsigned long fsbase;
};

struct pt_regs {
  unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, sp;
};
#elif defined(__TARGET_ARCH_arm64)
struct thread_struct {
  struct {
    unsigned long tp_value;
  } uw;
};

struct pt_regs {
  __u64 regs[31];
  __u64 sp;
  __u64 pc;
  __u64 orig_x0;
  __s32 syscallno;
};
#endif

struct sched_entity {
  __u64 sum_exec_runtime;
};

struct task_struct {
  struct sched_entity se;
  unsigned int __state;
  unsigned int flags;
  int on_cpu;
  int pid;
  int tgid;
  struct mm_struct* mm;
  struct task_struct* real_parent;
  struct task_struct* group_leader;
  struct pid* thread_pid;
  unsigned long nvcsw;
  unsigned long nivcsw;
  char comm[16];
  struct files_struct* files;
  struct signal_struct* signal;
  struct css_set* cgroups;
  struct thread_struct thread;
};

struct bpf_iter__task {
  void* meta;
  struct task_struct* task;
};

#pragma clang attribute pop
