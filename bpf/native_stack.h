// Appends what --native and --kernel need to a sample, after its Python frames. User space does the unwinding.
// Whoever includes this first defines read_target() and read_kernel_stack().
#pragma once

#include "bpf/arch.h"
#include "bpf/maps.h"
#include "bpf/walker_state.h"

enum { COPY_STEP = 4096 };  // The smallest page.

_Static_assert(sizeof(((struct scratch*)0)->native_room) >=
                   sizeof(struct native_part) + MAX_STACK_BYTES + COPY_STEP + MAX_KERNEL_FRAMES * sizeof(__u64),
               "a sample with the most frames must have room for the rest");

struct stack_copy {
  struct task_struct* task;
  struct native_part* part;
  __u64 wanted;
};

static __always_inline struct native_part* native_part_of(const struct walker* walker) {
  struct scratch* scratch = walker->scratch;
  return (struct native_part*)(scratch->frames + at_most(scratch->sample.frame_count, MAX_FRAME_RECORDS));
}

// The first thread's stack ends at its arguments. glibc and musl keep any other's thread pointer just above its stack.
static __always_inline __u64 bytes_to_stack_top(struct task_struct* task, __u64 address) {
  const __u64 to_arguments = task->mm->start_stack - address;
  const __u64 to_thread_pointer = thread_pointer(task) - address;
  return to_arguments < to_thread_pointer ? to_arguments : to_thread_pointer;
}

// A page that cannot be read is left as zeros. Most often it is part of a large array that was never touched.
static long copy_stack_page(__u32 index, struct stack_copy* copy) {
  struct native_part* part = copy->part;
  const __u64 page = (part->stack_address & ~(__u64)(COPY_STEP - 1)) + (__u64)index * COPY_STEP;
  const __u64 from = index ? page - part->stack_address : 0;
  const __u64 to = at_most(page + COPY_STEP - part->stack_address, copy->wanted);
  if (from >= to) return 1;
  __u8* destination = (__u8*)(part + 1) + at_most(from, MAX_STACK_BYTES);
  if (read_target(copy->task, destination, at_most(to - from, COPY_STEP), part->stack_address + from)) {
    part->stack_size = to;
  }
  return 0;
}

static __noinline int copy_user_stack(struct task_struct* task, struct native_part* part) {
  part->stack_address = copy_user_registers(part->registers, user_registers(task)) - RED_ZONE_SIZE;
  const __u64 live = bytes_to_stack_top(task, part->stack_address) & ~7ULL;
  const __u64 wanted = at_most(live, MAX_STACK_BYTES);
  part->reached_limit = live > MAX_STACK_BYTES;
  if (read_target(task, part + 1, wanted, part->stack_address)) {
    part->stack_size = wanted;
    return 0;
  }
  struct stack_copy copy = {task, part, wanted};
  bpf_loop(MAX_STACK_BYTES / COPY_STEP + 1, copy_stack_page, &copy, 0);
  part->stack_size &= ~7U;
  return 0;
}

// After the Python frames are in place. `context` is the running program's.
static __always_inline void capture_native(const struct walker* walker, void* context) {
  if (!settings.native && !settings.kernel) return;
  struct native_part* part = native_part_of(walker);
  part->stack_size = part->kernel_size = 0;
  if (settings.native) copy_user_stack(walker->task, part);
  if (!settings.kernel) return;
  void* addresses = (__u8*)(part + 1) + at_most(part->stack_size, MAX_STACK_BYTES);
  const long size = read_kernel_stack(context, walker->task, addresses, MAX_KERNEL_FRAMES * sizeof(__u64));
  if (size > 0) part->kernel_size = size;
}

static __always_inline __u64 native_size(const struct walker* walker) {
  if (!settings.native && !settings.kernel) return 0;
  const struct native_part* part = native_part_of(walker);
  return sizeof *part +
         at_most(part->stack_size + part->kernel_size, MAX_STACK_BYTES + MAX_KERNEL_FRAMES * sizeof(__u64));
}
