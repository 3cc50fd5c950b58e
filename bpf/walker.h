// The one Python walker. The thread is frozen, but it can be anywhere, also between two stores that link a frame. So
// each link is checked against what CPython keeps true, and a chain that fails is reported as unreadable.
#pragma once

#include "bpf/walker_code.h"
#include "bpf/walker_thread.h"

enum {
  CODE_TAG_BITS = 3,   // From 3.14 a frame's reference to its code is tagged.
  MAX_CHUNK_HOPS = 3,  // A chunk can hold only a frame that is being pushed or cleared.
};

#define FRAME_MEMBER(type, walker, copy, member) MEMBER(type, copy, FRAME_COPY, (walker)->python->layout.member)

static __always_inline long stop(const struct walker* walker, enum stack_status status) {
  walker->scratch->sample.status = status;
  return 1;
}

static __always_inline void add_record(const struct walker* walker, struct frame_record record) {
  struct scratch* scratch = walker->scratch;
  scratch->frames[scratch->sample.frame_count++ & (MAX_FRAME_RECORDS - 1)] = record;
}

static __always_inline bool is_in_chunk(const struct walk* walk, __u64 frame) {
  return frame > walk->chunk && frame < walk->chunk_limit;
}

// Returns where in the scratch's window the frame now is, or -1. One read brings all its callers in the chunk.
static __noinline long load_frame(const struct walker* walker, __u64 frame) {
  struct walk* walk = &walker->scratch->walk;
  const __u64 frame_size = at_most(walker->python->layout.frame_size, FRAME_COPY);
  if (is_in_chunk(walk, frame)) {
    const __u64 size = at_most(frame + frame_size - walk->chunk, WINDOW_SIZE);
    walk->window_size = 0;
    walk->window_start = frame + frame_size - size;
    if (read_target(walker->task, walker->scratch->window, size, walk->window_start)) {
      walk->window_size = size - frame_size + 1;
      return frame - walk->window_start;
    }
  }
  return read_target(walker->task, walker->scratch->window + WINDOW_SIZE, frame_size, frame) ? WINDOW_SIZE : -1;
}

static __noinline bool move_to_older_chunk(const struct walker* walker, __u64 frame) {
  struct walk* walk = &walker->scratch->walk;
  const struct python_layout* layout = &walker->python->layout;
  __u64 chunk = walk->chunk;
  for (int hop = 0; hop < MAX_CHUNK_HOPS; ++hop) {
    chunk = read_word(walker, chunk + layout->chunk_previous);
    if (frame > chunk && frame - chunk < read_word(walker, chunk + layout->chunk_size)) {
      walk->chunk = chunk;
      return true;
    }
  }
  return false;
}

// A thread's own frames go down through its chunks. One that does not has been popped.
static __always_inline bool follows_data_stack(const struct walker* walker, __u64 frame, bool marked_entry) {
  struct walk* walk = &walker->scratch->walk;
  if (is_in_chunk(walk, frame) || move_to_older_chunk(walker, frame)) {
    walk->chunk_limit = frame;
    return true;
  }
  // On 3.11 a frame evaluator, such as PyTorch's, can run a frame that it allocated itself.
  return marked_entry && frame - walk->chunk >= WINDOW_SIZE;
}

static __always_inline void enter_cframe(const struct walker* walker, __u64 cframe) {
  struct walk* walk = &walker->scratch->walk;
  const struct python_layout* layout = &walker->python->layout;
  walk->cframe = cframe;
  walk->outer_cframe = read_word(walker, cframe + layout->cframe_previous);
  walk->outer_frame = walk->outer_cframe ? read_word(walker, walk->outer_cframe + layout->cframe_frame) : 0;
}

// The walk has reached the first frame of a call of the eval function.
static __noinline bool leave_eval_call(const struct walker* walker, __u64 frame, __u64 caller) {
  struct walk* walk = &walker->scratch->walk;
  const __u8 style = walker->python->layout.frame_style;
  const bool has_cframe = walk->cframe != 0;
  // 3.11 and 3.12 publish a cframe before they fill it in. What an earlier call left there does not lead to the caller.
  if (has_cframe && style != FRAMES_OBJECTS && caller != walk->outer_frame) {
    if (!walk->cframe_checked) return false;
    if (style == FRAMES_ENTRY_MARKED) return true;  // A generator that passes on a throw() keeps its old mark.
  }
  walk->cframe_checked = true;
  if (!settings.boundaries) return true;
  const __u64 address = has_cframe && style != FRAMES_ENTRY_SHIMS ? walk->cframe : frame;
  add_record(walker, (struct frame_record){address, 0, FRAME_BOUNDARY});
  if (has_cframe) enter_cframe(walker, walk->outer_cframe);
  return true;
}

static __always_inline bool add_python_frame(struct walker* walker, const __u8* copy, enum frame_kind kind) {
  struct walk* walk = &walker->scratch->walk;
  const struct python_layout* layout = &walker->python->layout;
  const __u64 code = FRAME_MEMBER(__u64, walker, copy, frame_code) & ~(__u64)CODE_TAG_BITS;
  const __u32 tlbc_index = layout->frame_tlbc_index ? FRAME_MEMBER(__u32, walker, copy, frame_tlbc_index) : 0;
  // A copy of the bytecode can be freed once its thread has ended.
  const __u64 epoch = tlbc_index ? mix(walk->epoch + tlbc_index, walker->scratch->sample.header.tid) : walk->epoch;
  struct known_code* known = &walker->scratch->known_code[mix(0, code) & (KNOWN_CODE_SLOTS - 1)];
  if (known->address != code || known->epoch != epoch) {
    const enum code_result result = learn_code(walker, known, code, tlbc_index);
    if (result != CODE_KNOWN) {
      walk->ring_full = result == CODE_NOT_SENT;
      add_record(walker, (struct frame_record){0, 0, FRAME_UNREADABLE});
      return result == CODE_PAGED_OUT;
    }
    known->epoch = epoch;
  }
  const __s32 position = layout->frame_style == FRAMES_OBJECTS
                             ? FRAME_MEMBER(__s32, walker, copy, frame_position)
                             : (__s32)(FRAME_MEMBER(__u64, walker, copy, frame_position) - known->bytecode);
  add_record(walker, (struct frame_record){known->key, position, kind});
  return true;
}

