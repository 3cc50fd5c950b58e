// Follows processes: those that exist at the start, then each fork, exec and exit.
#include "bpf/targets.h"
#include "bpf/wait_clock.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum { MAX_ANCESTORS = 1024 };

struct ancestry {
  struct task_struct* task;
  bool wanted;
};

static long try_parent(__u32 generation, struct ancestry* line) {
  struct task_struct* task = line->task;
  const __u32 pid = visible_pid(task);
  line->wanted = is_wanted(pid);
  line->task = BPF_CORE_READ(task, group_leader, real_parent);
  return line->wanted || !pid || !settings.follow_forks;
}

static __always_inline bool is_named_or_descends(struct task_struct* task) {
  struct ancestry line = {.task = task};
  bpf_loop(MAX_ANCESTORS, try_parent, &line, 0);
  return line.wanted;
}

// Runs in the profiler's own thread: at the start, and again after the ring has lost events.
SEC("iter/task")
int scan(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (!task || !is_live_user_task(task)) return 0;
  if (!shared.pid_namespace) {
    struct task_struct* profiler = bpf_get_current_task_btf();
    struct pid* own = BPF_CORE_READ(profiler, thread_pid);
    shared.pid_level = BPF_CORE_READ(own, level);
    struct upid* number = number_at_our_level(own);
    shared.pid_namespace = (__u64)BPF_CORE_READ(number, ns);
  }

  struct process* process = process_of(task);
  if (process) {
    struct process_event event = {.origin = ORIGIN_FOUND};
    if (!process->announced) announce(task, process, &event);
  } else if (settings.target_kind == TARGET_PIDS ? is_named_or_descends(task) : is_in_wide_target(task)) {
    track(task, ORIGIN_FOUND, 0);
  }
  return 0;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct* parent, struct task_struct* child) {
  if (child->pid != child->tgid || !is_live_user_task(child)) return 0;
  const struct process* forking = process_of(parent);
  if (settings.target_kind == TARGET_PIDS ? forking && settings.follow_forks : is_in_wide_target(child)) {
    track(child, ORIGIN_FORK, forking ? forking->instance : 0);
  }
  return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct* task) {
  const struct process* replaced = process_of(task);
  const __u64 instance = replaced ? replaced->instance : 0;
  if (instance) bpf_map_delete_elem(&interpreters, &instance);
  if (instance || is_in_wide_target(task)) track(task, ORIGIN_EXEC, instance);
  return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct* task) {
  const struct process* process = process_of(task);
  if (!process) return 0;
  struct exit_event event = {header_of(EVENT_THREAD_EXIT, task, process->instance), process->missed};
  if (settings.record_waits) drop_pooled_waits(bpf_task_storage_get(&wait_clocks, task, NULL, 0));

  if (BPF_CORE_READ(task, signal, live.counter) > 0) {
    if (bpf_map_lookup_elem(&interpreters, &event.header.instance)) send_lifecycle(&event, sizeof event.header, false);
    return 0;
  }
  // Several threads can see that none is left; the one that removes the entry reports it.
  const __u32 tgid = task->tgid;
  if (bpf_map_delete_elem(&processes, &tgid) != 0) return 0;
  bpf_map_delete_elem(&interpreters, &event.header.instance);
  event.header.kind = EVENT_EXIT;
  send_lifecycle(&event, sizeof event, settings.target_kind == TARGET_PIDS);
  return 0;
}
