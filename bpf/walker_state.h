// The memory that the Python walker works in. The walker's files use no kernel type, so the tests compile them for
// the host. Whoever includes them first defines send_data(), bpf_loop(), THREAD_POINTER_SLACK and read_target(),
// which fills its destination with zeros if it fails.
#pragma once

#include "bpf/hash.h"
#include "bpf/wire.h"

enum {
  WINDOW_SIZE = 16384,  // CPython's data-stack chunk.
  KNOWN_CODE_SLOTS = 4096,
  SENT_KEY_PAIRS = 65536,
  THREAD_HINT_SLOTS = 32768,
  MAX_OBJECT_COPY = 16384,  // User space reads larger names and line tables itself.
  FINGERPRINT_SIZE = 512,
  FINGERPRINT_SLOTS = 256,
};

struct known_code {
  __u64 address;
  __u64 epoch;
  __u64 key;
  __u64 bytecode;
};

struct thread_hint {
  __u64 thread_state;
  __u32 tid;             // Of the last thread that sent a sample with this thread pointer.
  __u32 short_searches;  // How many more searches stop early, after a long one that found nothing.
};

// Shared by all CPUs without a lock. A lost write only repeats work, and writes stop once a target is warm.
struct walker_memory {
  __u64 sent_keys[SENT_KEY_PAIRS][2];
  struct thread_hint hints[THREAD_HINT_SLOTS];
};

struct fingerprint {
  __u64 tag;  // Of the object's address and the epoch.
  __u64 hash;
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
  __u64 key;  // Of the code object in the scratch.
  __u64 frame;
  __u64 cframe, outer_cframe, outer_frame;  // This call of the eval function, its caller's, and that one's top frame.
  __u64 chunk, chunk_limit;                 // The next frame on the data stack lies between these.
  __u64 window_start, window_size;
  __u64 frame_offset;  // Of the current frame's copy, in the window.
  __u32 python_frames;
  __u32 code_bytes;  // In use, of `code_parts`.
  __u8 after_entry;
  __u8 cframe_checked;
  __u8 code_incomplete;
  __u8 ring_full;
};

// One for each CPU. Each copy has room for a word after the largest masked offset.
struct scratch {
  struct walk walk;
  __u8 thread_state[THREAD_STATE_COPY + 8];
  struct object_copy object;
  __u8 window[WINDOW_SIZE + FRAME_COPY + 8];  // A frame that is read singly goes to its end.
  struct known_code known_code[KNOWN_CODE_SLOTS];
  struct fingerprint fingerprints[FINGERPRINT_SLOTS];
  struct code_event code_event;
  __u8 code_parts[(PART_COUNT + 1) * MAX_OBJECT_COPY];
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

// Loads a value anew, so that the verifier forgets by which path it came, and merges the paths.
#define FORGOTTEN(value) (*(volatile __typeof__(value)*)&(value))

static __always_inline __u64 at_most(__u64 value, __u64 limit) {
  KEEP(value);
  if (value > limit) value = limit;
  KEEP(value);
  return value;
}

// The verifier follows both sides of every branch, and every start waits for it. So inside loops
// these two stand in for at_most().
static __always_inline __u64 least(__u64 one, __u64 other) {
  __s64 sign = one - other;
  sign >>= 63;
  KEEP(sign);
  return other + ((one - other) & sign);
}

// `capacity` is a power of two, and `size` is known to be less.
static __always_inline __u64 within(__u64 size, __u64 capacity) {
  KEEP(size);
  return size & (capacity - 1);
}

// 0 if it cannot be read.
static __always_inline __u64 read_word(const struct walker* walker, __u64 address) {
  __u64 word;
  read_target(walker->task, &word, sizeof word, address);
  return word;
}

static __always_inline __u32 read_int(const struct walker* walker, __u64 address) {
  __u32 value;
  read_target(walker->task, &value, sizeof value, address);
  return value;
}

// 0 if the version has no such variable.
static __always_inline __u64 address_of(const struct walker* walker, const struct place* place) {
  if (!place->offset) return 0;
  const __u64 address = place->offset + (place->in_interpreter ? walker->scratch->walk.interpreter : 0);
  return place->indirect ? read_word(walker, address) : address;
}