static long walk_step(__u32 index, struct walker* walker) {
  struct walk* walk = &walker->scratch->walk;
  const struct python_layout* layout = &walker->python->layout;
  const __u64 frame = walk->frame;
  // Every chain starts with a call from C. A generator that has just been unlinked does not.
  if (!frame) return stop(walker, walk->after_entry ? STACK_WHOLE : STACK_UNREADABLE);

  __u64 offset = frame - walk->window_start;
  if (offset >= walk->window_size) offset = load_frame(walker, frame);
  KEEP(offset);
  if (offset > WINDOW_SIZE) return stop(walker, STACK_UNREADABLE);
  const __u8* copy = walker->scratch->window + offset;
  walk->frame = FRAME_MEMBER(__u64, walker, copy, frame_previous);

  enum frame_kind kind = FRAME_FUNCTION;
  walk->after_entry = true;
  if (layout->frame_style != FRAMES_OBJECTS) {
    const __u8 owner = FRAME_MEMBER(__u8, walker, copy, frame_owner);
    if (owner > layout->owner_last_python) {
      return leave_eval_call(walker, frame, walk->frame) ? 0 : stop(walker, STACK_UNREADABLE);
    }
    walk->after_entry = layout->frame_is_entry ? FRAME_MEMBER(__u8, walker, copy, frame_is_entry) : 0;
    if (owner == layout->owner_generator) kind = FRAME_GENERATOR;
    if (owner == layout->owner_thread && !follows_data_stack(walker, frame, walk->after_entry)) {
      return stop(walker, STACK_UNREADABLE);
    }
  }
  if (walk->python_frames++ == MAX_FRAMES) return stop(walker, STACK_TRUNCATED);
  if (!add_python_frame(walker, copy, kind)) return stop(walker, STACK_UNREADABLE);
  if (walk->after_entry && !leave_eval_call(walker, frame, walk->frame)) return stop(walker, STACK_UNREADABLE);
  return 0;
}

// `collecting` names no thread, and a finaliser can pass the GIL on. So the first thread seen in a collection is
// taken for the collector. A free-threaded build names the thread that stopped the world.
static __always_inline bool is_collecting(const struct walker* walker, __u64* collector) {
  const struct sample_event* sample = &walker->scratch->sample;
  const __u64 flag = address_of(walker, &walker->python->collecting);
  if (!sample->holds_gil || !flag) return false;
  if (!read_int(walker, flag)) {
    if (*collector) *collector = 0;
    return false;
  }
  const __u32 stopper = walker->python->layout.interpreter_stopper;
  if (stopper) return read_word(walker, walker->scratch->walk.interpreter + stopper) == sample->thread_state;
  if (!*collector) *collector = sample->thread_state;
  return *collector == sample->thread_state;
}

// The first half of a sample, whose header the caller has filled in. Returns whether the thread has a Python state.
static __always_inline bool find_thread(struct walker* walker, __u64 thread_pointer) {
  struct scratch* scratch = walker->scratch;
  scratch->sample.thread_state = scratch->sample.frame_count = 0;
  scratch->sample.holds_gil = scratch->sample.collecting = scratch->walk.ring_full = false;
  scratch->sample.status = STACK_WHOLE;
  scratch->walk.thread_pointer = thread_pointer;
  if (!find_thread_state(walker)) return false;
  scratch->walk.interpreter = THREAD_MEMBER(__u64, walker, thread_interpreter);
  return true;
}

// The second half.
static __always_inline void walk_frames(struct walker* walker) {
  struct walk* walk = &walker->scratch->walk;
  struct sample_event* sample = &walker->scratch->sample;
  const struct python_layout* layout = &walker->python->layout;
  start_epoch(walker, settings.seed);
  walk->cframe = walk->chunk = walk->chunk_limit = walk->window_size = walk->python_frames = 0;
  walk->cframe_checked = false;
  if (layout->thread_cframe) enter_cframe(walker, THREAD_MEMBER(__u64, walker, thread_cframe));
  walk->frame = layout->thread_frame ? THREAD_MEMBER(__u64, walker, thread_frame)
                                     : read_word(walker, walk->cframe + layout->cframe_frame);
  // A call of the eval function always has a frame, once its cframe is filled in.
  walk->after_entry = layout->thread_frame || !walk->outer_cframe;
  if (layout->thread_chunk) {
    walk->chunk = THREAD_MEMBER(__u64, walker, thread_chunk);
    walk->chunk_limit = THREAD_MEMBER(__u64, walker, thread_chunk_top);
  }

  sample->status = STACK_UNREADABLE;
  bpf_loop(MAX_FRAME_RECORDS + 2, walk_step, walker, 0);
  if (sample->status == STACK_UNREADABLE) {
    sample->frame_count = 0;
    hint_for(walker, walk->thread_pointer)->thread_state = 0;
  }
}
