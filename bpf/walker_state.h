// The memory that the Python walker works in. The walker's files use no kernel type, so the tests compile them for
// the host. Whoever includes them first defines read_target(), send_data(), bpf_loop() and THREAD_POINTER_SLACK.
#pragma once

#include "bpf/hash.h"
#include "bpf/wire.h"

enum {
  WINDOW_SIZE = 16384,  // CPython's data-stack chunk.
  KNOWN_CODE_SLOTS = 1024,
  SENT_KEY_PAIRS = 65536,
  THREAD_HINT_SLOTS = 32768,
  MAX_OBJECT_COPY = 16384,  // User space reads larger names and line tables itself.
  FINGERPRINT_SIZE = 512,
};

struct known_code {
  __u64 address;
  __u64 epoch;
  __u64 key;
  __u64 bytecode;
};

struct thread_hint {
  __u64 thread_state;
  __u64 short_searches;  // How many more searches stop early, after a long one that found nothing.
};

// Shared by all CPUs without a lock. A lost write only repeats work, and writes stop once a target is warm.
struct walker_memory {
  __u64 sent_keys[SENT_KEY_PAIRS][2];
  struct thread_hint hints[THREAD_HINT_SLOTS];
};

struct object_copy {
  __u64 words[FINGERPRINT_SIZE / 8];
};

// The verifier tracks nothing that is kept here, so it checks each loop's body once.
struct walk {
  __u64 thread_pointer;
  __u64 interpreter;  // The PyInterpreterState.
  __u64 next_thread;
  __u64 searched;
  __u64 salt;   // Tells this interpreter's code keys from all others.
  __u64 epoch;  // Entries of `known_code` with this epoch hold for this walk.
  __u64 walks;
  __u64 last_file, last_file_fingerprint;
  __u64 frame;
  __u64 cframe, outer_cframe, outer_frame;  // This call of the eval function, its caller's, and that one's top frame.
  __u64 chunk, chunk_limit;                 // The next frame on the data stack lies between these.
  __u64 window_start, window_size;
  __u32 python_frames;
  __u8 after_entry;
  __u8 cframe_checked;
  __u8 ring_full;
};

// One for each CPU. Each copy has room for a word after the largest masked offset.
struct scratch {
  struct walk walk;
  __u8 thread_state[THREAD_STATE_COPY + 8];
  __u8 code[CODE_COPY + 8];
  struct object_copy object;
  __u8 window[WINDOW_SIZE + 2 * FRAME_COPY];  // After the window, a frame that was read singly.
  struct known_code known_code[KNOWN_CODE_SLOTS];
  struct code_event code_event;
  __u8 code_parts[PART_COUNT * MAX_OBJECT_COPY];
  struct sample_event sample;
  struct frame_record frames[MAX_FRAME_RECORDS];
  __u8 native_room[MAX_STACK_BYTES + 8192];
};

struct walker {
  struct scratch* scratch;
  struct walker_memory* memory;
  const struct interpreter* python;
  void* task;
};

// A member of a copied struct. The mask shows the verifier what user space has already checked.
#define MEMBER(type, copy, size, offset) (*(const type*)((const __u8*)(copy) + ((offset) & ((size)-1))))

// Stops the compiler from dropping or moving a bound that only the verifier needs.
#define KEEP(value) __asm__ __volatile__("" : "+r"(value))

static __always_inline __u64 at_most(__u64 value, __u64 limit) {
  KEEP(value);
  if (value > limit) value = limit;
  KEEP(value);
  return value;
}

// 0 if it cannot be read.
static __always_inline __u64 read_word(const struct walker* walker, __u64 address) {
  __u64 word = 0;
  return read_target(walker->task, &word, sizeof word, address) ? word : 0;
}

static __always_inline __u32 read_int(const struct walker* walker, __u64 address) {
  __u32 value = 0;
  return read_target(walker->task, &value, sizeof value, address) ? value : 0;
}

// 0 if the version has no such variable.
static __always_inline __u64 address_of(const struct walker* walker, const struct place* place) {
  if (!place->offset) return 0;
  const __u64 address = place->offset + (place->in_interpreter ? walker->scratch->walk.interpreter : 0);
  return place->indirect ? read_word(walker, address) : address;
}
