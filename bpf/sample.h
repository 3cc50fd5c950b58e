// Takes one sample of a task and sends it. Whoever includes this first defines read_target().
#pragma once

#include "bpf/arch.h"
#include "bpf/targets.h"

#include "bpf/native_stack.h"
#include "bpf/walker.h"

// Not a per-CPU map, whose values are limited to 32 KiB. The timer and the context switch share their CPU's entry:
// both run with interrupts off. The task iterator can sleep, and has the last entry.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct scratch));
} scratches __weak SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct walker_memory));
} walker_memory __weak SEC(".maps");

static __always_inline bool prepare_walker(struct walker* walker, struct task_struct* task, const struct target* target,
                                           __u32 scratch_index) {
  *walker = (struct walker){bpf_map_lookup_elem(&scratches, &scratch_index), only_entry(&walker_memory), target->python,
                            task};
  return walker->scratch && walker->memory;
}

static __always_inline __u64 switch_count(struct task_struct* task) { return task->nvcsw + task->nivcsw; }

// Enough to know whether the thread holds the GIL.
static __always_inline void begin_sample(struct walker* walker, struct task_struct* task, const struct target* target) {
  struct sample_event* sample = &walker->scratch->sample;
  sample->header = header_of(EVENT_SAMPLE, task, target->process->instance);
  sample->switches = switch_count(task);
  sample->periods = sample->gil_blame = 0;
  copy_name(sample->thread_name, task);
  find_thread(walker, thread_pointer(task));
}

static __always_inline void capture_stack(struct walker* walker, const struct target* target, void* context) {
  struct sample_event* sample = &walker->scratch->sample;
  if (sample->thread_state) {
    walk_frames(walker);
    sample->collecting = is_collecting(walker, &target->process->collector);
  }
  capture_native(walker, context);
}

// User space must read a thread's name while the thread lives.
static __always_inline bool is_new_thread(const struct walker* walker) {
  const struct sample_event* sample = &walker->scratch->sample;
  struct thread_hint* hint = hint_for(walker, walker->scratch->walk.thread_pointer);
  if (hint->tid == sample->header.tid || !sample->thread_state) return false;
  hint->tid = sample->header.tid;
  return shared.wake_for_new_threads;
}

static __always_inline bool send_sample(const struct walker* walker) {
  struct sample_event* sample = &walker->scratch->sample;
  const __u64 size = sizeof *sample + at_most(sample->frame_count, MAX_FRAME_RECORDS) * sizeof(struct frame_record);
  return !walker->scratch->walk.ring_full && send_data(sample, size + native_size(walker), is_new_thread(walker));
}
