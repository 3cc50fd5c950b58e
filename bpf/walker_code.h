// Code objects. Each is sent once, under a key that no later object at its address can have.
#pragma once

#include "bpf/walker_state.h"

enum { PAGE = 4096, LINES_FINGERPRINT_SIZE = 256 };

#define CODE_MEMBER(type, walker, member) \
  MEMBER(type, (walker)->scratch->code, CODE_COPY, (walker)->python->layout.member)
#define OBJECT_MEMBER(type, walker, member) \
  MEMBER(type, &(walker)->scratch->object, OBJECT_HEADER_COPY, (walker)->python->layout.member)

// The size, with its data, of the string or bytes object whose start is in the scratch.
static __always_inline __u64 copied_object_size(const struct walker* walker, bool is_text) {
  const struct python_layout* layout = &walker->python->layout;
  if (!is_text || !layout->text_state) return layout->bytes_data + OBJECT_MEMBER(__u64, walker, object_size);
  const __u32 state = OBJECT_MEMBER(__u32, walker, text_state);
  const __u64 data =
      (state >> (layout->text_ascii_shift & 31)) & 1 ? layout->text_ascii_data : layout->text_compact_data;
  return data + OBJECT_MEMBER(__u64, walker, text_length) * ((state >> (layout->text_kind_shift & 31)) & 7);
}

// Copies the object's first `limit` bytes, and returns its whole size, or 0. A read costs much the same at any
// size, so this reads ahead, but not into a page that the object may not reach.
static __noinline __u64 copy_object_start(const struct walker* walker, __u64 address, bool is_text, __u64 limit) {
  const struct python_layout* layout = &walker->python->layout;
  const __u64 header = is_text && layout->text_state ? layout->text_ascii_data : layout->bytes_data;
  const __u64 to_page_end = header + (-(address + header) & (PAGE - 1));
  const __u64 ahead = at_most(at_most(to_page_end, limit), FINGERPRINT_SIZE);
  if (!read_target(walker->task, &walker->scratch->object, ahead, address)) return 0;
  const __u64 size = copied_object_size(walker, is_text);
  const __u64 needed = at_most(at_most(size, limit), FINGERPRINT_SIZE);
  return needed <= ahead || read_target(walker->task, &walker->scratch->object, needed, address) ? size : 0;
}

// Not static, so that the verifier checks the loop once. Leaves out the reference count.
__weak __noinline __u64 hash_object_copy(const struct object_copy* copy, __u64 size) {
  if (!copy) return 0;
  __u64 hash = size;
  for (__u32 word = 2; word < FINGERPRINT_SIZE / 8; ++word) {
    if (size <= 8 * (word + 1)) return mix(hash, copy->words[word] << ((-size & 7) * 8));
    hash = mix(hash, copy->words[word]);
  }
  return hash;
}

static __always_inline __u64 fingerprint(const struct walker* walker, __u64 address, bool is_text) {
  const __u64 limit = is_text ? FINGERPRINT_SIZE : LINES_FINGERPRINT_SIZE;
  const __u64 size = copy_object_start(walker, address, is_text, limit);
  return size ? hash_object_copy(&walker->scratch->object, at_most(size, limit)) : 0;
}

// Freed code gives its address, and those of its name and tables, to the next at once. From 3.12 `co_version` tells
// them apart; without one, only contents do.
static __always_inline __u64 key_of_copied_code(const struct walker* walker, __u64 address) {
  struct walk* walk = &walker->scratch->walk;
  const __u64 name = CODE_MEMBER(__u64, walker, code_name);
  const __u64 file = CODE_MEMBER(__u64, walker, code_file);
  const __u64 lines = CODE_MEMBER(__u64, walker, code_lines);
  const __u64 version = walker->python->layout.code_version ? CODE_MEMBER(__u32, walker, code_version) : 0;
  __u64 key = mix(mix(mix(mix(walk->salt, address), name), file), lines);
  key = mix(key, version << 32 | CODE_MEMBER(__u32, walker, code_first_line));
  if (version) return key;

  if (file != walk->last_file) {
    walk->last_file = file;
    walk->last_file_fingerprint = fingerprint(walker, file, true);
  }
  key = mix(mix(key, walk->last_file_fingerprint), fingerprint(walker, name, true));
  return mix(key, fingerprint(walker, lines, false));
}

