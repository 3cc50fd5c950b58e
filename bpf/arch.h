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

// Below the stack pointer. Leaf functions save registers there.
#define RED_ZONE_SIZE 128

// In the order of `struct native_part`. Returns the stack pointer.
static __always_inline __u64 copy_user_registers(__u64* to, struct pt_regs* from) {
  to[0] = from->ax, to[1] = from->dx, to[2] = from->cx, to[3] = from->bx;
  to[4] = from->si, to[5] = from->di, to[6] = from->bp, to[7] = from->sp;
  to[8] = from->r8, to[9] = from->r9, to[10] = from->r10, to[11] = from->r11;
  to[12] = from->r12, to[13] = from->r13, to[14] = from->r14, to[15] = from->r15;
  to[16] = from->ip;
  return to[7];
}

#elif defined(__TARGET_ARCH_arm64)

#define THREAD_POINTER_SLACK 4096

static __always_inline __u64 thread_pointer(struct task_struct* task) { return task->thread.uw.tp_value; }

static __always_inline long syscall_number(struct pt_regs* registers) { return registers->syscallno; }
static __always_inline __u64 first_argument(struct pt_regs* registers) { return registers->orig_x0; }
static __always_inline __u64 second_argument(struct pt_regs* registers) { return registers->regs[1]; }

#define RED_ZONE_SIZE 0

// x0 to x30, sp and pc lie together, as user space sees them in `struct user_pt_regs`.
static __always_inline __u64 copy_user_registers(__u64* to, struct pt_regs* from) {
  bpf_probe_read_kernel(to, MAX_REGISTERS * sizeof *to, from);
  return to[31];
}

#endif
