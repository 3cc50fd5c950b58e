// The state that all programs share. Weak, so that linking leaves one of each.
#pragma once

#include "bpf/prelude.h"

const volatile struct settings settings __weak = {};
struct shared_state shared __weak = {};

// User space sets its size from the number of CPUs.
struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring __weak SEC(".maps");

// Every target, Python or not, by the kernel's own tgid.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 65536);
  __type(key, __u32);
  __type(value, struct process);
} processes __weak SEC(".maps");

// By instance, so that an entry that user space writes late can never describe the next program with that pid.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 32768);
  __type(key, __u64);
  __type(value, struct interpreter);
} interpreters __weak SEC(".maps");

// The pids or the cgroup ids that the user named.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1);
  __type(key, __u64);
  __type(value, __u8);
} wanted __weak SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct counters);
} counters __weak SEC(".maps");

static __always_inline void* only_entry(void* map) {
  const __u32 zero = 0;
  return bpf_map_lookup_elem(map, &zero);
}

// Atomic, because the timer can interrupt another program on its CPU.
static __always_inline void count(enum counter counter, __u64 amount) {
  struct counters* all = only_entry(&counters);
  if (all) __sync_fetch_and_add(&all->values[counter], amount);
}

static __always_inline void count_lost(enum counter reason, __u64 periods) {
  count(COUNTER_TAKEN, periods);
  count(reason, periods);
}

// For samples, and the code and waits that go with them. Waking user space costs more than a sample does, so it is
// left asleep until the ring fills. The last eighth is kept for the events of processes.
static __always_inline bool send_data(void* event, __u64 size, bool urgent) {
  const __u64 before = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
  if (before + size > settings.ring_size - settings.ring_size / 8) return false;
  const bool wake = urgent || before + size > settings.ring_size / 4;
  return bpf_ringbuf_output(&ring, event, size, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0;
}

static __always_inline bool send_lifecycle(void* event, __u64 size, bool urgent) {
  if (bpf_ringbuf_output(&ring, event, size, urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0) return true;
  count(COUNTER_EVENTS_LOST, 1);
  return false;
}