static long copy_code_part(__u32 index, struct walker* walker) {
  struct code_event* event = &walker->scratch->code_event;
  const __u64 part = at_most(index + 1, PART_COUNT - 1);
  const __u64 address = event->addresses[part];
  const __u64 size = copy_object_start(walker, address, part != PART_LINES, OBJECT_HEADER_COPY);
  if (size > MAX_OBJECT_COPY) return 0;
  const __u64 used = (__u64)event->sizes[PART_CODE] + event->sizes[PART_NAME] + event->sizes[PART_FILE];
  __u8* destination = walker->scratch->code_parts + at_most(used, (PART_COUNT - 1) * MAX_OBJECT_COPY);
  if (read_target(walker->task, destination, at_most(size, MAX_OBJECT_COPY), address)) event->sizes[part] = size;
  return 0;
}

static __always_inline bool send_copied_code(struct walker* walker, __u64 address, __u64 key) {
  struct scratch* scratch = walker->scratch;
  struct code_event* event = &scratch->code_event;
  *event = (struct code_event){
      .header = scratch->sample.header,
      .key = key,
      .addresses = {address, CODE_MEMBER(__u64, walker, code_name), CODE_MEMBER(__u64, walker, code_file),
                    CODE_MEMBER(__u64, walker, code_lines)},
      .sizes = {walker->python->layout.code_size},
  };
  event->header.kind = EVENT_CODE;
  __builtin_memcpy((__u64*)scratch->code_parts, (const __u64*)scratch->code, CODE_COPY);
  bpf_loop(PART_COUNT - 1, copy_code_part, walker, 0);

  const __u32* sizes = event->sizes;
  const __u64 size = (__u64)sizes[PART_CODE] + sizes[PART_NAME] + sizes[PART_FILE] + sizes[PART_LINES];
  // User space reads what is missing, and must do so while the object lives.
  const bool incomplete = !sizes[PART_NAME] || !sizes[PART_FILE] || !sizes[PART_LINES];
  return send_data(event, sizeof *event + at_most(size, sizeof scratch->code_parts), incomplete);
}

static __always_inline bool send_code_once(struct walker* walker, __u64 address, __u64 key) {
  __u64* pair = walker->memory->sent_keys[key & (SENT_KEY_PAIRS - 1)];
  if (pair[0] == key || pair[1] == key) return true;
  if (!send_copied_code(walker, address, key)) return false;
  pair[1] = pair[0];
  pair[0] = key;
  return true;
}

enum code_result { CODE_KNOWN, CODE_PAGED_OUT, CODE_INVALID, CODE_NOT_SENT };

// Fills in `known`, but for its epoch. A free-threaded build runs a copy of the bytecode for each `tlbc_index`.
static __noinline enum code_result learn_code(struct walker* walker, struct known_code* known, __u64 address,
                                              __u32 tlbc_index) {
  const struct python_layout* layout = &walker->python->layout;
  if (!read_target(walker->task, walker->scratch->code, at_most(layout->code_size, CODE_COPY), address)) {
    return CODE_PAGED_OUT;
  }
  if (CODE_MEMBER(__u64, walker, object_type) != walker->python->code_type) return CODE_INVALID;
  const __u64 key = key_of_copied_code(walker, address);
  if (known->key != key && !send_code_once(walker, address, key)) return CODE_NOT_SENT;

  known->address = address;
  known->key = key;
  known->bytecode = address + layout->code_bytecode;
  if (tlbc_index) {
    known->bytecode =
        read_word(walker, CODE_MEMBER(__u64, walker, code_tlbc) + layout->tlbc_entries + 8ULL * tlbc_index);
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
  walk->last_file = 0;
}
