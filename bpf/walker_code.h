// Code objects. Each is sent once, under a key that no later object at its address can have.
#pragma once

#include "bpf/walker_state.h"

enum { PAGE = 4096 };

#define CODE_MEMBER(type, walker, member) \
  MEMBER(type, (walker)->scratch->code_parts, CODE_COPY, (walker)->python->layout.member)
#define OBJECT_MEMBER(type, copy, offset) MEMBER(type, copy, OBJECT_HEADER_COPY, offset)

// The size, with its data, of a string or bytes object.
static __always_inline __u64 size_of_object(const struct object_copy* copy, const struct python_layout* layout,
                                            __u64 part) {
  if (part == PART_LINES || !layout->text_state) {
    return layout->bytes_data + OBJECT_MEMBER(__u64, copy, layout->object_size);
  }
  const __u32 state = OBJECT_MEMBER(__u32, copy, layout->text_state);
  const bool is_ascii = (state >> (layout->text_ascii_shift & 31)) & 1;
  const __u64 width = (state >> (layout->text_kind_shift & 31)) & 7;
  return (is_ascii ? layout->text_ascii_data : layout->text_compact_data) +
         OBJECT_MEMBER(__u64, copy, layout->text_length) * width;
}

// Leaves out the reference count. Not static, so that the verifier checks it once.
__weak __noinline __u64 hash_object(const struct object_copy* copy, __u64 size) {
  if (!copy) return 0;
  __u64 hash = size;
  for (__u32 word = 2; word < FINGERPRINT_SIZE / 8; ++word) {
    if (size <= 8 * (word + 1)) return size ? mix(hash, copy->words[word] << ((-size & 7) * 8)) : 0;
    hash = mix(hash, copy->words[word]);
  }
  return hash;
}

// Copies the first `limit` bytes of a part of the code object, and returns its whole size, or 0. A read costs much
// the same at any size, so this reads ahead, but not into a page that the object may not reach.
static __always_inline __u64 copy_part_start(const struct walker* walker, __u64 part, __u64 limit) {
  struct object_copy* copy = &walker->scratch->object;
  const __u64 address = walker->scratch->code_event.addresses[part];
  const __u64 header = walker->python->layout.bytes_data + 4;  // No string's length or state lies further in.
  const __u64 ahead = least(header + (-(address + header) & (PAGE - 1)), limit);
  if (!read_target(walker->task, copy, within(ahead, FINGERPRINT_SIZE), address)) return 0;
  const __u64 size = size_of_object(copy, &walker->python->layout, part);
  const __u64 needed = least(size, limit);
  return needed <= ahead || read_target(walker->task, copy, within(needed, FINGERPRINT_SIZE), address) ? size : 0;
}

// Frames share files and names, so each object is read once in a walk.
static __always_inline void add_fingerprint(struct walker* walker, enum code_part part, __u64 limit) {
  struct scratch* scratch = walker->scratch;
  const __u64 tag = mix(scratch->walk.epoch, scratch->code_event.addresses[part]);
  struct fingerprint* seen = &scratch->fingerprints[within(tag, FINGERPRINT_SLOTS)];
  if (seen->tag != tag) {
    seen->tag = tag;
    seen->hash = hash_object(&scratch->object, least(copy_part_start(walker, part, limit), limit));
  }
  scratch->walk.key = mix(scratch->walk.key, seen->hash);
}

// Freed code gives its address, and those of its name and tables, to the next at once. From 3.12 `co_version` tells
// them apart; without one, only contents do.
static __always_inline void make_key(struct walker* walker, __u64 address) {
  struct walk* walk = &walker->scratch->walk;
  __u64* addresses = walker->scratch->code_event.addresses;
  addresses[PART_CODE] = address;
  addresses[PART_NAME] = CODE_MEMBER(__u64, walker, code_name);
  addresses[PART_FILE] = CODE_MEMBER(__u64, walker, code_file);
  addresses[PART_LINES] = CODE_MEMBER(__u64, walker, code_lines);
  const __u64 version = walker->python->layout.code_version ? CODE_MEMBER(__u32, walker, code_version) : 0;
  walk->key = mix(walk->salt, version << 32 | CODE_MEMBER(__u32, walker, code_first_line));
  for (int part = 0; part < PART_COUNT; ++part) walk->key = mix(walk->key, addresses[part]);
  if (version) return;
  add_fingerprint(walker, PART_NAME, FINGERPRINT_SIZE - 8);
  add_fingerprint(walker, PART_FILE, FINGERPRINT_SIZE - 8);
  add_fingerprint(walker, PART_LINES, FINGERPRINT_SIZE / 2);
}

