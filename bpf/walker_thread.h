// From an OS thread to its PyThreadState, whether it holds the GIL or not. A state's `thread_id` is a pthread_t, which
// every libc keeps at or just below the thread pointer.
#pragma once

#include "bpf/walker_state.h"

enum { MAX_THREAD_STATES = 65536, SHORT_SEARCH = 16 };

#define THREAD_MEMBER(type, walker, member) \
  MEMBER(type, (walker)->scratch->thread_state, THREAD_STATE_COPY, (walker)->python->layout.member)

// `thread` is a thread pointer or a pthread_t. Where the two differ, rounding nearly always gives them one slot.
static __always_inline struct thread_hint* hint_for(const struct walker* walker, __u64 thread) {
  const __u64 instance = walker->scratch->sample.header.instance;
  const __u64 rounded = thread / (4 * THREAD_POINTER_SLACK + 1);
  return &walker->memory->hints[mix(mix(instance, 0), rounded) & (THREAD_HINT_SLOTS - 1)];
}

static __always_inline bool copy_thread_state(const struct walker* walker, __u64 address) {
  const __u64 size = within(walker->python->layout.thread_size, THREAD_STATE_COPY);
  return address && read_target(walker->task, walker->scratch->thread_state, size, address);
}

static __always_inline bool copy_is_this_threads(const struct walker* walker) {
  return walker->scratch->walk.thread_pointer - THREAD_MEMBER(__u64, walker, thread_id) <= THREAD_POINTER_SLACK;
}

// A thread can own a state in each interpreter, and a freed state keeps its id. From 3.12 a bit marks the one in
// use. Before that, only one with frames is of interest.
static __noinline bool copy_is_in_use(const struct walker* walker) {
  const struct python_layout* layout = &walker->python->layout;
  if (layout->thread_bound_mask) return THREAD_MEMBER(__u32, walker, thread_status) & layout->thread_bound_mask;
  if (layout->thread_frame) return THREAD_MEMBER(__u64, walker, thread_frame) != 0;
  // The root cframe is part of the state, and has no caller.
  return read_word(walker, THREAD_MEMBER(__u64, walker, thread_cframe) + layout->cframe_previous) != 0;
}

// Visits one thread state, or moves to the next interpreter. Newer ones come first in both lists.
static long search_step(__u32 index, struct walker* walker) {
  struct walk* walk = &walker->scratch->walk;
  const struct python_layout* layout = &walker->python->layout;
  const __u64 address = walk->next_thread;
  if (!address) {
    const __u64 link =
        walk->interpreter ? walk->interpreter + layout->interpreter_next : walker->python->interpreter_list;
    walk->interpreter = read_word(walker, link);
    if (!walk->interpreter) return 1;
    walk->next_thread = read_word(walker, walk->interpreter + layout->interpreter_threads);
    return 0;
  }
  if (!copy_thread_state(walker, address)) {
    walker->scratch->sample.status = STACK_UNREADABLE;
    return 1;
  }
  walk->next_thread = THREAD_MEMBER(__u64, walker, thread_next);
  if (copy_is_this_threads(walker) && copy_is_in_use(walker)) {
    walker->scratch->sample.thread_state = address;
    return 1;
  }
  // Or each of a thousand threads would search half the list.
  if (++walk->searched > SHORT_SEARCH)
    hint_for(walker, THREAD_MEMBER(__u64, walker, thread_id))->thread_state = address;
  return 0;
}

static __always_inline void search_thread_states(struct walker* walker, struct thread_hint* hint) {
  struct walk* walk = &walker->scratch->walk;
  walk->interpreter = walk->next_thread = walk->searched = 0;
  // A native thread pool has no states. It pays for a long search with short ones, which still find a new state.
  const __u64 short_searches = hint->thread_state ? 0 : hint->short_searches;
  bpf_loop(short_searches ? SHORT_SEARCH : MAX_THREAD_STATES, search_step, walker, 0);
  hint->thread_state = walker->scratch->sample.thread_state;
  hint->short_searches = hint->thread_state ? 0 : short_searches ? short_searches - 1 : walk->searched / SHORT_SEARCH;
}

// Sets the sample's `thread_state` and `holds_gil`, and leaves a copy of the state in the scratch.
static __always_inline bool find_thread_state(struct walker* walker) {
  struct sample_event* sample = &walker->scratch->sample;
  struct thread_hint* hint = hint_for(walker, walker->scratch->walk.thread_pointer);
  const __u64 holder = walker->python->current_thread ? read_word(walker, walker->python->current_thread) : 0;
  if (copy_thread_state(walker, holder) && copy_is_this_threads(walker)) {
    if (hint->thread_state != holder) hint->thread_state = holder;
    sample->thread_state = holder;
    sample->holds_gil = true;
    return true;
  }

  const __u64 hinted = hint->thread_state;
  if (copy_thread_state(walker, hinted) && copy_is_this_threads(walker) && copy_is_in_use(walker)) {
    sample->thread_state = hinted;
  } else {
    search_thread_states(walker, hint);
    if (!sample->thread_state) return false;
  }
  sample->holds_gil = (THREAD_MEMBER(__u32, walker, thread_status) & walker->python->layout.thread_active_mask) != 0;
  return true;
}
