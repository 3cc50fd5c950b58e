// Which tasks are targets, and the table of their processes.
//
// Pointers in a task are read with BPF_CORE_READ, unless each sample needs them. For a plain load the verifier
// searches all of the kernel's types by name, which takes two milliseconds on each path that leads to it.
#pragma once

#include "bpf/maps.h"

enum { MAX_CGROUP_DEPTH = 64, MAX_CGROUP_CONTROLLERS = 16 };

// In 64 bits: Linux 6.1's verifier loses the bounds of a 32-bit product.
static __always_inline struct upid* number_at_our_level(struct pid* pid) {
  __u64 level = shared.pid_level & 63;
  barrier_var(level);
  return (void*)&pid->numbers[0] + level * bpf_core_type_size(struct upid);
}

static __always_inline __u32 id_at_our_level(struct pid* pid) {
  if (BPF_CORE_READ(pid, level) < shared.pid_level) return 0;
  struct upid* number = number_at_our_level(pid);
  return (__u64)BPF_CORE_READ(number, ns) == shared.pid_namespace ? BPF_CORE_READ(number, nr) : 0;
}

// The task's id in the profiler's PID namespace. 0 if it is in neither that nor one below it.
static __always_inline __u32 visible_id(struct task_struct* task) {
  if (!shared.pid_namespace) return 0;
  return shared.pid_level == 0 ? task->pid : id_at_our_level(BPF_CORE_READ(task, thread_pid));
}

// The same for its process.
static __always_inline __u32 visible_pid(struct task_struct* task) {
  return id_at_our_level(BPF_CORE_READ(task, group_leader, thread_pid));
}

static __always_inline struct event_header header_of(enum event_kind kind, struct task_struct* task, __u64 instance) {
  return (struct event_header){kind, visible_id(task), instance, bpf_ktime_get_ns()};
}

static __always_inline void copy_name(char* name, struct task_struct* task) {
  ((__u64*)name)[0] = ((__u64*)task->comm)[0];
  ((__u64*)name)[1] = ((__u64*)task->comm)[1];
}

static __always_inline bool is_live_user_task(struct task_struct* task) {
  return !(task->flags & (PF_EXITING | PF_KTHREAD));
}

static __always_inline bool is_wanted(__u64 id) { return bpf_map_lookup_elem(&wanted, &id) != NULL; }

struct cgroup_search {
  struct css_set* memberships;
  struct cgroup* cgroup;
  bool found;
};

static long try_controller(__u32 index, struct cgroup_search* search) {
  if (index >= bpf_core_field_size(search->memberships->subsys) / sizeof(void*)) return 1;
  struct cgroup_subsys_state* state = NULL;
  bpf_probe_read_kernel(&state, sizeof(void*), (void*)&search->memberships->subsys[0] + index * sizeof(void*));
  struct cgroup* cgroup = BPF_CORE_READ(state, cgroup);
  if (BPF_CORE_READ(cgroup, root, hierarchy_id) != settings.cgroup_hierarchy) return 0;
  search->cgroup = cgroup;
  return 1;
}

static long try_ancestor(__u32 depth, struct cgroup_search* search) {
  struct cgroup* cgroup = search->cgroup;
  search->found = is_wanted(BPF_CORE_READ(cgroup, kn, id));
  search->cgroup = (struct cgroup*)BPF_CORE_READ(cgroup, self.parent);  // `self` is a cgroup's first member.
  return search->found || !search->cgroup;
}

static __noinline bool is_in_wanted_cgroup(struct task_struct* task) {
  struct cgroup_search search = {.memberships = BPF_CORE_READ(task, cgroups)};
  if (settings.cgroup_hierarchy) {
    bpf_loop(MAX_CGROUP_CONTROLLERS, try_controller, &search, 0);
  } else {
    search.cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);
  }
  bpf_loop(MAX_CGROUP_DEPTH, try_ancestor, &search, 0);
  return search.found;
}

static __always_inline bool is_in_wide_target(struct task_struct* task) {
  if (settings.target_kind == TARGET_PIDS || !visible_id(task)) return false;
  return settings.target_kind == TARGET_ALL || is_in_wanted_cgroup(task);
}

static __always_inline struct process* process_of(struct task_struct* task) {
  const __u32 tgid = task->tgid;
  return bpf_map_lookup_elem(&processes, &tgid);
}

// Completes `event` and sends it. Forks are many and mostly inherit, so they alone do not wake user space.
static __always_inline void announce(struct task_struct* task, struct process* process, struct process_event* event) {
  struct task_struct* leader = BPF_CORE_READ(task, group_leader);
  event->header = header_of(EVENT_PROCESS, task, process->instance);
  if (!(BPF_CORE_READ(leader, flags) & PF_EXITING)) event->header.tid = process->pid;
  event->pid = process->pid;
  BPF_CORE_READ_INTO(&event->name, leader, comm);
  process->announced = send_lifecycle(event, sizeof *event, event->origin != ORIGIN_FORK);
}

// Makes the task's process a new instance. `parent` is the one that forked, or that an exec replaces.
static __noinline void track(struct task_struct* task, enum process_origin origin, __u64 parent) {
  const __u32 tgid = task->tgid;
  struct mm_struct* memory = BPF_CORE_READ(task, mm);
  struct process fresh = {
      .instance = __sync_fetch_and_add(&shared.last_instance, 1) + 1,
      .memory = (__u64)memory,
      .executable_pages = BPF_CORE_READ(memory, exec_vm),
      .pid = visible_pid(task),
  };
  const long error = bpf_map_update_elem(&processes, &tgid, &fresh, origin == ORIGIN_FOUND ? BPF_NOEXIST : BPF_ANY);
  struct process* process = process_of(task);
  if (!process) count(COUNTER_UNTRACKED, 1);
  if (error || !process) return;

  struct process_event event = {.parent = parent, .origin = origin};
  const struct interpreter* python = origin == ORIGIN_FORK ? bpf_map_lookup_elem(&interpreters, &parent) : NULL;
  if (python) event.inherited = bpf_map_update_elem(&interpreters, &fresh.instance, python, BPF_ANY) == 0;
  announce(task, process, &event);
}

struct target {
  struct process* process;
  const struct interpreter* python;
};

// Fills in `target` as far as it is known, and returns whether the task can be sampled.
static __always_inline bool find_target(struct task_struct* task, struct target* target) {
  if (!is_live_user_task(task)) return false;
  // Asked each time, because a process can be moved into a cgroup and out of it.
  if (settings.target_kind == TARGET_CGROUPS && !is_in_wide_target(task)) return false;
  struct process* process = process_of(task);
  if (!process) {
    if (is_in_wide_target(task)) track(task, ORIGIN_FOUND, 0);
    return false;
  }
  target->process = process;
  if (!process->announced || process->memory != (__u64)task->mm) return false;
  target->python = bpf_map_lookup_elem(&interpreters, &process->instance);
  return target->python != NULL;
}
