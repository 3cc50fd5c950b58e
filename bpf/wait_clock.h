// Each thread's time off a CPU, measured exactly and reported in whole periods.
//
// A thread that switches more often than the sampling rate has only a random share of its stacks taken. The time of
// the other waits is pooled by state and by length, and goes to the next wait of that kind that has a stack.
#pragma once

#include "bpf/gil_queue.h"
#include "bpf/targets.h"

enum {
  LENGTH_CLASSES = 8,  // Each four times as long as the last.
  SHORTEST_CLASS = 16000,
  SAMPLING_SLACK = 3,  // In periods.
  STRIDE_WINDOW = 64,  // In stacks, or in periods.
  CALM_SWITCHES = 3,   // So many in a row, each this many times later than the stride expects, end a burst.
  CALM_FACTOR = 8,
};

struct wait_clock {
  struct gil_id gil;  // Its instance is also the one that this clock belongs to.
  __u64 since;        // The time up to which this wait has been reported. 0 on a CPU.
  __u64 began;
  __u64 run_time;      // The scheduler's count, when the wait began.
  __u64 last_running;  // Its last timer interrupt, or when it came on the CPU.
  __s64 unsampled;     // Its time on a CPU, less what the timer's samples stand for.
  __u64 woken;
  __u64 carry, blame_carry;  // Parts of a period.
  __u64 blame_mark;
  __u64 window_start;
  __u64 pooled;  // The sum of the pools.
  __u32 window_switches;
  __u32 calm_switches;
  __u32 stride;        // One stack is taken in this many waits.
  __u32 blame_factor;  // 0 unless the thread left its CPU holding the GIL.
  __u32 in_gil_queue;
  __u8 state;
  __u8 has_stack;
  __u8 ring_was_full;
  __u64 pools[STATE_COUNT][LENGTH_CLASSES];
};

struct {
  __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, int);
  __type(value, struct wait_clock);
} wait_clocks __weak SEC(".maps");

