// The one Python walker. The thread is frozen, but it can be anywhere, also between two stores that link a frame. So
// each link is checked against what CPython keeps true, and a chain that fails is reported as unreadable.
#pragma once

#include "bpf/walker_code.h"
#include "bpf/walker_thread.h"

enum {
  CODE_TAG_BITS = 3,  // From 3.14 a frame's reference to its code is tagged.
  OWNER_SHIFT = 2,    // These two share a record's `kind` between the two loops.
  TLBC_SHIFT = 10,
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

// Brings the frame into the scratch, and with the same read its callers in the chunk. Sets `frame_offset`.
static __always_inline bool load_frame(const struct walker* walker, __u64 frame) {
  struct walk* walk = &walker->scratch->walk;
  const __u64 frame_size = within(walker->python->layout.frame_size, FRAME_COPY);
  if (is_in_chunk(walk, frame)) {
    const __u64 callers = least(frame - walk->chunk, WINDOW_SIZE - 2 * FRAME_COPY);
    walk->window_start = frame - callers;
    walk->window_size = callers + 1;
    walk->frame_offset = callers;
    if (read_target(walker->task, walker->scratch->window, within(callers + frame_size, WINDOW_SIZE),
                    walk->window_start)) {
      return true;
    }
    walk->window_size = 0;
  }
  walk->frame_offset = WINDOW_SIZE - FRAME_COPY;
  return read_target(walker->task, walker->scratch->window + WINDOW_SIZE - FRAME_COPY, frame_size, frame);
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
static __always_inline bool follows_data_stack(const struct walker* walker, __u64 frame) {
  struct walk* walk = &walker->scratch->walk;
  if (is_in_chunk(walk, frame) || move_to_older_chunk(walker, frame)) {
    walk->chunk_limit = frame;
    return true;
  }
  // On 3.11 a frame evaluator, such as PyTorch's, can run a frame that it allocated itself.
  return walk->after_entry && frame - walk->chunk >= WINDOW_SIZE;
}

static __always_inline void enter_cframe(const struct walker* walker, __u64 cframe) {
  struct walk* walk = &walker->scratch->walk;
  const struct python_layout* layout = &walker->python->layout;
  walk->cframe = cframe;
  walk->outer_cframe = read_word(walker, cframe + layout->cframe_previous);
  walk->outer_frame = walk->outer_cframe ? read_word(walker, walk->outer_cframe + layout->cframe_frame) : 0;
}

// `frame` is the first of a call of the eval function, and the walk's next frame is its caller.
static __always_inline bool leave_eval_call(const struct walker* walker, __u64 frame) {
  struct walk* walk = &walker->scratch->walk;
  const __u8 style = walker->python->layout.frame_style;
  const bool has_cframe = walk->cframe != 0;
  // 3.11 and 3.12 publish a cframe before they fill it in. What an earlier call left there does not lead to the caller.
  if (has_cframe && style != FRAMES_OBJECTS && walk->frame != walk->outer_frame) {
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

// Follows one link. The record gets the code object's address and the raw position, for identify_step().
static long link_step(__u32 index, struct walker* walker) {
  struct walk* walk = &walker->scratch->walk;
  const struct python_layout* layout = &walker->python->layout;
  const __u64 frame = walk->frame;
  // Every chain starts with a call from C. A generator that has just been unlinked does not.
  if (!frame) return stop(walker, walk->after_entry ? STACK_WHOLE : STACK_UNREADABLE);
  walk->frame_offset = frame - walk->window_start;
  if (walk->frame_offset >= walk->window_size && !load_frame(walker, frame)) return stop(walker, STACK_UNREADABLE);

  const __u8* copy = walker->scratch->window + within(FORGOTTEN(walk->frame_offset), WINDOW_SIZE);
  walk->frame = FRAME_MEMBER(__u64, walker, copy, frame_previous);
  // Where there is no such member, these read the frame's first byte, and the masks are 0.
  const __u8 owner = FRAME_MEMBER(__u8, walker, copy, frame_owner) & layout->owner_mask;
  const __u32 tlbc_index = FRAME_MEMBER(__u32, walker, copy, frame_tlbc_index) & layout->tlbc_index_mask;
  walk->after_entry = true;
  if (owner <= layout->owner_last_python) {
    if (walk->python_frames++ == MAX_FRAMES) return stop(walker, STACK_TRUNCATED);
    add_record(walker, (struct frame_record){FRAME_MEMBER(__u64, walker, copy, frame_code) & ~(__u64)CODE_TAG_BITS,
                                             FRAME_MEMBER(__s32, walker, copy, frame_position),
                                             tlbc_index << TLBC_SHIFT | owner << OWNER_SHIFT | FRAME_FUNCTION});
    if (layout->frame_style != FRAMES_OBJECTS) {
      walk->after_entry = FRAME_MEMBER(__u8, walker, copy, frame_is_entry) & layout->is_entry_mask;
      if (owner == layout->owner_thread && !follows_data_stack(walker, frame)) return stop(walker, STACK_UNREADABLE);
    }
  }
  return FORGOTTEN(walk->after_entry) && !leave_eval_call(walker, frame) ? stop(walker, STACK_UNREADABLE) : 0;
}

// Turns one record of link_step() into its final form.
static long identify_step(__u32 index, struct walker* walker) {
  struct scratch* scratch = walker->scratch;
  struct frame_record* record = &scratch->frames[within(index, MAX_FRAME_RECORDS)];
  if (record->kind == FRAME_BOUNDARY) return 0;
  const __u64 code = record->key;
  const __u64 tlbc_index = record->kind >> TLBC_SHIFT;
  // A copy of the bytecode can be freed once its thread has ended.
  const __u64 epoch = scratch->walk.epoch + tlbc_index * ((__u64)scratch->sample.header.tid << 32 | 1);
  struct known_code* known = &scratch->known_code[within(mix(0, code), KNOWN_CODE_SLOTS)];
  if ((known->address ^ code) | (known->epoch ^ epoch)) {
    const enum code_result result = learn_code(walker, known, code, tlbc_index);
    if (result == CODE_INVALID) return stop(walker, STACK_UNREADABLE);
    if (result == CODE_PAGED_OUT) {
      *record = (struct frame_record){0, 0, FRAME_UNREADABLE};
      return 0;
    }
    known->epoch = epoch;
  }
  const bool is_generator = (__u8)(record->kind >> OWNER_SHIFT) == walker->python->layout.owner_generator;
  *record = (struct frame_record){known->key, record->position - (__u32)known->bytecode,
                                  is_generator ? FRAME_GENERATOR : FRAME_FUNCTION};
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
  scratch->sample.thread_ident = THREAD_MEMBER(__u64, walker, thread_id);
  scratch->sample.context_version = THREAD_MEMBER(__u64, walker, thread_context_version);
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
  // Two loops, because the verifier's time for one would be the product of theirs.
  bpf_loop(MAX_FRAME_RECORDS + 2, link_step, walker, 0);
  if (sample->status != STACK_UNREADABLE) bpf_loop(sample->frame_count, identify_step, walker, 0);
  if (sample->status == STACK_UNREADABLE) {
    sample->frame_count = 0;
    hint_for(walker, walk->thread_pointer)->thread_state = 0;
  }
}
