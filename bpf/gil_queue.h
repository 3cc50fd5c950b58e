// How many threads wait for each GIL, and how long they have waited in all. The holder's samples take the blame.
#pragma once

#include "bpf/maps.h"

struct gil_id {
  __u64 instance;
  __u64 address;
};

// One word, so that one atomic add keeps it whole: the waiters in the low bits, and above them the sum of the times
// at which waits ended, less those at which they began.
enum { WAITER_BITS = 16, GIL_TIME_SHIFT = 10 };

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 1);
  __type(key, struct gil_id);
  __type(value, __u64);
} gil_queues __weak SEC(".maps");

static __always_inline __u64 packed_time(__u64 time) { return time >> GIL_TIME_SHIFT << WAITER_BITS; }
static __always_inline __u64 waiters_in(__u64 queue) { return queue & ((1 << WAITER_BITS) - 1); }

static __always_inline __u64 read_gil_queue(const struct gil_id* gil) {
  const __u64* queue = bpf_map_lookup_elem(&gil_queues, gil);
  return queue ? *queue : 0;
}

static __always_inline bool join_gil_queue(const struct gil_id* gil, __u64 now) {
  const __u64 empty = 0;
  if (!bpf_map_lookup_elem(&gil_queues, gil)) bpf_map_update_elem(&gil_queues, gil, &empty, BPF_NOEXIST);
  __u64* queue = bpf_map_lookup_elem(&gil_queues, gil);
  if (queue) __sync_fetch_and_add(queue, 1 - packed_time(now));
  return queue != NULL;
}

static __always_inline void leave_gil_queue(const struct gil_id* gil, __u64 now) {
  __u64* queue = bpf_map_lookup_elem(&gil_queues, gil);
  if (queue && waiters_in(*queue)) __sync_fetch_and_add(queue, packed_time(now) - 1);
}

// Only the difference between two of these has a meaning.
static __always_inline __u64 gil_wait_mark(const struct gil_id* gil, __u64 now) {
  const __u64 queue = read_gil_queue(gil);
  return queue - waiters_in(queue) + waiters_in(queue) * packed_time(now);
}

// In nanoseconds. Two CPUs can apply their times out of order, which makes a tiny negative.
static __always_inline __u64 gil_wait_between(__u64 earlier_mark, __u64 later_mark) {
  const __s64 difference = later_mark - earlier_mark;
  return difference < 0 ? 0 : (__u64)difference >> WAITER_BITS << GIL_TIME_SHIFT;
}
