// Visits the threads that are off their CPUs, from the profiler's own thread. They get no interrupts and may never
// switch, so this is how their stacks and their time arrive.
#include "bpf/prelude.h"

static __always_inline bool read_target(void* task, void* destination, __u32 size, __u64 address) {
  return bpf_copy_from_user_task(destination, size, (const void*)address, task, 0) == 0;
}

static __always_inline long read_kernel_stack(void* context, struct task_struct* task, void* destination, __u32 size) {
  return bpf_get_task_stack(task, destination, size, 0);
}

#include "bpf/wait_sample.h"

static __always_inline void take_missing_stack(struct task_struct* task, const struct target* target,
                                               struct wait_clock* clock) {
  struct walker walker;
  if (!prepare_walker(&walker, task, target, settings.snapshot_scratch)) return;
  const __u64 switches = switch_count(task);
  if (task->on_cpu) return;
  capture_waiting_stack(&walker, task, target, clock, NULL);
  const enum thread_state state = task->__state ? blocked_state(&walker, task, clock->gil.address) : STATE_RUN_QUEUE;
  // If the thread has run meanwhile, what was read can be torn. Its next switch gives another chance.
  if (task->on_cpu || switch_count(task) != switches) return;
  if (!clock->since) begin_wait(clock, task, state, walker.scratch->sample.header.time);
  // Where stacks are thinned, those that are taken already stand for this wait's share of the blame.
  send_waiting_stack(&walker, clock, clock->stride == 1);
}

SEC("iter.s/task")
int snapshot(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  struct target target = {};
  if (!task || !find_target(task, &target)) return 0;
  struct wait_clock* clock = wait_clock_of(task, target.process->instance);
  if (!clock) return 0;
  if (!clock->since || !clock->has_stack) take_missing_stack(task, &target, clock);
  if (shared.snapshot_purpose == SNAPSHOT_STACKS) return 0;

  const __u64 since = clock->since;
  const __u64 now = bpf_ktime_get_ns();
  if (since && !task->on_cpu && __sync_val_compare_and_swap(&clock->since, since, now) == since) {
    report_wait(clock, task, since, now);
  }
  if (shared.snapshot_purpose == SNAPSHOT_FINAL) drop_pooled_waits(clock);
  return 0;
}