static long copy_part(__u32 index, struct walker* walker) {
  struct scratch* scratch = walker->scratch;
  const __u64 part = within(index + 1, PART_COUNT);
  const __u64 size = copy_part_start(walker, part, OBJECT_HEADER_COPY);
  __u8* destination = scratch->code_parts + within(scratch->walk.code_bytes, PART_COUNT * MAX_OBJECT_COPY);
  scratch->code_event.sizes[part] = 0;
  if (size == 0 || size >= MAX_OBJECT_COPY ||
      !read_target(walker->task, destination, within(size, MAX_OBJECT_COPY), scratch->code_event.addresses[part])) {
    scratch->walk.code_incomplete = true;
    return 0;
  }
  scratch->code_event.sizes[part] = size;
  scratch->walk.code_bytes += size;
  return 0;
}

// What is missing user space reads itself, and must do so while the object lives.
__weak __noinline int send_code_event(struct scratch* scratch) {
  if (!scratch) return false;
  struct code_event* event = &scratch->code_event;
  event->header = scratch->sample.header;
  event->header.kind = EVENT_CODE;
  event->key = scratch->walk.key;
  const __u64 size = sizeof *event + within(scratch->walk.code_bytes, PART_COUNT * MAX_OBJECT_COPY);
  return send_data(event, size, scratch->walk.code_incomplete);
}

static __always_inline bool send_code_once(struct walker* walker) {
  struct scratch* scratch = walker->scratch;
  __u64* pair = walker->memory->sent_keys[within(scratch->walk.key, SENT_KEY_PAIRS)];
  if (pair[0] == scratch->walk.key || pair[1] == scratch->walk.key) return true;
  scratch->walk.code_bytes = scratch->code_event.sizes[PART_CODE] = walker->python->layout.code_size;
  scratch->walk.code_incomplete = false;
  bpf_loop(PART_COUNT - 1, copy_part, walker, 0);
  if (!send_code_event(scratch)) return false;
  pair[1] = pair[0];
  pair[0] = scratch->walk.key;
  return true;
}

enum code_result { CODE_KNOWN, CODE_PAGED_OUT, CODE_INVALID };

// Fills in `known`, but for its epoch. A free-threaded build runs a copy of the bytecode for each `tlbc_index`.
static __always_inline enum code_result learn_code(struct walker* walker, struct known_code* known, __u64 address,
                                                   __u32 tlbc_index) {
  struct walk* walk = &walker->scratch->walk;
  const struct python_layout* layout = &walker->python->layout;
  if (!read_target(walker->task, walker->scratch->code_parts, within(layout->code_size, CODE_COPY), address)) {
    return CODE_PAGED_OUT;
  }
  if (CODE_MEMBER(__u64, walker, object_type) != walker->python->code_type) return CODE_INVALID;
  make_key(walker, address);
  if (known->key != walk->key && !send_code_once(walker)) {
    walk->ring_full = true;
    return CODE_INVALID;
  }

  known->address = address;
  known->key = walk->key;
  known->bytecode = layout->code_bytecode ? address + layout->code_bytecode : 0;
  if (tlbc_index) {
    const __u64 copies = CODE_MEMBER(__u64, walker, code_tlbc);
    known->bytecode = read_word(walker, copies + layout->tlbc_entries + 8ULL * tlbc_index);
  }
  return CODE_KNOWN;
}

// While the counter that issues code versions stands still, no address has been given to new code, and the keys of
// earlier walks hold. Without a counter they hold for one walk.
static __always_inline void start_epoch(const struct walker* walker, __u64 seed) {
  struct walk* walk = &walker->scratch->walk;
  const struct interpreter* python = walker->python;
  const __u32 id_offset = python->layout.interpreter_id;
  const __u64 interpreter_id = id_offset ? read_word(walker, walk->interpreter + id_offset) : 0;
  walk->salt = mix(mix(mix(seed, walker->scratch->sample.header.instance), python->generation), interpreter_id);
  const __u64 counter = address_of(walker, &python->code_counter);
  const __u64 versions_issued = counter ? read_int(walker, counter) : 0;
  walk->epoch = mix(walk->salt, versions_issued ? versions_issued : ++walk->walks << 32);
}
