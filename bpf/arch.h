// The only file that knows registers and thread pointers.
#pragma once

#include "bpf/prelude.h"

// The registers as they were when the task last entered the kernel.
static __always_inline struct pt_regs* user_registers(struct task_struct* task) {
  return (struct pt_regs*)bpf_task_pt_regs(task);
}

#if defined(__TARGET_ARCH_x86)

// How far below the thread pointer a pthread_t may lie.
#define THREAD_POINTER_SLACK 0

static __always_inline __u64 thread_pointer(struct task_struct* task) { return task->thread.fsbase; }

// Negative outside a system call.
static __always_inline long syscall_number(struct pt_regs* registers) { return registers->orig_ax; }
static __always_inline __u64 first_argument(struct pt_regs* registers) { return registers->di; }
static __always_inline __u64 second_argument(struct pt_regs* registers) { return registers->si; }

#elif defined(__TARGET_ARCH_arm64)

#define THREAD_POINTER_SLACK 4096

static __always_inline __u64 thread_pointer(struct task_struct* task) { return task->thread.uw.tp_value; }

static __always_inline long syscall_number(struct pt_regs* registers) { return registers->syscallno; }
static __always_inline __u64 first_argument(struct pt_regs* registers) { return registers->orig_x0; }
static __always_inline __u64 second_argument(struct pt_regs* registers) { return registers->regs[1]; }

#endif