static __always_inline struct wait_clock* wait_clock_of(struct task_struct* task, __u64 instance) {
  struct wait_clock* clock = bpf_task_storage_get(&wait_clocks, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
  if (!clock) {
    count(COUNTER_UNTRACKED, 1);
  } else if (clock->gil.instance != instance) {
    clock->gil = (struct gil_id){instance, 0};
    // A random phase, or threads that wait for less than a period would never count.
    clock->carry = bpf_get_prandom_u32() % settings.period;
    clock->blame_carry = bpf_get_prandom_u32() % settings.period;
    clock->stride = 1;
  }
  return clock;
}

// Aims at one stack a period. The choice is random, so that it cannot fall in step with the thread's own loop.
static __always_inline bool wants_stack(struct wait_clock* clock, __u64 now) {
  const __u64 elapsed = now - clock->window_start;
  const bool is_calm = (now - clock->began) * clock->stride > CALM_FACTOR * settings.period;
  clock->calm_switches = is_calm ? clock->calm_switches + 1 : 0;
  const bool burst_ended = clock->calm_switches >= CALM_SWITCHES;
  if (burst_ended || ++clock->window_switches >= STRIDE_WINDOW * clock->stride ||
      elapsed > STRIDE_WINDOW * settings.period) {
    const __u32 per_period = burst_ended ? 1 : clock->window_switches * settings.period / (elapsed + 1);
    clock->stride = per_period ? per_period : 1;
    clock->window_switches = 0;
    clock->window_start = now;
  }
  return clock->stride == 1 || bpf_get_prandom_u32() % clock->stride == 0;
}

static __always_inline void begin_wait(struct wait_clock* clock, struct task_struct* task, enum thread_state state,
                                       __u64 now) {
  clock->run_time = task->se.sum_exec_runtime;
  clock->state = state;
  clock->began = now;
  clock->woken = state == STATE_RUN_QUEUE ? now : 0;
  if (state == STATE_GIL_WAIT && !clock->in_gil_queue) clock->in_gil_queue = join_gil_queue(&clock->gil, now);
  clock->since = now;
}

static __always_inline void note_wakeup(struct wait_clock* clock, __u64 now) {
  if (!clock->woken) clock->woken = now;
  if (clock->in_gil_queue && __sync_lock_test_and_set(&clock->in_gil_queue, 0)) leave_gil_queue(&clock->gil, now);
}

static __always_inline __u32 whole_periods(__u64* carry, __u64 time) {
  time += *carry;
  *carry = time % settings.period;
  return time / settings.period;
}

// Adds `time` to the pool for waits of this state and length. If the wait has a stack, returns all that is in it.
__weak __noinline __u64 pool_wait(struct wait_clock* clock, __u64 state, __u64 length, __u64 time) {
  if (!clock || !time || state >= STATE_COUNT) return 0;
  __u32 length_class = 0;
  while (length_class < LENGTH_CLASSES - 1 && length >= (__u64)SHORTEST_CLASS << (2 * length_class)) ++length_class;
  __u64* pool = &clock->pools[state][length_class];
  if (!clock->has_stack) {
    *pool += time;
    clock->pooled += time;
    return 0;
  }
  const __u64 pooled = *pool < clock->pooled ? *pool : clock->pooled;
  *pool = 0;
  clock->pooled -= pooled;
  return time + pooled;
}

// Reports the wait from `since`, which the caller has taken from the clock, to `now`.
static __always_inline void report_wait(struct wait_clock* clock, struct task_struct* task, __u64 since, __u64 now) {
  if (now <= since) return;
  if (clock->ring_was_full) return count_lost(COUNTER_RING_FULL, whole_periods(&clock->carry, now - since));
  const __u64 woken = !clock->woken || clock->woken > now ? now : clock->woken < since ? since : clock->woken;
  struct wait_event event = {.since = since, .woken = woken, .state = clock->state};
  const __u64 blocked = pool_wait(clock, clock->state, woken - clock->began, woken - since);
  const __u64 queued = pool_wait(clock, STATE_RUN_QUEUE, now - woken, now - woken);
  if (!clock->has_stack) return;

  event.blocked_periods = whole_periods(&clock->carry, blocked);
  event.queued_periods = whole_periods(&clock->carry, queued);
  if (clock->blame_factor) {
    const __u64 mark = gil_wait_mark(&clock->gil, now);
    event.gil_blame =
        whole_periods(&clock->blame_carry, gil_wait_between(clock->blame_mark, mark) * clock->blame_factor);
    clock->blame_mark = mark;
  }
  const __u64 periods = event.blocked_periods + event.queued_periods;
  if (!periods && !event.gil_blame) return;
  event.header = (struct event_header){EVENT_WAIT, visible_id(task), clock->gil.instance, now};
  count(COUNTER_TAKEN, periods);
  if (!send_data(&event, sizeof event, false)) count(COUNTER_RING_FULL, periods);
}

static __noinline int end_wait(struct wait_clock* clock, struct task_struct* task, __u64 end) {
  note_wakeup(clock, end);
  const __u64 since = __sync_lock_test_and_set(&clock->since, 0);  // A snapshot may be reporting it too.
  if (since) report_wait(clock, task, since, end);
  clock->last_running = end;
  return 0;
}

// For a running thread. Now and then the kernel runs no program at the switch that brings a thread back.
static __always_inline void end_overlooked_wait(struct wait_clock* clock, struct task_struct* task, __u64 now) {
  if (clock->since) end_wait(clock, task, now - (task->se.sum_exec_runtime - clock->run_time));
}

static __always_inline void add_time_on_cpu(struct wait_clock* clock, __u64 now) {
  if (clock->last_running) clock->unsampled += now - clock->last_running;
  clock->last_running = now;
}

// One, as long as that keeps up with the measured time. It does not when a hypervisor has the CPU, or when the thread's
// wake-ups fall in step with the timer. Within the slack, threads that run for less than a period still count fairly.
static __always_inline __u32 periods_for_interrupt(struct wait_clock* clock, __u64 now) {
  add_time_on_cpu(clock, now);
  const __s64 slack = SAMPLING_SLACK * settings.period;
  const __s64 excess = clock->unsampled - slack;
  __u64 periods = clock->unsampled >= -slack;
  if (excess > (__s64)settings.period) periods = (__u64)excess / settings.period;
  clock->unsampled -= periods * settings.period;
  return periods;
}

// For a thread that will send no more stacks.
static __always_inline void drop_pooled_waits(struct wait_clock* clock) {
  if (!clock || !clock->pooled) return;
  count_lost(COUNTER_THINNED, whole_periods(&clock->carry, clock->pooled));
  clock->pooled = 0;
}
