// The state and the stack of a thread that is off its CPU. Whoever includes this first defines read_target().
#pragma once

#include "bpf/sample.h"
#include "bpf/wait_clock.h"

static __noinline enum thread_state state_of_descriptor(struct task_struct* task, __u32 descriptor) {
  const struct fdtable* table = BPF_CORE_READ(task, files, fdt);
  struct file* file = NULL;
  if (descriptor < BPF_CORE_READ(table, max_fds)) {
    bpf_probe_read_kernel(&file, sizeof(void*), BPF_CORE_READ(table, fd) + descriptor);
  }
  return (BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) == S_IFSOCK ? STATE_NETWORK : STATE_FILE;
}

// Why a thread that cannot run is off its CPU.
static __noinline enum thread_state blocked_state(const struct walker* walker, struct task_struct* task, __u64 gil) {
  if (task->__state & TASK_STOPPED_OR_TRACED) return STATE_STOPPED;
  struct pt_regs* registers = user_registers(task);
  const __u64 syscall = syscall_number(registers);
  if (syscall >= SYSCALL_COUNT) return STATE_BLOCKED;
  const __u64 first = first_argument(registers);
  switch (settings.wait_rules[syscall]) {
    case RULE_SLEEP:
      return STATE_SLEEP;
    case RULE_LOCK:
      return STATE_LOCK;
    case RULE_NETWORK:
      return STATE_NETWORK;
    case RULE_FILE:
      return STATE_FILE;
    case RULE_CHILD:
      return STATE_CHILD;
    case RULE_EPOLL:
      return STATE_POLL;
    case RULE_FUTEX:
      return gil && first - gil < walker->python->gil_size ? STATE_GIL_WAIT : STATE_LOCK;
    case RULE_DESCRIPTOR:
      return state_of_descriptor(task, first);
    case RULE_SELECT:
      return (__u32)first ? STATE_POLL : STATE_SLEEP;
    case RULE_POLL:
      // A Python socket with a timeout polls before it reads.
      if (second_argument(registers) == 1) return state_of_descriptor(task, read_int(walker, first));
      return second_argument(registers) ? STATE_POLL : STATE_SLEEP;
    default:
      return STATE_BLOCKED;
  }
}

// The clock keeps the GIL's address for the waits whose stack is not taken.
static __always_inline void capture_waiting_stack(struct walker* walker, struct task_struct* task,
                                                  const struct target* target, struct wait_clock* clock,
                                                  void* context) {
  begin_sample(walker, task, target);
  capture_stack(walker, target, context);
  const bool gil_is_known = walker->scratch->sample.thread_state || !walker->python->gil.in_interpreter;
  if (gil_is_known && !clock->in_gil_queue) clock->gil.address = address_of(walker, &walker->python->gil);
}

// `share` is the number of waits that this one stands for.
static __always_inline void send_waiting_stack(const struct walker* walker, struct wait_clock* clock, __u32 share) {
  struct sample_event* sample = &walker->scratch->sample;
  sample->state = clock->state;
  clock->has_stack = send_sample(walker);
  clock->ring_was_full = !clock->has_stack;
  clock->blame_factor = sample->holds_gil ? share : 0;
  if (sample->holds_gil) clock->blame_mark = gil_wait_mark(&clock->gil, sample->header.time);
}
