// The programs that run in the sampled thread itself, which therefore cannot move: the timer and the context switch.
#include "bpf/prelude.h"

// Never faults a page in.
static __always_inline bool read_target(void* task, void* destination, __u32 size, __u64 address) {
  return bpf_probe_read_user(destination, size, (const void*)address) == 0;
}

static __always_inline long read_kernel_stack(void* context, void* task, void* destination, __u32 size) {
  return bpf_get_stack(context, destination, size, 0);
}

#include "bpf/wait_sample.h"

// The process may have loaded libpython since user space last looked.
static __always_inline void watch_unrecognised(struct task_struct* task, struct process* process) {
  if (!process) return;
  struct mm_struct* memory = (struct mm_struct*)process->memory;
  const __u64 pages = BPF_CORE_READ(memory, exec_vm);
  if (process->executable_pages == pages) return;
  process->executable_pages = pages;
  struct event_header event = header_of(EVENT_NEW_CODE_PAGES, task, process->instance);
  send_data(&event, sizeof event, true);
}

static __always_inline __u32 threads_waiting_behind(const struct walker* walker) {
  const struct sample_event* sample = &walker->scratch->sample;
  if (!settings.record_waits || !sample->holds_gil) return 0;
  const struct gil_id gil = {sample->header.instance, address_of(walker, &walker->python->gil)};
  return waiters_in(read_gil_queue(&gil));
}

static __always_inline __u32 periods_on_cpu(struct task_struct* task, __u64 now) {
  struct wait_clock* clock = settings.record_waits ? bpf_task_storage_get(&wait_clocks, task, NULL, 0) : NULL;
  if (!clock) return 1;
  end_overlooked_wait(clock, task, now);
  return periods_for_interrupt(clock, now);
}

SEC("perf_event")
int on_timer(void* context) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct target target = {};
  struct walker walker;
  if (!shared.sampling) return 0;
  if (!find_target(task, &target)) {
    if (target.process && settings.record_cpu) ++target.process->missed;
    watch_unrecognised(task, target.process);
    return 0;
  }
  if (target.process->missed) count_lost(COUNTER_UNRECOGNISED, __sync_lock_test_and_set(&target.process->missed, 0));
  if (!prepare_walker(&walker, task, &target, bpf_get_smp_processor_id())) return 0;

  struct sample_event* sample = &walker.scratch->sample;
  begin_sample(&walker, task, &target);
  sample->state = sample->holds_gil ? STATE_CPU : STATE_CPU_NO_GIL;
  const __u32 periods = periods_on_cpu(task, sample->header.time);
  sample->periods = settings.record_cpu && (sample->holds_gil || !settings.only_with_gil) ? periods : 0;
  sample->gil_blame = periods * threads_waiting_behind(&walker);
  if (!sample->periods && !sample->gil_blame) return 0;
  capture_stack(&walker, &target, context);
  count(COUNTER_TAKEN, sample->periods);
  if (!send_sample(&walker)) count(COUNTER_RING_FULL, sample->periods);
  return 0;
}

static __noinline int leave_cpu(void* context, struct task_struct* task, bool preempted, __u64 now) {
  struct target target = {};
  struct walker walker;
  if (!find_target(task, &target)) {
    watch_unrecognised(task, target.process);
    return 0;
  }
  struct wait_clock* clock = wait_clock_of(task, target.process->instance);
  if (!clock || !prepare_walker(&walker, task, &target, bpf_get_smp_processor_id())) return 0;

  end_overlooked_wait(clock, task, now);
  add_time_on_cpu(clock, now);
  const bool with_stack = wants_stack(clock, now);
  if (with_stack) capture_waiting_stack(&walker, task, &target, clock, context);
  const bool runnable = preempted || !task->__state;
  begin_wait(clock, task, runnable ? STATE_RUN_QUEUE : blocked_state(&walker, task, clock->gil.address), now);
  if (with_stack) {
    send_waiting_stack(&walker, clock, clock->stride);
  } else {
    clock->has_stack = clock->ring_was_full = false;
    if (!shared.snapshot_wanted) shared.snapshot_wanted = true;  // In case this wait is a long one.
  }
  return 0;
}

// The outgoing task is still the current one, so its memory can be read, and the incoming one's cannot.
SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct* outgoing, struct task_struct* incoming) {
  if (!shared.sampling) return 0;
  const __u64 now = bpf_ktime_get_ns();
  struct wait_clock* clock = bpf_task_storage_get(&wait_clocks, incoming, NULL, 0);
  if (clock) end_wait(clock, incoming, now);
  return leave_cpu(ctx, outgoing, preempted, now);
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_wakeup, struct task_struct* task) {
  struct wait_clock* clock = bpf_task_storage_get(&wait_clocks, task, NULL, 0);
  if (clock && clock->since) note_wakeup(clock, bpf_ktime_get_ns());
  return 0;
}
